"""Take up an unfinished run, if the data and options are its own."""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np

from fastnet.errors import InputError
from fastnet.fitted.state import State
from fastnet.fitting.subsets import Subsets
from fastnet.options.settings import GIVEN_ROWS, check_options

OTHER_DATA = "cannot resume: the data, or the rows held out, differ from the saved run's"

REWOUND = (
    "The run was resumed from the start of its unfinished epoch, since a file of format 1 does "
    "not say how far into it the run had come."
)


def fingerprint(state: State, subsets: Subsets, table_text: str = "None") -> str:
    """A hash of the data, by which a resumed run knows its own."""
    classes = getattr(state.objective.targets, "classes", np.zeros(0))
    shift = getattr(state.objective.targets, "shift", np.zeros(0))
    digest = hashlib.sha256(f"({classes.tolist()!r}, {shift.tolist()!r}, {table_text})".encode())
    examples = [subset.examples for subset in (subsets.training, subsets.validation) if subset]
    for rows, order, targets, sample_weight in examples:
        digest.update(repr((rows.count, rows.width)).encode())
        for array in (order, targets, sample_weight):
            digest.update(b"" if array is None else array.tobytes())
    for rows in dict.fromkeys(each.rows for each in examples):
        pieces: Any = rows.sparse[:3] if rows.sparse else (chunk for _, chunk in rows.chunks())
        for piece in pieces:
            digest.update(piece.data)
    return digest.hexdigest()


def resumed_options(saved: State, given: dict[str, Any]) -> dict[str, Any]:
    if saved.bookmark is None:
        raise InputError("that model's run is finished, so there is nothing to resume")
    options = dict(vars(saved.settings))
    if options["validation"] == GIVEN_ROWS:
        del options["validation"]
    if not saved.objective.function.formulas and "loss" not in given:
        raise InputError(
            f"the run used the custom error function {options['loss']!r}; give it again"
        )
    return check_options(options | {"loss": saved.objective.function}) | given


def take_up(saved: State, fresh: State, subsets: Subsets) -> State:
    """The saved run, once it is clear that this call describes the same one."""
    bookmark = saved.bookmark
    if not bookmark or bookmark.fingerprint != fingerprint(fresh, subsets, bookmark.table_text):
        raise InputError(OTHER_DATA)
    before, now = vars(saved.settings), vars(fresh.settings)
    for name in before.keys() - {"threads"}:
        if before[name] != now[name]:
            raise InputError(
                f"cannot resume with {name}={now[name]!r}: the run has {before[name]!r}"
            )
    findings = fresh.findings + (REWOUND,) * (bookmark.rewound or REWOUND in saved.findings)
    return replace(saved, objective=fresh.objective, row_counts=fresh.row_counts, findings=findings)
