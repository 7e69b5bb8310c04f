"""`fastnet.train`, the main entry point, and `fit`, which takes the steps of training in order.

The steps themselves are in `fastnet.fitting`. A *run* is one session of training, and a `State` is
everything that a model knows.
"""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Unpack

from fastnet.base.types import FilePath, UserData
from fastnet.errors import InputTypeError, warn
from fastnet.fitted.state import Epoch, State
from fastnet.fitting.checkpoints import Checkpoints, checkpoint_path
from fastnet.fitting.finishing import finish_first_run
from fastnet.fitting.initial import NO_VALUES, InitialValues
from fastnet.fitting.lbfgs import make_run
from fastnet.fitting.next_rows import check_next_rows
from fastnet.fitting.preparation import prepare
from fastnet.fitting.resuming import fingerprint, resumed_options, take_up
from fastnet.fitting.run import Observer, Run, out_of_epochs_or_patience
from fastnet.model import Model, load
from fastnet.options.choices import Choices, check_options, take_group_labels, take_validation_rows
from fastnet.options.declaration import Options
from fastnet.options.help import lists_options
from fastnet.parsed.data import Data
from fastnet.parsed.sides import Sides


def saved_run(resume: FilePath | Model) -> State:
    """Load the run to resume. Given a model's path, prefer an unfinished checkpoint beside it."""
    if isinstance(resume, Model):
        return resume.state
    checkpoint = checkpoint_path(resume)
    return load(checkpoint if checkpoint.exists() else resume).state


class Callback:
    """Calls the user's function after each epoch, and stops the run if it returns True."""

    def __init__(self, function: Callable[[Epoch], object] | None) -> None:
        self._function = function
        self._stopped = False

    def observe(self, _: Run, record: Epoch | None) -> None:
        if record and self._function:
            self._stopped = bool(self._function(dict(record)))

    def stop(self, run: Run) -> bool:
        return self._stopped or out_of_epochs_or_patience(run)


def fit(
    data: Data,
    given: Choices,
    validation: Data | None = None,
    *,
    initial: InitialValues = NO_VALUES,
    saved: State | None = None,
    progress: bool = False,
    callback: Callable[[Epoch], object] | None = None,
    checkpoints: Checkpoints | None = None,
) -> Model:
    """Train a model on data that is already read, with options that are already checked.

    `initial` holds any initial weights from the caller, and `saved` is a run to resume.
    """
    untrained, subsets = prepare(data, given, validation, initial=initial, saved=saved)
    state = take_up(saved, untrained, subsets) if saved else untrained
    run = make_run(state, subsets)
    user = Callback(callback)
    with ExitStack() as stack:
        observers: list[Observer] = [user.observe]
        if progress:
            from fastnet.fitting.progress import progress_bar

            observers.append(stack.enter_context(progress_bar(run)))
        if checkpoints:
            observers.append(stack.enter_context(checkpoints.watch(fingerprint(state, subsets))))
        with run.team():
            run.train(user.stop, observers)
            state = finish_first_run(run, untrained)
        assert subsets.splitter is not None
        # Test whether the score holds on later rows, or on new subjects such as unseen patients.
        state = check_next_rows(state, subsets.splitter.data)
        if checkpoints:
            checkpoints.finish(state)
    moved = checkpoints.warnings() if checkpoints else []
    # The findings are warnings about the targets and the result, which the model keeps.
    warn([*state.encoding.warnings(), *state.findings, *moved])
    return Model(state)


def read_call(
    x: UserData,
    y: UserData,
    options: Options,
    sample_weight: UserData = None,
    exposure: UserData = None,
    sides: UserData = None,
    classes: UserData = None,
) -> tuple[Data, Choices, Data | None]:
    """Read `train`'s arguments as the data, the checked options and any validation rows."""
    own_rows = take_validation_rows(options)
    groups = take_group_labels(options)
    given = check_options(options, train.__kwdefaults__ or ())
    data = Data.read(x, y, sample_weight, Sides.given(exposure, sides), classes, groups=groups)
    return data, given, data.read_tuple(own_rows, "validation")


@lists_options()
def train(
    x: UserData,
    y: UserData,
    *,
    sample_weight: UserData = None,
    exposure: UserData = None,
    sides: UserData = None,
    classes: UserData = None,
    weights: UserData = None,
    biases: UserData = None,
    progress: bool = False,
    callback: Callable[[Epoch], object] | None = None,
    checkpoint: FilePath | None = None,
    resume: FilePath | Model | None = None,
    **options: Unpack[Options],
) -> Model:
    """Train a multilayer perceptron.

    Parameters
    ----------
    x : array, memory map, SciPy sparse matrix or data frame
        The inputs, with a row for each sample. A frame may hold text, dates and missing cells.
        `x` is never changed.
    y : array or data frame
        A label or a number for each row, or a matrix of them.
    sample_weight : array, optional
        How much each row counts. Only the ratios matter, and a row of weight 0 plays no part.
    exposure : array, optional
        How much time or opportunity each row had, for a loss on the exp link such as "poisson".
        A row's mean is its predicted rate times its exposure.
    sides : array or data frame, optional
        Extra columns, such as a cost for each row, that a custom loss reads beside the target.
    classes : sequence, optional
        All the labels, including those that only `Model.partial_fit` will see.
    weights, biases : list of arrays, optional
        Initial values, laid out as `Model.weights` and `Model.biases` are.
    progress : bool
        Whether to show progress on standard error, or as a bar in a notebook.
    callback : function, optional
        A function that is called after each epoch with its record, a dict as in `Model.history`.
        It stops training by returning True.
    checkpoint : path, optional
        A file that the run is saved to as it goes, when it is interrupted, and at its end.
    resume : path or Model, optional
        An unfinished run to finish. Give it the same data again.
    **options
        The options are listed at the end. `validation` may also be your own rows, as `(x, y)`, or
        as `(x, y, exposure)` or `(x, y, sides)` if the training rows have those. `groups` may also
        be a label for each row.

    Returns
    -------
    Model

    Raises
    ------
    DivergenceError
        If training blows up. The message suggests a learning rate.

    Examples
    --------
    >>> data = fastnet.load_dataset("penguins")
    >>> model = fastnet.train(data.x_train, data.y_train)
    >>> model.predict(data.x_test.head(1)).shape
    (1,)
    """
    if callback is not None and not callable(callback):
        raise InputTypeError(f"callback must be a function, not {callback!r}")
    data, given, validation = read_call(x, y, options, sample_weight, exposure, sides, classes)
    saved = None if resume is None else saved_run(resume)
    checkpoints = None if checkpoint is None else Checkpoints(checkpoint)
    return fit(
        data,
        resumed_options(saved, given) if saved else given,
        validation,
        initial=InitialValues(weights, biases),
        saved=saved,
        progress=progress,
        callback=callback,
        checkpoints=checkpoints,
    )
