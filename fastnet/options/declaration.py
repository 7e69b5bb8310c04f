"""Every training option, declared once. Keywords, flags, help and checks all come from here."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, TypedDict, get_args

from fastnet.base import checks
from fastnet.base.limits import MAX_BINS, MAX_COMPONENTS, MAX_EPOCHS, MAX_MEMBERS, MAX_WIDTH
from fastnet.kernels.activations import ACTIVATIONS
from fastnet.losses.definition import TASKS, ErrorFunction
from fastnet.losses.family import FAMILY
from fastnet.options.recipes import RECIPES
from fastnet.options.solvers import SOLVERS

LINKS = ("sigmoid", "softmax", "linear", "exp")  # the output layer's possible activations


class Derived(NamedTuple):
    """A default that `options.settling` works out from the data and the other options.

    `rule` describes it in words, for the help.
    """

    rule: str


class Kind(NamedTuple):
    """A kind of value: how it is checked, and its placeholder in `--help`.

    An on/off switch has an empty placeholder.
    """

    check: checks.Check
    metavar: str


def one_of(*names: str) -> Kind:
    return Kind(checks.one_of(names), "|".join(names))


SWITCH = Kind(checks.boolean, "")
COUNT = Kind(checks.whole(1), "N")
SEED = Kind(checks.whole(0), "N")
EPOCHS = Kind(checks.whole(1, MAX_EPOCHS), "N")
MEMBERS = Kind(checks.whole(1, MAX_MEMBERS), "N")
BINS = Kind(checks.whole(0, MAX_BINS), "N")
COMPONENTS = Kind(checks.whole(1, MAX_COMPONENTS), "N")
TWEEDIE_POWER = Kind(checks.real("above 1 and below 2", lambda value: 1 < value < 2), "POWER")
BATCH = Kind(checks.or_word(COUNT.check, full="full"), "N|full")
SHARE = Kind(checks.fraction, "SHARE")
MOMENTUM = Kind(checks.real("from 0 to 1", lambda value: 0 <= value <= 1), "SHARE")
BETAS = Kind(checks.several(checks.fraction, 2), "B1,B2")
ABOVE_ZERO = Kind(checks.positive, "NUMBER")
STRENGTH = Kind(checks.real("from 0 to 5", lambda value: 0 <= value <= 5), "NUMBER")
PENALTY = Kind(checks.non_negative, "NUMBER")
EPSILON = Kind(checks.real("at least 1e-14", lambda value: value >= 1e-14), "NUMBER")
WIDTHS = Kind(
    checks.or_word(checks.several(checks.whole(1, MAX_WIDTH)), **{"none": (), "": ()}), "N,...|none"
)
ACTIVATION_NAMES = Kind(checks.several(checks.one_of(ACTIVATIONS)), "|".join(ACTIVATIONS))
LOSS = Kind(lambda _, value: value, "|".join([*FAMILY, "FILE.py:NAME"]))  # It is checked on use.
OFF_ON = Kind(checks.several(checks.finite, 2), "OFF,ON")
POWER = Kind(checks.or_word(checks.finite, log=0.0, sqrt=0.5, none=None), "log|sqrt|POWER")
LEVELS = Kind(checks.probabilities, "LEVEL,...")
BY_LABEL = Kind(checks.weights_by_label, "balanced|LABEL=WEIGHT,...")
SCALE = Kind(checks.or_word(checks.one_of(("auto", "none")), auto="auto", none=None), "auto|none")
IMAGE_SHAPE = Kind(checks.shape_or_false, "HEIGHT,WIDTH|none")
COLUMN_NAMES = Kind(checks.several(checks.column), "COLUMN")
DIRECTIONS = Kind(checks.directions_by_column, "COLUMN=+|-,...")
COLUMN_OR_FALSE = Kind(checks.column_or_false, "COLUMN|none")

Reals = float | Sequence[float] | None
Columns = str | int | Sequence[str | int] | None

# Each option is Annotated[its type, its kind, its help, its default]. None asks for the default.


class NetOptions(TypedDict, total=False):
    recipe: Annotated[
        str | None,
        one_of(*RECIPES),
        "A named set of defaults, which replace those listed here.",
        Derived("table for tables, and for arrays unless the net is described; else plain"),
    ]
    hidden: Annotated[
        int | Sequence[int] | None, WIDTHS, "The hidden layers' widths.", Derived("by the data")
    ]
    activation: Annotated[
        str | Sequence[str] | None,
        ACTIVATION_NAMES,
        "One for all hidden layers, or one for each.",
        ("sigmoid",),
    ]
    bias: Annotated[bool | None, SWITCH, "Whether units have biases.", True]
    init: Annotated[
        str | None, one_of("glorot", "normal", "small"), "How weights are drawn.", "glorot"
    ]
    members: Annotated[int | None, MEMBERS, "How many nets are trained and averaged.", 1]
    bins: Annotated[int | None, BINS, "The most pieces that a numeric column is cut into.", 0]
    gates: Annotated[bool | None, SWITCH, "Whether each column has a learned gain.", False]
    monotone: Annotated[
        Mapping[Any, int] | None,
        DIRECTIONS,
        "Numeric columns with which the prediction may only rise (1 or +) or only fall (-1 or -).",
        (),
    ]


class ErrorOptions(TypedDict, total=False):
    loss: Annotated[
        str | ErrorFunction | None, LOSS, "The error function.", Derived("cross_entropy or squared")
    ]
    output: Annotated[str | None, one_of(*LINKS), "The link.", Derived("the loss's own")]
    targets: Annotated[
        Reals, OFF_ON, "What sigmoid outputs aim at for classes.", Derived("by the loss")
    ]
    task: Annotated[str | None, one_of("auto", *TASKS), "What the targets are.", "auto"]
    target_transform: Annotated[str | float | None, POWER, "Fit this function of the target.", None]
    quantiles: Annotated[Reals, LEVELS, "The levels for the quantile loss.", (0.5,)]
    huber_delta: Annotated[
        float | None, ABOVE_ZERO, "Where huber turns linear, in scaled units.", 1.0
    ]
    components: Annotated[int | None, COMPONENTS, "How many Gaussians the mixture loss has.", 4]
    tweedie_power: Annotated[
        float | None, TWEEDIE_POWER, "The power of the mean by which tweedie's variance grows.", 1.5
    ]
    backprop: Annotated[
        str | None, one_of("exact", "split"), "The true gradient, or raw errors sent back.", "exact"
    ]
    class_weight: Annotated[
        str | Mapping[Any, float] | None, BY_LABEL, "How much each class counts.", None
    ]


class StepOptions(TypedDict, total=False):
    optimizer: Annotated[
        str | None,
        one_of(*SOLVERS),
        "The rule for a step.",
        Derived("adam, or lazy_adam for a very wide sparse matrix"),
    ]
    momentum: Annotated[float | None, MOMENTUM, "SGD's momentum.", 0.0]
    nesterov: Annotated[bool | None, SWITCH, "Whether SGD's momentum looks ahead.", False]
    betas: Annotated[Reals, BETAS, "Adam's two decay rates.", (0.9, 0.999)]
    epsilon: Annotated[float | None, EPSILON, "Adam's epsilon.", 1e-8]
    lr: Annotated[
        float | None, ABOVE_ZERO, "The peak learning rate.", Derived("by loss and optimiser")
    ]
    schedule: Annotated[
        str | None,
        one_of("cosine", "constant"),
        "How the learning rate changes over the run.",
        "cosine",
    ]
    epochs: Annotated[int | None, EPOCHS, "Passes over the data.", Derived("by its size")]
    batch_size: Annotated[int | str | None, BATCH, "The number of rows in each step.", 128]
    weight_decay: Annotated[
        float | None, PENALTY, "Decoupled decay of the weights, not the biases.", 0.0
    ]
    l2: Annotated[float | None, PENALTY, "An L2 penalty on the weights.", 0.0]
    dropout: Annotated[float | None, SHARE, "The share of hidden units dropped at a step.", 0.0]
    sparsity: Annotated[
        float | None, PENALTY, "A decoupled L1 penalty on gates and first-layer weights.", 0.0
    ]
    relax: Annotated[
        bool | None,
        SWITCH,
        "Whether dropout, decay and sparsity fade where a regression shows little noise.",
        False,
    ]
    precision: Annotated[
        str | None, one_of("float32", "bfloat16"), "The type for training's products.", "float32"
    ]
    shuffle: Annotated[bool | None, SWITCH, "Whether each epoch takes a new order of rows.", True]


class RunOptions(TypedDict, total=False):
    validation: Annotated[
        float | tuple[object, ...] | None,
        SHARE,
        "The share of rows that each net holds out to pick the best epoch. 0 keeps the last.",
        Derived("about a tenth"),
    ]
    groups: Annotated[
        str | int | Iterable[Any] | None,
        COLUMN_OR_FALSE,
        "The column that marks rows which must stay in one fold, such as a patient's visits.",
        Derived("only copies of a row stay together"),
    ]
    time: Annotated[
        str | int | None,
        COLUMN_OR_FALSE,
        "The column of dates or numbers that orders the rows. Folds are then blocks of time.",
        Derived("folds are random, and any date column is checked"),
    ]
    patience: Annotated[int | None, COUNT, "Stop after this many epochs with no gain.", None]
    calibrate: Annotated[
        bool | None,
        SWITCH,
        "Whether held-out rows set how sure probabilities are, and where intervals are wide.",
        False,
    ]
    seed: Annotated[int | None, SEED, "Fixes the held-out rows, the weights and the order.", 0]
    threads: Annotated[int | None, COUNT, "The most threads. It never changes the result.", None]


class InputOptions(TypedDict, total=False):
    scale: Annotated[str | None, SCALE, "None takes inputs and targets as they are.", "auto"]
    image_shape: Annotated[
        tuple[int, int] | bool | None,
        IMAGE_SHAPE,
        "The shape of the images, if the rows are images.",
        Derived("by the data"),
    ]
    distort: Annotated[
        float | None, STRENGTH, "How far images are distorted at random: 1 suits handwriting.", 0.0
    ]
    centre_pixels: Annotated[bool | None, SWITCH, "Whether scaling subtracts pixels' means.", True]
    drop: Annotated[Columns, COLUMN_NAMES, "Leave this column out.", ()]
    keep: Annotated[
        Columns, COLUMN_NAMES, "Use this column, though it seems only to identify rows.", ()
    ]
    categorical: Annotated[Columns, COLUMN_NAMES, "Read this column as categories, as spelt.", ()]
    text: Annotated[
        Columns, COLUMN_NAMES, "Read this column as free text. Sentences are found unasked.", ()
    ]


class Options(NetOptions, ErrorOptions, StepOptions, RunOptions, InputOptions):
    """All the options. Editors complete the keywords of `**options: Unpack[Options]` from this."""


class Option(NamedTuple):
    """One option's declaration, unpacked from its annotation. `group` titles its help section."""

    group: str
    type: object
    check: checks.Check
    metavar: str
    help: str
    default: Any


def _declared(group: type) -> Iterator[tuple[str, Option]]:
    """Yield the name and `Option` of each field of one of the TypedDicts above."""
    title = group.__name__.replace("Options", " options")
    for name, hint in group.__annotations__.items():
        python_type, kind, help_text, default = get_args(hint)
        yield name, Option(title, python_type, kind.check, kind.metavar, help_text, default)


_GROUPS = (NetOptions, ErrorOptions, StepOptions, RunOptions, InputOptions)
OPTIONS = {name: option for group in _GROUPS for name, option in _declared(group)}
