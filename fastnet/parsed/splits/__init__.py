"""The ways of splitting the rows. Each is one class, and `base.Splitter` says what it must do."""

from fastnet.parsed.splits.base import Fold, RandomSplitter, Split, Splitter
from fastnet.parsed.splits.groups import GroupSplitter
from fastnet.parsed.splits.time import TimeSplitter

__all__ = ["Fold", "GroupSplitter", "RandomSplitter", "Split", "Splitter", "TimeSplitter"]
