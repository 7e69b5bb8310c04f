"""Prepare to train a new model: choose options, split the rows, fit encoders, initialise nets.

Start at `prepare`. `Choices` are the options while defaults are still being filled in, and
`Settings` are their final values. A *member* is one net of the ensemble. The *objective* combines
the loss with the encoder of the targets. *Side columns* are extra data for the loss, such as an
exposure. *Findings* are warnings that are kept with the model.
"""

from functools import partial

import numpy as np

from fastnet.base.limits import check_network
from fastnet.base.types import Indices
from fastnet.engine.rows import Rows
from fastnet.engine.runner import Examples
from fastnet.errors import InputError
from fastnet.fitted.state import OptimizerState, State
from fastnet.fitting.initial import NO_VALUES, InitialValues, initial_nets
from fastnet.fitting.monotone import weight_signs
from fastnet.fitting.resuming import OTHER_DATA
from fastnet.fitting.subsets import Subsets, encode_targets, statistics_of, validation_subset
from fastnet.inputs.drift import Drift
from fastnet.inputs.framing import Framing
from fastnet.inputs.images import find_layout, sample_images
from fastnet.inputs.learning import EncodedInputs, check_for_images, learn_inputs
from fastnet.inputs.table_encoding import TableEncoding
from fastnet.inputs.training_rows import TargetColumns, TrainingRows
from fastnet.kernels.machine import HAS_BFLOAT16
from fastnet.losses.definition import REGRESSION
from fastnet.messages import message, option
from fastnet.options import settling
from fastnet.options.choices import Choices
from fastnet.options.settings import GIVEN_ROWS, InputSettings
from fastnet.parsed.copies import with_copies
from fastnet.parsed.data import Data
from fastnet.parsed.holdout import choose_splitter
from fastnet.parsed.leaks import find_leaks
from fastnet.parsed.sides import as_rates, check_use
from fastnet.parsed.splits import Split
from fastnet.parsed.targets import as_columns
from fastnet.tables.table import Table
from fastnet.targets.standardised import standardised_targets
from fastnet.targets.tasks import OBJECTIVES, with_task
from fastnet.targets.values import transform

NO_BFLOAT16 = message(
    t"fastnet has no bfloat16 instruction on this processor, so {option('precision', 'bfloat16')} "
    t"gains nothing here: it is slower than float32."
)
# Encoded inputs, which several calls of `prepare` on the same training rows can share.
InputCache = dict[InputSettings, EncodedInputs]


def choose_options(data: Data, given: Choices) -> Choices:
    """Decide the options that the split and the encoders need. `given` must hold the task."""
    x, rows = data.x, data.targets.counted_rows()
    if isinstance(x, Rows):  # A net that is too large is refused before the rows are converted.
        check_network((x.width, *(given["hidden"] or settling.default_hidden(x.width)), 1))

    def are_images() -> bool:
        if given["image_shape"]:
            return True
        check = check_for_images(x, data.columns, rows, given["image_shape"], given["threads"])
        return bool(check and check.shape)

    non_zeros = len(x.array) if isinstance(x, Rows) and x.sparse else None
    shape = settling.DataShape(len(rows), data.column_count, non_zeros, are_images, data.is_tabular)
    return settling.choose(given, shape)


def _encoders_need_targets(data: Data, settings: InputSettings) -> bool:
    return settings.binned or any(column.needs_targets for column in data.columns)


def _training_rows(data: Data, split: Split, settings: InputSettings, task: str) -> TrainingRows:
    """Gather what the input encoders may learn from: the training rows and their targets."""
    y, rows = as_rates(data.targets.y, data.targets.sides), split.training
    power = settings.target_transform
    amounts = transform(as_columns(y[rows]), power) if task == REGRESSION else None
    if not _encoders_need_targets(data, settings):
        return TrainingRows(rows, settings, amounts, None)
    standardise = partial(standardised_targets, y, rows, task, power)
    every_class = partial(standardise, every_class=True)
    weights = data.targets.weights()[rows]
    deal_folds = split.splitter.deal_folds
    columns = TargetColumns(
        rows, standardise(), weights / weights.mean(), deal_folds, every_class, {}
    )
    return TrainingRows(rows, settings, amounts, columns)


def _encode_inputs(
    data: Data, split: Split, choices: Choices, saved: State | None, cache: InputCache
) -> EncodedInputs:
    """Fit the input encoders and encode all the rows, unless `cache` already holds the result."""
    settings = settling.input_settings(choices)
    if settings in cache:
        return cache[settings]
    training = _training_rows(data, split, settings, choices["task"])
    if saved:  # A resumed run keeps the encoding that it began with.
        if isinstance(data.x, Table) != isinstance(saved.encoding, TableEncoding):
            raise InputError(OTHER_DATA)
        rows = saved.encoding.encode(
            saved.encoding.read(data.x), Drift(), training.targets, read_often=True
        )
        return EncodedInputs(rows, saved.encoding, saved.scaling, choices["image_shape"] or None)
    cache[settings] = inputs = learn_inputs(data.x, data.columns, training)
    return inputs


def _learn_framing(inputs: EncodedInputs, rows: Indices, folder: Framing | None) -> Framing | None:
    """Learn how the training images are framed, so that new pictures can be made to match.

    `folder` is the framing with which the images were read, if they came from picture files. Return
    None if the inputs are not images.
    """
    if inputs.image_shape is None:
        return None
    sample = sample_images(inputs.rows, rows)
    layout = find_layout(inputs.image_shape, inputs.rows, sample)
    return Framing.learn(layout, sample).read_as(folder)


def _normalise_weights(examples: Examples) -> None:
    """Rescale the rows' weights (sample weight times class weight) in place, to average 1."""
    if (weights := examples.sample_weight) is not None:
        if not weights[examples.order].any():
            raise InputError("the sample and class weights are zero for every row")
        weights /= weights[examples.order].mean(dtype=np.float64)


def prepare(
    data: Data,
    given: Choices,
    validation: Data | None = None,
    *,
    initial: InitialValues = NO_VALUES,
    saved: State | None = None,
    cache: InputCache | None = None,
) -> tuple[State, Subsets]:
    """Return an untrained model, and the rows to train it on.

    `saved` is a run that is being resumed. Calls on the same training rows may share a `cache`.
    """
    # Refuse side columns that the loss would not read, before reporting any other mistake.
    check_use(data.targets.sides, settling.choose_function(given, REGRESSION))
    given = with_task(given, data.targets)
    if saved is None or saved.settings.relates_rows:
        # Find the columns' kinds and any times or groups, which the split depends on.
        data = data.surveyed(given)
    choices = choose_options(data, initial.describe_net(given))
    share = 0 if validation else choices["validation"]
    rows = data.targets.counted_rows()
    # Duplicate rows must stay on one side of a split. Rows are held out only for validation, or by
    # encoders that learn from the targets.
    if share or _encoders_need_targets(data, settling.input_settings(choices)):
        data = with_copies(data, choices)
    split = choose_splitter(data, choices).split(rows, share, choices["members"])
    if len(split.held_out) == 0:
        share = 0.0

    kind = OBJECTIVES[choices["task"]]
    encoder, link = kind.learn_encoder(choices, data.targets, split.training)
    inputs = _encode_inputs(data, split, choices, saved, {} if cache is None else cache)
    choices |= {"output": link, "image_shape": inputs.image_shape or False}
    choices |= {"validation": GIVEN_ROWS if validation else share}
    sizes = len(split.training), inputs.rows.width, encoder.outputs
    settings = settling.settle(choices, *sizes, inputs.scaling.pixels)
    objective = kind(settings, choices["loss"], encoder).with_settings(settings)
    training = encode_targets(objective, inputs.rows, data.targets, split.training)
    _normalise_weights(training.examples)
    subsets = Subsets.of_split(training, split)
    # The encoders did not see these rows, so check here that their values are finite.
    if subsets.validation and not subsets.folds:
        statistics_of(subsets.validation, settings.threads)

    findings = [*data.notes, *objective.findings(data.all_targets or data.targets)]
    findings += validation.notes if validation else ()
    findings += find_leaks(data, choices["task"])
    if settings.precision == "bfloat16" and not HAS_BFLOAT16:
        findings.append(NO_BFLOAT16)
    signs = weight_signs(objective, inputs.encoding, inputs.scaling)
    state = State(
        encoding=inputs.encoding,
        scaling=inputs.scaling,
        nets=initial_nets(objective, inputs.scaling, training.examples, initial, signs),
        objective=objective,
        optimizers=[OptimizerState()] * settings.members,
        target_names=data.targets.names,
        framing=_learn_framing(inputs, split.training, data.framing),
        row_counts=(len(split.training), validation.x.count if validation else len(split.held_out)),
        copy_count=data.relations.count_copies(rows) if share else 0,
        group_count=data.relations.count_groups(rows) if share else 0,
        findings=tuple(findings),
    )
    if validation:
        subsets = subsets._replace(validation=validation_subset(state, validation))
    return state, subsets
