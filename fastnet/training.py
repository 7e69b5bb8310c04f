"""`fastnet.train`."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace
from typing import Any

from fastnet.checkpoints import Checkpoints
from fastnet.errors import InputError, InputTypeError
from fastnet.model import Model, load
from fastnet.options import GIVEN_ROWS, check_options
from fastnet.preparation import Extras, fingerprint, prepare
from fastnet.run import Run
from fastnet.state import Epoch, State

FilePath = str | os.PathLike[str]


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


def _take_up(saved: State, fresh: State, data: str) -> State:
    """The saved run, once it is clear that this call describes the same one."""
    if saved.bookmark is None or saved.bookmark.fingerprint != data:
        raise InputError(
            "cannot resume: the data, or the rows held out, differ from the saved run's"
        )
    before, now = asdict(saved.objective.settings), asdict(fresh.objective.settings)
    for name in before.keys() - {"threads"}:
        if before[name] != now[name]:
            raise InputError(
                f"cannot resume with {name}={now[name]!r}: the run has {before[name]!r}"
            )
    return replace(saved, objective=fresh.objective)


def complete(
    run: Run,
    progress: bool = False,
    callback: Callable[[Epoch], Any] | None = None,
    checkpoints: Checkpoints | None = None,
) -> Model:
    with ExitStack() as stack:
        stack.enter_context(run.learner.network.team())
        watchers: list[Callable[[Run], None]] = []
        if progress:
            from fastnet.progress import progress_bar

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
        model = Model(run.finish())
        if checkpoints:
            model.save(checkpoints.path)
        return model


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
    saved = (
        None if resume is None else (resume if isinstance(resume, Model) else load(resume)).state
    )
    if saved:
        given = _resumed_options(saved, given)
    checkpoints = None if checkpoint is None else Checkpoints(checkpoint)

    extras = Extras(pair, sample_weight, classes, weights, biases)
    state, training, held_out = prepare(x, y, given, extras)
    data = fingerprint(state, training, held_out) if saved or checkpoints else ""
    if saved:
        state = _take_up(saved, state, data)
    if checkpoints:
        checkpoints.fingerprint = data
    return complete(Run(state, training, held_out), progress, callback, checkpoints)
