"""`fastnet.train`."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace
from typing import Any

from fastnet.errors import InputError, InputTypeError, warn
from fastnet.fitted.state import Epoch, State
from fastnet.fitting.checkpoints import Checkpoints, checkpoint_path
from fastnet.fitting.holdout import Labelled
from fastnet.fitting.preparation import OTHER_DATA, Extras, fingerprint, prepare
from fastnet.fitting.run import Run
from fastnet.fitting.soundness import Parts, check_rate, signal_findings
from fastnet.model import Model, load
from fastnet.options.declaration import GIVEN_ROWS, check_options

FilePath = str | os.PathLike[str]
REWOUND = (
    "The run was resumed from the start of its unfinished epoch, since a file of format 1 does "
    "not say how far into it the run had come."
)


def _resumed_options(saved: State, given: dict[str, Any]) -> dict[str, Any]:
    if saved.bookmark is None:
        raise InputError("that model's run is finished, so there is nothing to resume")
    options = asdict(saved.objective.settings)
    if options["validation"] == GIVEN_ROWS:
        del options["validation"]
    if not saved.objective.function.formulas and "loss" not in given:
        raise InputError(
            f"the run used the custom error function {options['loss']!r}; give it again"
        )
    return check_options(options | {"loss": saved.objective.function}) | given


def _take_up(saved: State, fresh: State, parts: Parts) -> State:
    """The saved run, once it is clear that this call describes the same one."""
    bookmark = saved.bookmark
    if not bookmark or bookmark.fingerprint != fingerprint(fresh, parts, bookmark.table_text):
        raise InputError(OTHER_DATA)
    before, now = asdict(saved.objective.settings), asdict(fresh.objective.settings)
    for name in before.keys() - {"threads"}:
        if before[name] != now[name]:
            raise InputError(
                f"cannot resume with {name}={now[name]!r}: the run has {before[name]!r}"
            )
    findings = fresh.findings + (REWOUND,) * (bookmark.rewound or REWOUND in saved.findings)
    return replace(saved, objective=fresh.objective, row_counts=fresh.row_counts, findings=findings)


def saved_run(resume: FilePath | Model) -> State:
    """A path also stands for the checkpoint that was put beside it."""
    if isinstance(resume, Model):
        return resume.state
    checkpoint = checkpoint_path(resume)
    return load(checkpoint if checkpoint.exists() else resume).state


def complete(
    run: Run,
    untrained: State,
    parts: Parts,
    progress: bool = False,
    callback: Callable[[Epoch], Any] | None = None,
    checkpoints: Checkpoints | None = None,
) -> State:
    with run.learner.network.team(), ExitStack() as stack:
        watchers: list[Callable[[Run], None]] = []
        if progress:
            from fastnet.fitting.progress import progress_bar

            watchers.append(stack.enter_context(progress_bar(run)))
        if checkpoints:
            watchers.append(stack.enter_context(checkpoints.watch()))
        stopped = False
        while not (stopped or run.finished):
            for record in run.advance():
                if record and callback:
                    stopped = bool(callback(dict(record)))
                for watch in watchers:
                    watch(run)
        check_rate(run, untrained, parts)
        state = run.finish(match_means=True)
        state = replace(state, findings=state.findings + signal_findings(run))
        if checkpoints:
            checkpoints.finish(state)
    return state


def fit(
    rows: Labelled,
    given: dict[str, Any],
    extras: Extras,
    saved: State | None = None,
    progress: bool = False,
    callback: Callable[[Epoch], Any] | None = None,
    checkpoints: Checkpoints | None = None,
) -> Model:
    """`train`, once its arguments are checked and sorted."""
    given = _resumed_options(saved, given) if saved else given
    fresh, training, held_out = prepare(*rows, given, extras, saved)
    parts = training, held_out
    state = _take_up(saved, fresh, parts) if saved else fresh
    if checkpoints:
        checkpoints.fingerprint = fingerprint(state, parts)
    state = complete(Run(state, *parts), fresh, parts, progress, callback, checkpoints)
    left_out = state.table.warnings() if state.table else []
    warn([*left_out, *state.findings, *(checkpoints.warnings() if checkpoints else ())])
    return Model(state)


def train(
    x: Any,
    y: Any,
    *,
    validation: float | tuple[Any, Any] | None = None,
    sample_weight: Any = None,
    classes: Any = None,
    weights: Any = None,
    biases: Any = None,
    progress: bool = False,
    callback: Callable[[Epoch], Any] | None = None,
    checkpoint: FilePath | None = None,
    resume: FilePath | Model | None = None,
    **options: Any,
) -> Model:
    """Train a multilayer perceptron on the rows of `x` and the targets `y`.

    `x` is an array, a memory map, a SciPy sparse matrix or a data frame, and is never changed.
    `validation` is a share of the rows or an `(x, y)` pair. `classes` declares labels that come
    later. `weights` and `biases` are initial values. `callback` gets each epoch's record and stops
    the run by returning True. `checkpoint` is a file that the run is saved to as it goes, when it
    is interrupted, and at its end; `resume` finishes such a run.

    The other options are the fields of `fastnet.options.Settings`; docs/options.md lists them.
    """
    pair = validation if isinstance(validation, tuple | list) else None
    if pair is not None and len(pair) != 2:
        raise InputError("validation must be a share of the rows or an (x, y) pair")
    if callback is not None and not callable(callback):
        raise InputTypeError(f"callback must be a function, not {callback!r}")
    given = check_options(options | {"validation": None if pair else validation})
    saved = None if resume is None else saved_run(resume)
    checkpoints = None if checkpoint is None else Checkpoints(checkpoint)
    extras = Extras(pair, sample_weight, classes, weights, biases)
    return fit(Labelled(x, y), given, extras, saved, progress, callback, checkpoints)
