"""Numba's compile cache, made quicker to load and safe from damaged files."""

import pickle
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.core import caching, serialize

from fastnet.base.atomic import probe_folder


class _CheckedFiles(caching.IndexDataCacheFile):
    """Cache files that count any failure to load as a miss. Numba neither locks nor syncs them."""

    def _load_index(self) -> object:
        try:
            return super()._load_index()
        except Exception:
            return {}

    def save(self, key: object, data: object) -> None:
        pickled = serialize.dumps(data)
        super().save(key, (zlib.crc32(pickled), pickled))

    def load(self, key: object) -> object:
        """Check the checksum first, because damaged machine code would unpickle and then crash."""
        try:
            checksum, pickled = super().load(key)
            return pickle.loads(pickled) if zlib.crc32(pickled) == checksum else None
        except Exception:
            return None


class _Probing:
    """Tests that a folder can be written. On Windows, Numba's own test may retry for ever.

    That test uses `tempfile`, which keeps trying new names in a read-only folder.
    """

    def ensure_cache_path(self: Any) -> None:
        folder = Path(self.get_cache_path())
        folder.mkdir(parents=True, exist_ok=True)
        probe_folder(folder / "kernels")
        super().ensure_cache_path()  # type: ignore[misc]


class _ProbingImpl(caching.CompileResultCacheImpl):
    _locator_classes = tuple(
        type(locator.__name__, (_Probing, locator), {})
        for locator in caching.CompileResultCacheImpl._locator_classes
    )


class KernelCache(caching.FunctionCache):
    _impl_class = _ProbingImpl

    def __init__(self, function: Callable[..., None]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self._cache_path, self._impl.filename_base, stamp)

    def _index_key(self, signature: object, codegen: Any) -> object:
        """Leave out Numba's hash of the pickled closure, which can differ between processes.

        The file's name already holds the kernel's variant and a hash of its source.
        """
        return signature, codegen.magic_tuple()

    def load_overload(self, signature: object, context: object) -> object:
        """Load a kernel without importing Numba's NumPy and SciPy support, which no kernel uses."""
        return self._load_overload(signature, context)
