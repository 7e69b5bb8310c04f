"""Fill in the options that a caller left open, turning partial `Choices` into full `Settings`.

Each option comes from the first of these that has it: the caller, the *recipe* (a named preset in
`recipes.py`), a rule here, or the option's declared default. No other module chooses a default. The
rules run in two steps. `choose` needs only the raw data's shape, and decides enough to split and
encode it. `settle` then sizes the net and the run to the encoded rows.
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

MOST_TABLE_COLUMNS = 500  # Wider data does not get the table recipe by default.
MANY_INPUTS = 200  # From this many inputs or units on, a layer counts as wide.
# The default first layer is narrowed to hold at most this many weights, because Adam updates them
# all at every step, however sparse the rows are.
FIRST_LAYER_WEIGHTS = 2**23
NARROWEST_LAYER = 16  # That narrowing stops at this many units.
FEWEST_TO_VALIDATE = 50  # With fewer rows, a single net holds none out for validation.
FEWEST_TO_FOLD = 10  # With fewer rows, the nets of an ensemble hold none out either.
FOLD_SHARE = 0.2  # Each net of an ensemble holds out this share of the rows.
MOST_VALIDATION_ROWS = 5000  # By default, no net holds out more rows than this.
# The hidden layers of the nets in `spread_settings`. Model files hold nets of this shape, so a
# change needs a migration.
SPREAD_HIDDEN = (16,)
# A *lazy* optimiser skips the weights whose gradient is 0. It can be the default only for a sparse
# matrix with at least this many columns, and at least LAZY_ENTRIES non-zeros.
LAZY_COLUMNS = 2**13
LAZY_ENTRIES = 5000  # With fewer non-zeros, so few columns are in use that Adam costs little.
# Each of these options touches every weight at every step, so a lazy optimiser would gain nothing.
DENSE_OPTIONS = ("l2", "weight_decay", "sparsity", "bins", "gates", "image_shape")


class DataShape(NamedTuple):
    """What `choose` needs to know of the raw data."""

    rows: int
    columns: int
    non_zeros: int | None  # It is None unless the data is a sparse matrix.
    are_images: Callable[[], bool]  # Finding out may take a pass over the data.
    is_tabular: bool  # It is a frame or a table's file, or the caller treats arrays as such.


def with_named_recipe(given: Choices) -> Choices:
    """If the choices name a recipe, add those of its defaults that do not depend on the data."""
    return given.with_defaults(RECIPES[given["recipe"]].defaults) if "recipe" in given else given


def choose_function(choices: Choices, task: str) -> ErrorFunction:
    """Return the chosen loss, or else the task's default: cross-entropy or squared error."""
    default = CROSS_ENTROPY if task == CLASSIFICATION else SQUARED
    return find_error_function(choices["loss"]) if "loss" in choices else default


def _default_recipe(given: Choices, shape: DataShape) -> str:
    """Return "table" for dense, fairly narrow data that is not images, and otherwise "plain"."""
    # If the caller described a net for an array, use the plain recipe, so that nothing is added.
    is_described = any(name in given for name in ("hidden", "activation", "optimizer"))
    takes_steps = SOLVERS[given["optimizer"] or "adam"].takes_steps
    if (is_described and not shape.is_tabular) or not (given["scale"] and takes_steps):
        return "plain"
    is_narrow = shape.columns <= MOST_TABLE_COLUMNS and shape.non_zeros is None
    return "table" if is_narrow and not shape.are_images() else "plain"


def _default_optimizer(choices: Choices, shape: DataShape) -> str:
    """Return "lazy_adam" for a wide sparse matrix of which a batch uses little, or else "adam"."""
    non_zeros = shape.non_zeros or 0
    is_wide = non_zeros >= LAZY_ENTRIES and shape.columns >= LAZY_COLUMNS
    if not is_wide or any(choices[name] for name in DENSE_OPTIONS):
        return "adam"
    in_batch = non_zeros * rows_in_batch(choices["batch_size"], shape.rows) / shape.rows
    return "lazy_adam" if in_batch < shape.columns else "adam"


def validation_share(rows: int, task: str, members: int = 1) -> float:
    """Return the share of the rows that each net holds out for validation.

    A single net holds out a tenth. A regression also calibrates on those rows, so it takes 20 rows
    if that is more, up to a quarter of the data. In an ensemble of several `members` (nets), each
    holds out a fifth, since the others still train on those rows.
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
    """Extract what the input encoders need to know from the result of `choose`."""
    # Centring would turn zeros into non-zeros, and leave a lazy optimiser no weights to skip.
    centres = not SOLVERS[choices["optimizer"]].rule.lazy
    activations = () if choices["hidden"] == () else choices["activation"]
    return InputSettings(
        scaled=choices["scale"] is not None,
        centres_columns=centres,
        centres_pixels=centres and choices["centre_pixels"],
        saturates=any(ACTIVATIONS[name].bounded for name in activations),
        is_monotone=bool(choices["monotone"]),
        binned=bool(choices["bins"] or choices["gates"]),
        bins=choices["bins"],
        image_shape=choices["image_shape"],
        target_transform=choices["target_transform"],
        threads=choices["threads"],
    )


def default_hidden(inputs: int, outputs: int = 1, pixels: bool = False) -> tuple[int, ...]:
    """Return the default widths of the hidden layers.

    Few inputs get two layers of 64, or one of 256 if there are many outputs. Many inputs get one
    layer of 256, or 512 for images, narrowed to a power of two that FIRST_LAYER_WEIGHTS allows.
    """
    if inputs < MANY_INPUTS:
        return (256,) if outputs > 64 else (64, 64)
    affordable = max(FIRST_LAYER_WEIGHTS // inputs, NARROWEST_LAYER)
    return (min(512 if pixels else 256, 2 ** (affordable.bit_length() - 1)),)


def _default_epochs(rows: int, batch_rows: int, images: bool) -> int:
    """Return 40 epochs, or 10 for images, adjusted so that the run has 2,000 to 12,000 steps.

    Steps are counted as if a batch had 32 to 128 rows. The run also gets at least 5 epochs, and at
    least 500 steps at its real batch size.
    """
    steps = ceil(rows / min(FIXED_DEFAULTS["batch_size"], max(batch_rows, 32)))
    epochs = min(max(10 if images else 40, ceil(2000 / steps)), max(12_000 // steps, 5))
    return max(epochs, ceil(500 / ceil(rows / batch_rows)))  # Large batches still need their steps.


def default_rate(choices: Choices, function: ErrorFunction, inputs: int, batch_rows: int) -> float:
    """Return the recipe's learning rate, or else the loss's base rate adjusted to this net.

    The factors are heuristics. The result is rounded to two significant digits.
    """
    if rate := RECIPES[choices["recipe"]].rate(choices):
        return rate
    # The link is the output layer's activation.
    hidden, link = choices["hidden"], choices["output"]
    # The base rates suit batches of 32 rows or more. Smaller ones are noisier, and get less.
    batch_factor = min(batch_rows / 32, 1) ** 0.5
    if SOLVERS[choices["optimizer"]].rule.adaptive:  # Adam, or a variant of it
        rate = function.adam_rate * batch_factor
        if not is_sigmoid(choices) and max(inputs, *hidden, 0) >= MANY_INPUTS:
            rate *= 0.3  # A wide net takes smaller steps, unless its units are sigmoids.
    else:
        # Some losses' gradients are multiplied by the link's slope, which is at most 1/4 for a
        # sigmoid. SGD makes up for those small gradients with ten times the rate.
        is_damped = function.formulas[link].by_output and link != "linear"
        rate = function.sgd_rate * (10 if is_damped else 1) * batch_factor
        # A step moves a regression's output in proportion to the last layer's fan-in, so the rate
        # falls beyond 64 hidden units, or beyond 32 inputs if there is no hidden layer.
        if not is_damped and choices["task"] != CLASSIFICATION:
            rate *= min(64 / hidden[-1] if hidden else 32 / inputs, 1)
        # Other activations are steeper than a sigmoid, and get a quarter of the rate. `friction` is
        # 1 - momentum, so a momentum above 2/3 lowers the rate too, to offset its longer steps.
        rate *= (1 if is_sigmoid(choices) else 0.25) * min(3 * friction(choices), 1)
    return float(f"{rate:.2g}")


def _refuse_solver_conflicts(settings: Settings) -> None:
    """Raise InputError if an option is set that the chosen optimiser cannot use."""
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
    """Raise InputError for options that are valid alone, but do not go together."""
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
    # A loss's `setting` names the option that only it reads, such as "huber_delta".
    for name in {each.setting for each in FAMILY.values()} - {function.setting}:
        if name and getattr(settings, name) != FIXED_DEFAULTS[name]:
            raise InputError(t"{option(name)} has no effect with {option('loss', function.name)}")
    # These are the values that a class's output is trained towards when it is absent or present.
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

    The sizes are those of the encoded training rows, and `pixels` says whether they are images.
    `choices` must by now hold "output", the output layer's activation.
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
    """Return the settings of two small nets that predict how noisy a regression's rows are.

    They are trained on the main model's residuals, of which there are `rows`.
    """
    batch_rows = min(max(rows // 32, 16), 128)
    options = {
        **{"recipe": "plain", "task": REGRESSION, "loss": SQUARED, "output": "linear"},
        **{"members": 2, "hidden": SPREAD_HIDDEN, "activation": ("relu",), "init": "small"},
        **{"optimizer": "adam", "lr": 0.01, "epochs": 10, "batch_size": batch_rows},
        **{"gates": model.gates, "sparsity": 3 / rows**0.5, "validation": 0.5},
        **{"image_shape": False, "seed": model.seed, "threads": model.threads},
    }
    return settle(Choices(options), rows, inputs=1, outputs=1, pixels=False)
