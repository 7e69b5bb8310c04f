"""The ways of splitting rows into training and held-out rows. Each subclasses `base.Splitter`."""

from fastnet.parsed.splits.base import Fold, RandomSplitter, Split, Splitter
from fastnet.parsed.splits.groups import GroupSplitter
from fastnet.parsed.splits.time import TimeSplitter

__all__ = ["Fold", "GroupSplitter", "RandomSplitter", "Split", "Splitter", "TimeSplitter"]
