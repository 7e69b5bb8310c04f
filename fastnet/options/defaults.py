"""The defaults that depend on the data or on other options."""

from collections.abc import Callable
from typing import Any

from fastnet.errors import InputError
from fastnet.kernels.optimizers import OPTIMIZERS
from fastnet.losses.definition import CLASSIFICATION, ErrorFunction
from fastnet.losses.family import FAMILY
from fastnet.options.declaration import LBFGS, OPTIONS
from fastnet.options.recipes import RECIPES, friction
from fastnet.options.settings import Settings, rows_in_batch

ACTIVATION = ("sigmoid",)
BATCH_ROWS: int = OPTIONS["batch_size"].default
MANY_INPUTS = 200
FIRST_LAYER_WEIGHTS = 2**23  # Adam sweeps them all at every step, however sparse the rows
NARROWEST_LAYER = 16
FEWEST_TO_VALIDATE = 50
FEWEST_TO_FOLD = 10
FOLD_SHARE = 0.2
MOST_VALIDATION_ROWS = 5000
LAZY_COLUMNS = 2**13
LAZY_ENTRIES = 5000  # with fewer, so few columns are in use that Adam costs little
SWEEPING = ("l2", "weight_decay", "sparsity", "bins", "gates", "image_shape")
LBFGS_ITERATIONS = 500
# What L-BFGS needs of the options for steps: it minimises one exact loss, by its own line search.
STEP_OPTIONS = {"batch_size": "full", "lr": 1.0} | {
    name: OPTIONS[name].default
    for name in (
        *("members", "backprop", "momentum", "nesterov", "betas", "epsilon"),
        *("weight_decay", "dropout", "sparsity", "distort", "precision"),
    )
}
DESCRIBING = {"hidden", "activation", "optimizer"}


def with_recipe(given: dict[str, Any]) -> dict[str, Any]:
    """With the fixed defaults of a recipe that it names."""
    return RECIPES[given.get("recipe", "plain")].defaults | given


def with_chosen_recipe(
    given: dict[str, Any], shape: tuple[int, int], suits_table: Callable[[], bool]
) -> dict[str, Any]:
    """With a recipe, and all its defaults but the rate. Whoever describes a net gets just that."""
    if "recipe" not in given:
        is_described = given.keys() & DESCRIBING or given.get("scale", "auto") is None
        given = given | {"recipe": "table" if not is_described and suits_table() else "plain"}
    return RECIPES[given["recipe"]].sized(given, *shape) | with_recipe(given)


def default_optimizer(given: dict[str, Any], rows: int, columns: int, entries: int | None) -> str:
    """`entries` are those of a sparse matrix. A penalty would reach every weight at every step."""
    if (
        not entries
        or entries < LAZY_ENTRIES
        or columns < LAZY_COLUMNS
        or any(map(given.get, SWEEPING))
    ):
        return "adam"
    in_batch = entries * rows_in_batch(given.get("batch_size", BATCH_ROWS), rows) / rows
    return "lazy_adam" if in_batch < columns else "adam"


def validation_share(rows: int, task: str, members: int = 1) -> float:
    """A fifth for each of several members, which costs the model no rows. For one net, a tenth.

    Regression also calibrates on these rows, so it takes 20 if a quarter allows.
    """
    if rows < (FEWEST_TO_FOLD if members > 1 else FEWEST_TO_VALIDATE):
        return 0.0
    usual = 0.1 if task == CLASSIFICATION else min(max(20 / rows, 0.1), 0.25)
    usual = FOLD_SHARE if members > 1 else usual
    return min(usual, MOST_VALIDATION_ROWS / rows)


def default_hidden(inputs: int, outputs: int = 1, pixels: bool = False) -> tuple[int, ...]:
    if inputs < MANY_INPUTS:
        return (256,) if outputs > 64 else (64, 64)
    affordable = 1 << max(FIRST_LAYER_WEIGHTS // inputs, NARROWEST_LAYER).bit_length() - 1
    return (min(512 if pixels else 256, affordable),)


def _epochs(rows: int, batch_rows: int, images: bool) -> int:
    """40 epochs (10 for images), held to between 2,000 and 12,000 steps of a usual batch."""
    steps = -(-rows // min(BATCH_ROWS, max(batch_rows, 32)))
    epochs = min(max(10 if images else 40, -(-2000 // steps)), max(12_000 // steps, 5))
    return max(epochs, -(-500 // -(-rows // batch_rows)))  # large batches still need their steps


def default_rate(
    chosen: dict[str, Any], function: ErrorFunction, inputs: int, batch_rows: int
) -> float:
    optimizer = chosen.get("optimizer", "adam")
    if rate := RECIPES[chosen["recipe"]].rate(chosen):
        return rate
    bounded = set(chosen["activation"]) == {"sigmoid"}
    if OPTIMIZERS[optimizer].adaptive:
        rate = function.adam_rate * min(batch_rows / 32, 1) ** 0.5
        if not bounded and max(inputs, *chosen["hidden"], 0) >= MANY_INPUTS:
            rate *= 0.3
    else:
        damped = function.formulas[chosen["output"]].by_output and chosen["output"] != "linear"
        rate = function.sgd_rate * (10 if damped else 1) * min(batch_rows / 32, 1) ** 0.5
        if not damped and chosen["task"] != CLASSIFICATION:  # unbounded steps grow with the fan-in
            rate *= min(64 / chosen["hidden"][-1] if chosen["hidden"] else 32 / inputs, 1)
        rate *= (1 if bounded else 0.25) * min(3 * friction(chosen), 1)
    return float(f"{rate:.2g}")


def _refuse_conflicts(given: dict[str, Any], settings: Settings, function: ErrorFunction) -> None:
    if len(settings.activation) != len(settings.hidden):
        raise InputError(f"give one activation, or one for each of the layers {settings.hidden}")
    if settings.backprop == "split" and (not function.allows_split or settings.output == "softmax"):
        raise InputError("backprop='split' exists only for squared and naive, and not on softmax")
    for option, needed in STEP_OPTIONS.items() if settings.optimizer == LBFGS else ():
        if (value := getattr(settings, option)) != needed:
            cure = f"; it may come from recipe={settings.recipe!r}" * (settings.recipe != "plain")
            raise InputError(f"{option}={value!r} does not go with optimizer='lbfgs'{cure}")
    if (settings.momentum or settings.nesterov) and "momentum" not in OPTIMIZERS[
        settings.optimizer
    ].options:
        raise InputError(
            f"momentum= has no effect with optimizer={settings.optimizer!r}; "
            "it belongs to optimizer='sgd'"
        )
    if settings.distort and not settings.image_shape:
        raise InputError(
            f"distort={settings.distort:g} needs images, but these rows do not look like any; if "
            "they are, give image_shape="
        )
    if settings.patience and not settings.validation:
        raise InputError("patience= needs validation rows; give a share such as validation=0.1")
    if settings.weight_decay * settings.lr >= 1:
        raise InputError("weight_decay= times lr= must be below 1, or each step erases the weights")
    for name in {each.setting for each in FAMILY.values()} - {function.setting}:
        if name and given.get(name, OPTIONS[name].default) != OPTIONS[name].default:
            raise InputError(f"{name}= has no effect with loss={function.name!r}")
    off, on = settings.targets
    if not off < on or (settings.output == "sigmoid" and not 0 <= off < on <= 1):
        raise InputError(f"targets= must be (off, on) with 0 <= off < on <= 1, not {off, on}")
    if (off, on) != (0, 1) and (settings.output == "softmax" or settings.task != CLASSIFICATION):
        raise InputError("targets= applies to classes, and not on softmax, whose targets sum to 1")


def fill_in(
    given: dict[str, Any],
    function: ErrorFunction,
    rows: int,
    inputs: int,
    outputs: int,
    pixels: bool,
) -> Settings:
    """Settings for `rows` training rows. `given` already holds task, output and validation."""
    chosen = {**given, "loss": function.name}
    if chosen.get("optimizer") == LBFGS:
        chosen = STEP_OPTIONS | {"epochs": LBFGS_ITERATIONS, "schedule": "constant"} | chosen
    many = inputs >= MANY_INPUTS
    hidden = chosen.setdefault("hidden", default_hidden(inputs, outputs, pixels))
    activation = chosen.get("activation", ACTIVATION)
    chosen["activation"] = activation * len(hidden) if len(activation) == 1 else activation
    batch_rows = rows_in_batch(chosen.setdefault("batch_size", BATCH_ROWS), rows)
    chosen.setdefault("epochs", _epochs(rows, batch_rows, pixels and many))
    if "lr" not in chosen:
        chosen["lr"] = default_rate(chosen, function, inputs, batch_rows)
    soft = (
        function.soft_targets and chosen["task"] == CLASSIFICATION and chosen["output"] == "sigmoid"
    )
    chosen.setdefault("targets", (0.01, 0.99) if soft else (0.0, 1.0))
    settings = Settings.of(chosen)
    _refuse_conflicts(given, settings, function)
    return settings
