"""The kinds of column in a table. Each is one class, and `base.Column` says what it must do."""

from fastnet.inputs.columns.base import KINDS, Column, LeftOut
from fastnet.inputs.columns.category import CategoryColumn
from fastnet.inputs.columns.date import DateColumn
from fastnet.inputs.columns.mixed import MixedColumn
from fastnet.inputs.columns.number import NumberColumn
from fastnet.inputs.columns.text import TextColumn

__all__ = [
    "KINDS",
    "CategoryColumn",
    "Column",
    "DateColumn",
    "LeftOut",
    "MixedColumn",
    "NumberColumn",
    "TextColumn",
]
