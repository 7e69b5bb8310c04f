"""`fastnet.train`."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Unpack

from fastnet.errors import InputTypeError, warn
from fastnet.fitted.state import Epoch, State
from fastnet.fitting.checkpoints import Checkpoints, checkpoint_path
from fastnet.fitting.finishing import finish_first_run
from fastnet.fitting.holdout import Labelled
from fastnet.fitting.lbfgs import make_run
from fastnet.fitting.preparation import Extras, prepare
from fastnet.fitting.resuming import fingerprint, resumed_options, take_up
from fastnet.fitting.run import Observer, Run, out_of_epochs_or_patience
from fastnet.model import Model, load
from fastnet.options.declaration import Options
from fastnet.options.help import lists_options
from fastnet.options.settings import check_options
from fastnet.targets.sides import Sides

FilePath = str | os.PathLike[str]


def saved_run(resume: FilePath | Model) -> State:
    """A path also stands for the checkpoint that was put beside it."""
    if isinstance(resume, Model):
        return resume.state
    checkpoint = checkpoint_path(resume)
    return load(checkpoint if checkpoint.exists() else resume).state


class Callback:
    """The user's function, as an observer and a stopping rule."""

    def __init__(self, function: Callable[[Epoch], Any] | None) -> None:
        self._function, self._stopped = function, False

    def observe(self, _: Run, record: Epoch | None) -> None:
        if record and self._function:
            self._stopped = bool(self._function(dict(record)))

    def stop(self, run: Run) -> bool:
        return self._stopped or out_of_epochs_or_patience(run)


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
    given = resumed_options(saved, given) if saved else given
    untrained, subsets = prepare(rows.x, rows.y, given, extras._replace(sides=rows.sides), saved)
    state = take_up(saved, untrained, subsets) if saved else untrained
    run, user = make_run(state, subsets), Callback(callback)
    with run.team(), ExitStack() as stack:
        observers: list[Observer] = [user.observe]
        if progress:
            from fastnet.fitting.progress import progress_bar

            observers.append(stack.enter_context(progress_bar(run)))
        if checkpoints:
            observers.append(stack.enter_context(checkpoints.watch(fingerprint(state, subsets))))
        run.train(user.stop, observers)
        state = finish_first_run(run, untrained)
        if checkpoints:
            checkpoints.finish(state)
    left_out = state.table.warnings() if state.table else []
    warn([*left_out, *state.findings, *(checkpoints.warnings() if checkpoints else ())])
    return Model(state)


@lists_options()
def train(
    x: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    exposure: Any = None,
    sides: Any = None,
    classes: Any = None,
    weights: Any = None,
    biases: Any = None,
    progress: bool = False,
    callback: Callable[[Epoch], Any] | None = None,
    checkpoint: FilePath | None = None,
    resume: FilePath | Model | None = None,
    **options: Unpack[Options],
) -> Model:
    """Train a multilayer perceptron on the rows of `x` and the targets `y`.

    `x` is an array, a memory map, a SciPy sparse matrix or a data frame, and is never changed.
    On the exp link, each row's mean is its rate times its `exposure`. `sides` are further columns
    for a custom error function. `validation` is a share of the rows or an `(x, y)` pair, with those
    rows' exposure or sides third. `classes` declares labels that come later. `weights` and `biases`
    are initial values. `callback` gets each epoch's record and stops the run by returning True.
    `checkpoint` is a file that the run is saved to as it goes, when it is interrupted, and at its
    end; `resume` finishes such a run.
    """
    validation = options.get("validation")
    rows, pair = Labelled(x, y, Sides.given(exposure, sides)), None
    if isinstance(validation, tuple | list):
        pair = Labelled.given(validation, "validation", rows.sides)
    if callback is not None and not callable(callback):
        raise InputTypeError(f"callback must be a function, not {callback!r}")
    given = check_options(
        {**options, "validation": None if pair else validation}, train.__kwdefaults__ or ()
    )
    saved = None if resume is None else saved_run(resume)
    checkpoints = None if checkpoint is None else Checkpoints(checkpoint)
    extras = Extras(pair, sample_weight, classes, weights, biases)
    return fit(rows, given, extras, saved, progress, callback, checkpoints)
