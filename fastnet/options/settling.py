"""Fill in the options that a caller left open. No other module chooses a default.

An option comes from the caller, or else the recipe, a rule here, or its declared default. The rules
run in two steps. `choose` needs only the raw data's shape, and decides enough to split and encode
it. `settle` then sizes the net and the run to the encoded rows.
"""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

from fastnet.errors import InputError
from fastnet.kernels.activations import ACTIVATIONS
from fastnet.losses.definition import CLASSIFICATION, REGRESSION, ErrorFunction
from fastnet.losses.family import CROSS_ENTROPY, FAMILY, SQUARED, find_error_function
from fastnet.messages import message, option
from fastnet.options.choices import FIXED_DEFAULTS, Choices
from fastnet.options.recipes import RECIPES, friction, is_sigmoid
from fastnet.options.settings import InputSettings, Settings, rows_in_batch
from fastnet.options.solvers import SOLVERS

MOST_TABLE_COLUMNS = 500
MANY_INPUTS = 200
FIRST_LAYER_WEIGHTS = 2**23  # Adam updates them all at every step, however sparse the rows are.
NARROWEST_LAYER = 16
FEWEST_TO_VALIDATE = 50
FEWEST_TO_FOLD = 10
FOLD_SHARE = 0.2
MOST_VALIDATION_ROWS = 5000
SPREAD_HIDDEN = (16,)  # Saved models have spread nets of this shape, so a change needs a migration.
LAZY_COLUMNS = 2**13
LAZY_ENTRIES = 5000  # With fewer non-zeros, so few columns are in use that Adam costs little.
# Each of these reaches every weight at every step, so that a lazy optimiser would gain nothing.
DENSE_OPTIONS = ("l2", "weight_decay", "sparsity", "bins", "gates", "image_shape")


class DataShape(NamedTuple):
    """What `choose` needs to know of the raw data."""

    rows: int
    columns: int
    non_zeros: int | None  # It is None unless the data is a sparse matrix.
    are_images: Callable[[], bool]  # Finding out may take a pass over the data.


def with_named_recipe(given: Choices) -> Choices:
    """Add the defaults of a recipe that the caller named, as far as they need no data."""
    return given.with_defaults(RECIPES[given["recipe"]].defaults) if "recipe" in given else given


def choose_function(choices: Choices, task: str) -> ErrorFunction:
    default = CROSS_ENTROPY if task == CLASSIFICATION else SQUARED
    return find_error_function(choices["loss"]) if "loss" in choices else default


def _default_recipe(given: Choices, shape: DataShape) -> str:
    # If the caller described the net, use the plain recipe, so that nothing is added to it.
    if any(name in given for name in ("hidden", "activation", "optimizer")) or not given["scale"]:
        return "plain"
    is_narrow = shape.columns <= MOST_TABLE_COLUMNS and shape.non_zeros is None
    return "table" if is_narrow and not shape.are_images() else "plain"


def _default_optimizer(choices: Choices, shape: DataShape) -> str:
    non_zeros = shape.non_zeros or 0
    is_wide = non_zeros >= LAZY_ENTRIES and shape.columns >= LAZY_COLUMNS
    if not is_wide or any(choices[name] for name in DENSE_OPTIONS):
        return "adam"
    in_batch = non_zeros * rows_in_batch(choices["batch_size"], shape.rows) / shape.rows
    return "lazy_adam" if in_batch < shape.columns else "adam"


def validation_share(rows: int, task: str, members: int = 1) -> float:
    """Return the share of the rows that each net holds out.

    One net holds out a tenth. A regression also calibrates on those rows, so it takes at least 20
    if a quarter allows. Several members hold out a fifth each, since together they lose no rows.
    """
    if rows < (FEWEST_TO_FOLD if members > 1 else FEWEST_TO_VALIDATE):
        return 0.0
    share = 0.1 if task == CLASSIFICATION else min(max(20 / rows, 0.1), 0.25)
    return min(FOLD_SHARE if members > 1 else share, MOST_VALIDATION_ROWS / rows)


def choose(given: Choices, shape: DataShape) -> Choices:
    """Decide the recipe, loss, optimiser and validation share. `given` must hold the task."""
    if "recipe" not in given:
        given |= {"recipe": _default_recipe(given, shape)}
    choices = with_named_recipe(given)
    function = choose_function(choices, choices["task"])
    sizes = RECIPES[choices["recipe"]].sized(choices, function, shape.rows, shape.columns)
    choices = choices.with_defaults(sizes) | {"loss": function}
    optimizer = _default_optimizer(choices, shape)
    validation = validation_share(shape.rows, choices["task"], choices["members"])
    return choices.with_defaults({"optimizer": optimizer, "validation": validation})


def input_settings(choices: Choices) -> InputSettings:
    # Under a lazy optimiser, a centred zero would give every weight a gradient.
    centres = not SOLVERS[choices["optimizer"]].rule.lazy
    activations = () if choices["hidden"] == () else choices["activation"]
    return InputSettings(
        scaled=choices["scale"] is not None,
        centres_columns=centres,
        centres_pixels=centres and choices["centre_pixels"],
        saturates=any(ACTIVATIONS[name].bounded for name in activations),
        binned=bool(choices["bins"] or choices["gates"]),
        bins=choices["bins"],
        image_shape=choices["image_shape"],
        target_transform=choices["target_transform"],
        threads=choices["threads"],
    )


def default_hidden(inputs: int, outputs: int = 1, pixels: bool = False) -> tuple[int, ...]:
    if inputs < MANY_INPUTS:
        return (256,) if outputs > 64 else (64, 64)
    affordable = max(FIRST_LAYER_WEIGHTS // inputs, NARROWEST_LAYER)
    return (min(512 if pixels else 256, 2 ** (affordable.bit_length() - 1)),)


def _default_epochs(rows: int, batch_rows: int, images: bool) -> int:
    """Return 40 epochs, or 10 for images, held to 2,000 to 12,000 steps of a usual batch."""
    steps = ceil(rows / min(FIXED_DEFAULTS["batch_size"], max(batch_rows, 32)))
    epochs = min(max(10 if images else 40, ceil(2000 / steps)), max(12_000 // steps, 5))
    return max(epochs, ceil(500 / ceil(rows / batch_rows)))  # Large batches still need their steps.


def default_rate(choices: Choices, function: ErrorFunction, inputs: int, batch_rows: int) -> float:
    if rate := RECIPES[choices["recipe"]].rate(choices):
        return rate
    hidden, link = choices["hidden"], choices["output"]
    batch_factor = min(batch_rows / 32, 1) ** 0.5
    if SOLVERS[choices["optimizer"]].rule.adaptive:
        rate = function.adam_rate * batch_factor
        if not is_sigmoid(choices) and max(inputs, *hidden, 0) >= MANY_INPUTS:
            rate *= 0.3
    else:
        is_damped = function.formulas[link].by_output and link != "linear"  # by the link's slope
        rate = function.sgd_rate * (10 if is_damped else 1) * batch_factor
        if not is_damped and choices["task"] != CLASSIFICATION:  # Such steps grow with the fan-in.
            rate *= min(64 / hidden[-1] if hidden else 32 / inputs, 1)
        rate *= (1 if is_sigmoid(choices) else 0.25) * min(3 * friction(choices), 1)
    return float(f"{rate:.2g}")


def _refuse_solver_conflicts(settings: Settings) -> None:
    solver = settings.solver
    optimizer = option("optimizer", settings.optimizer)
    for name in solver.fixed:
        if (value := getattr(settings, name)) != solver.defaults.get(name, FIXED_DEFAULTS[name]):
            hint = message(t"; it may come from {option('recipe', settings.recipe)}")
            raise InputError(
                t"{option(name, value)} does not go with {optimizer}"
                t"{'' if settings.recipe == 'plain' else hint}"
            )
    if (settings.momentum or settings.nesterov) and "momentum" not in solver.rule.options:
        raise InputError(
            t"{option('momentum')} has no effect with {optimizer}; it belongs to "
            t"{option('optimizer', 'sgd')}"
        )


def _refuse_conflicts(settings: Settings, function: ErrorFunction) -> None:
    if len(settings.activation) != len(settings.hidden):
        raise InputError(f"give one activation, or one for each of the layers {settings.hidden}")
    if settings.backprop == "split" and (not function.allows_split or settings.output == "softmax"):
        raise InputError(
            t"{option('backprop', 'split')} exists only for squared and naive, and not on softmax"
        )
    _refuse_solver_conflicts(settings)
    if settings.distort and not settings.image_shape:
        raise InputError(
            t"{option('distort', settings.distort)} needs images, but these rows do not look like "
            t"any; if they are, give {option('image_shape')}"
        )
    if settings.patience and not settings.validation:
        raise InputError(
            t"{option('patience')} needs validation rows; give a share such as "
            t"{option('validation', 0.1)}"
        )
    if settings.weight_decay * settings.lr >= 1:
        raise InputError(
            t"{option('weight_decay')} times {option('lr')} must be below 1, or each step erases "
            t"the weights"
        )
    for name in {each.setting for each in FAMILY.values()} - {function.setting}:
        if name and getattr(settings, name) != FIXED_DEFAULTS[name]:
            raise InputError(t"{option(name)} has no effect with {option('loss', function.name)}")
    off, on = settings.targets
    targets = option("targets")
    if not off < on or (settings.output == "sigmoid" and not 0 <= off < on <= 1):
        raise InputError(t"{targets} must be (off, on) with 0 <= off < on <= 1, not {off, on}")
    if (off, on) != (0, 1) and (settings.output == "softmax" or settings.task != CLASSIFICATION):
        raise InputError(
            t"{targets} applies to classes, and not on softmax, whose targets sum to 1"
        )


def one_for_each_layer(activations: tuple[str, ...], hidden: tuple[int, ...]) -> tuple[str, ...]:
    return activations * len(hidden) if len(activations) == 1 else activations


def settle(choices: Choices, rows: int, inputs: int, outputs: int, pixels: bool) -> Settings:
    """Decide all that `choose` left open, and refuse options that do not go together.

    The sizes are those of the encoded training rows. `choices` must hold the link by now.
    """
    function: ErrorFunction = choices["loss"]
    choices = choices.with_defaults(SOLVERS[choices["optimizer"]].defaults)
    batch_rows = rows_in_batch(choices["batch_size"], rows)
    has_sigmoid_classes = choices["task"] == CLASSIFICATION and choices["output"] == "sigmoid"
    defaults = {
        "hidden": default_hidden(inputs, outputs, pixels),
        "epochs": _default_epochs(rows, batch_rows, pixels and inputs >= MANY_INPUTS),
        "targets": (0.01, 0.99) if function.soft_targets and has_sigmoid_classes else (0.0, 1.0),
    }
    choices = choices.with_defaults(defaults)
    activations = one_for_each_layer(choices["activation"], choices["hidden"])
    choices |= {"activation": activations, "loss": function.name}
    if "lr" not in choices:
        choices |= {"lr": default_rate(choices, function, inputs, batch_rows)}
    settings = Settings(**choices.completed())
    _refuse_conflicts(settings, function)
    return settings


def spread_settings(model: Settings, rows: int) -> Settings:
    """Describe the two small nets that learn a regression's spread from so many residuals."""
    batch_rows = min(max(rows // 32, 16), 128)
    options = {
        **{"recipe": "plain", "task": REGRESSION, "loss": SQUARED, "output": "linear"},
        **{"members": 2, "hidden": SPREAD_HIDDEN, "activation": ("relu",), "init": "small"},
        **{"optimizer": "adam", "lr": 0.01, "epochs": 10, "batch_size": batch_rows},
        **{"gates": model.gates, "sparsity": 3 / rows**0.5, "validation": 0.5},
        **{"image_shape": False, "seed": model.seed, "threads": model.threads},
    }
    return settle(Choices(options), rows, inputs=1, outputs=1, pixels=False)
