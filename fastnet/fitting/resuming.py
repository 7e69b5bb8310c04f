"""Resume an unfinished training run, after checking that the data and options are the same.

The saved state of such a run has a *bookmark*, which records its place in the epoch and a
*fingerprint* (hash) of its data. `Subsets` are the encoded training and validation rows, and
their *folds* say which rows each net of an ensemble holds out.
"""

import hashlib
from dataclasses import replace

import numpy as np

from fastnet.errors import InputError
from fastnet.fitted.state import State
from fastnet.fitting.subsets import Subsets
from fastnet.messages import option
from fastnet.options.choices import Choices, check_options
from fastnet.options.settings import GIVEN_ROWS

OTHER_DATA = "cannot resume: the data, or the rows held out, differ from the saved run's"

# The warning for a run that was saved in the oldest file format.
REWOUND = (
    "The run was resumed from the start of its unfinished epoch, since a file of format 1 does "
    "not say how far into it the run had come."
)


def fingerprint(state: State, subsets: Subsets, table_text: str = "None") -> str:
    """Hash the encoded data, so that a resumed run can tell whether it is the same.

    `table_text` is extra text that file formats 1 and 2 included in the hash.
    """
    classes = getattr(state.objective.encoder, "classes", np.zeros(0))
    shift = getattr(state.objective.encoder, "shift", np.zeros(0))
    digest = hashlib.sha256(f"({classes.tolist()!r}, {shift.tolist()!r}, {table_text})".encode())
    examples = [subset.examples for subset in (subsets.training, subsets.validation) if subset]
    for rows, order, targets, sample_weight in examples:
        digest.update(repr((rows.count, rows.width)).encode())
        for array in (order, targets, sample_weight):
            digest.update(b"" if array is None else array.tobytes())
    if state.settings.relates_rows:  # Duplicates, groups or times may have shaped the folds.
        for fold in subsets.folds:
            digest.update(fold.held_out.tobytes())
    for rows in dict.fromkeys(each.rows for each in examples):
        if sparse := rows.sparse:
            for part in (sparse.starts, sparse.columns, sparse.values):
                digest.update(part.data)
        else:
            for _, chunk in rows.chunks():
                digest.update(chunk.data)
    return digest.hexdigest()


def resumed_options(saved: State, given: Choices) -> Choices:
    """Return the saved run's options, overridden by those given. `take_up` refuses a change."""
    if saved.bookmark is None:
        raise InputError("that model's run is finished, so there is nothing to resume")
    if not saved.objective.function.formulas and "loss" not in given:
        raise InputError(
            f"the run used the custom error function {saved.settings.loss!r}; give it again"
        )
    options = saved.settings.as_dict() | {"loss": saved.objective.function}
    if options["validation"] == GIVEN_ROWS:
        del options["validation"]
    return check_options(options) | given


def take_up(saved: State, fresh: State, subsets: Subsets) -> State:
    """Return the state to resume from. Raise InputError if the data or the options have changed.

    `fresh` is the untrained model that was prepared from this call's data and options.
    """
    bookmark = saved.bookmark
    if not bookmark or bookmark.fingerprint != fingerprint(fresh, subsets, bookmark.table_text):
        raise InputError(OTHER_DATA)
    # The fingerprint covers the scaled targets, which are the same if every count is doubled.
    for name in ("scale", "exposure"):
        was, now = (getattr(state.objective.encoder, name, 0.0) for state in (saved, fresh))
        if not np.allclose(was, now, rtol=1e-9, atol=0):
            raise InputError(OTHER_DATA)
    for name, before in saved.settings.as_dict().items():
        if (now := getattr(fresh.settings, name)) != before and name != "threads":
            raise InputError(
                t"cannot resume with {option(name, now)}: the run has {option(name, before)}"
            )
    findings = fresh.findings
    if bookmark.rewound or REWOUND in saved.findings:
        findings += (REWOUND,)
    return replace(saved, objective=fresh.objective, row_counts=fresh.row_counts, findings=findings)
