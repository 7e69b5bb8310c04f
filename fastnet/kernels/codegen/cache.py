"""Numba's compile cache, quicker to load and safe from damaged files."""

import pickle
import zlib
from pathlib import Path
from typing import Any

from numba.core import caching, serialize

from fastnet.base.atomic import probe_folder


class _CheckedFiles(caching.IndexDataCacheFile):
    """Numba writes with no lock and no fsync, so any failure to load a file is a miss."""

    def _load_index(self) -> Any:
        try:
            return super()._load_index()
        except Exception:
            return {}

    def save(self, key: Any, data: Any) -> None:
        pickled = serialize.dumps(data)
        super().save(key, (zlib.crc32(pickled), pickled))

    def load(self, key: Any) -> Any:
        """Damaged machine code would unpickle and then crash, so a checksum comes first."""
        try:
            checksum, pickled = super().load(key)
            return pickle.loads(pickled) if zlib.crc32(pickled) == checksum else None
        except Exception:
            return None


class _Probing:
    """Numba tries a folder with `tempfile`, which on Windows retries a read-only one for ever."""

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

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Without first importing Numba's NumPy and SciPy support, which no kernel uses."""
        return self._load_overload(signature, context)
