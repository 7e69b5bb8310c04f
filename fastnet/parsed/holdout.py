"""Set aside one test set or validation set, using the way of splitting that suits the data.

The splitters in `parsed/splits/` hold rows out at random, in whole groups, or by time.
"""

import numpy as np

from fastnet.errors import InputError
from fastnet.options.choices import Choices
from fastnet.parsed.copies import with_copies
from fastnet.parsed.data import Data
from fastnet.parsed.splits import Splitter

TEST_SHARE = 0.2  # This share of the rows is held out for testing if the caller gives no test rows.
# These are the values of `purpose`. It is part of the splitter's random seed, so that the caller's
# one seed draws the validation rows and the test rows independently.
VALIDATION, TEST = 0, 2


def choose_splitter(data: Data, choices: Choices, purpose: int = VALIDATION) -> Splitter:
    """Return the first registered splitter that suits the data and the caller's options."""
    kind = next(kind for kind in Splitter.kinds if kind.suits(data, choices))
    return kind(data, choices["task"], [choices["seed"], purpose])


def hold_out(data: Data, choices: Choices, share: float, purpose: int) -> tuple[Data, Data]:
    """Split `data` in two, and return the kept rows and the held-out rows.

    About `share` of the rows are held out, and they lose their sample weights. Duplicate rows stay
    on one side. `purpose` is VALIDATION or TEST; with a time column, a TEST set is the latest rows.
    """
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
