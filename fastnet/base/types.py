"""Names for the types that the whole package uses."""

import os
from typing import Any

import numpy as np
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
