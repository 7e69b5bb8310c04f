"""A fair trial of error functions on one data set."""

from fastnet.comparison.contest import compare

__all__ = ["compare"]
