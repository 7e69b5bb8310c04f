"""Type aliases for the whole package, including the bounded numbers that model files hold."""

import os
import sys
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, convert
from numpy.typing import NDArray

Array = NDArray[np.float32]  # The kernels compute in float32.
Values = NDArray[np.float64]  # Everything around them computes in float64.
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]
RawArray = NDArray[Any]  # It keeps the type that the user's data had: numbers, text or objects.
FilePath = str | os.PathLike[str]
# What a caller may give as rows or as a column: an array, a list, a sparse matrix, a frame of any
# library, and so on. These share no interface, so each is checked as it is read.
UserData = Any

# Msgspec checks these bounds when it reads a field from a model file..
Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
NonNegative = Annotated[float, Meta(ge=0, le=sys.float_info.max)]
Positive = Annotated[float, Meta(gt=0, le=sys.float_info.max)]
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0)]


def restore[Kind](record: object, kind: type[Kind]) -> Kind:
    """Build a dataclass or other value from its part of a model file, and check its fields."""
    # Msgspec calls the hook for types that it does not know. Those are arrays, already loaded..
    return convert(record, kind, dec_hook=lambda _, array: array)
