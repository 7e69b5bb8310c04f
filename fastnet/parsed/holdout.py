"""Hold rows out for validation or for testing, with the splitter that suits the data."""

import numpy as np

from fastnet.errors import InputError
from fastnet.options.choices import Choices
from fastnet.parsed.copies import with_copies
from fastnet.parsed.data import Data
from fastnet.parsed.splits import Splitter

TEST_SHARE = 0.2
VALIDATION, TEST = 0, 2  # Each has a random stream, so that one seed draws the two independently.


def choose_splitter(data: Data, choices: Choices, purpose: int = VALIDATION) -> Splitter:
    kind = next(kind for kind in Splitter.kinds if kind.suits(data, choices))
    return kind(data, choices["task"], [choices["seed"], purpose])


def hold_out(data: Data, choices: Choices, share: float, purpose: int) -> tuple[Data, Data]:
    """Return the rows that are kept, and those that are held out. These lose their weights."""
    data = with_copies(data, choices)
    splitter = choose_splitter(data, choices, purpose)
    rows = np.arange(data.x.count)
    folds = splitter.test_folds(rows, share) if purpose == TEST else splitter.folds(rows, share, 1)
    splitter.check(rows, folds)
    if not folds:
        raise InputError("there are too few rows of each class to hold any out; give test rows")
    kept, held = map(np.sort, folds[0])
    unweighted = data._replace(targets=data.targets._replace(sample_weight=None))
    return data.take(kept), unweighted.take(held)
