"""The types of the fields that a model file holds, with the bounds that each must keep.

They stand apart from `types` because importing msgspec would slow `fastnet --help`.
"""

import sys
from typing import Annotated

from msgspec import Meta, convert

# msgspec checks these bounds when it reads a field from a model file.
Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
NonNegative = Annotated[float, Meta(ge=0, le=sys.float_info.max)]
Positive = Annotated[float, Meta(gt=0, le=sys.float_info.max)]
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0)]


def restore[Kind](record: object, kind: type[Kind]) -> Kind:
    """Build a dataclass or other value from its part of a model file, and check its fields."""
    # msgspec calls the hook for types that it does not know. Those are arrays, already loaded.
    return convert(record, kind, dec_hook=lambda _, array: array)
