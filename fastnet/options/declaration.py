"""Every training option, declared once. Keywords, flags, help and checks all come from here."""

from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, TypedDict, get_type_hints

from fastnet.base import checks
from fastnet.base.limits import MAX_EPOCHS, MAX_WIDTH
from fastnet.kernels.activations import ACTIVATIONS
from fastnet.kernels.optimizers import OPTIMIZERS
from fastnet.losses.definition import CLASSIFICATION, REGRESSION, ErrorFunction
from fastnet.losses.family import FAMILY
from fastnet.options.recipes import RECIPES

LINKS = ("sigmoid", "softmax", "linear", "exp")
NET, ERROR, STEPS, RUN, INPUTS = "The net", "The error", "The steps", "The run", "The inputs"


class Derived(NamedTuple):
    """A default that `options.defaults` works out from the data and the other options."""

    rule: str


class Option(NamedTuple):
    group: str
    help: str
    check: checks.Check
    metavar: str = ""  # how the command line spells a value; none for a switch
    default: Any = None


def choice(group: str, help_text: str, names: Collection[str], default: Any = None) -> Option:
    return Option(group, help_text, checks.one_of(names), "|".join(names), default)


def switch(group: str, help_text: str, default: bool) -> Option:
    return Option(group, help_text, checks.boolean, default=default)


class Options(TypedDict, total=False):
    """None stands for the default, except for `scale`."""

    hidden: Annotated[
        int | Sequence[int] | None,
        Option(
            NET,
            "The hidden layers' widths. With none, the model is linear.",
            checks.or_word(checks.several(checks.whole(1, MAX_WIDTH)), **{"none": (), "": ()}),
            "N,N,...|none",
            Derived("by the data's size"),
        ),
    ]
    activation: Annotated[
        str | Sequence[str] | None,
        Option(
            NET,
            "The hidden units' function, or one for each layer.",
            checks.several(checks.one_of(ACTIVATIONS)),
            "|".join(ACTIVATIONS),
            Derived("sigmoid"),
        ),
    ]
    bias: Annotated[bool | None, switch(NET, "Whether units have biases.", True)]
    init: Annotated[
        str | None, choice(NET, "How the first weights are drawn.", ("glorot", "normal"), "glorot")
    ]
    recipe: Annotated[str | None, choice(NET, "A named set of defaults.", RECIPES)]

    loss: Annotated[
        str | ErrorFunction | None,
        Option(
            ERROR,
            "The error function.",
            lambda _, value: value,  # see `find_error_function`
            "|".join([*FAMILY, "FILE.py:NAME"]),
            Derived("cross_entropy for classes, else squared"),
        ),
    ]
    output: Annotated[str | None, choice(ERROR, "The link.", LINKS, Derived("the loss's own"))]
    targets: Annotated[
        Sequence[float] | None,
        Option(
            ERROR,
            "What sigmoid outputs aim at for the wrong classes and the right one.",
            checks.several(checks.finite, 2),
            "OFF,ON",
            Derived("by the loss"),
        ),
    ]
    task: Annotated[
        str | None,
        choice(
            ERROR, "What the targets are.", ("auto", CLASSIFICATION, REGRESSION), Derived("auto")
        ),
    ]
    target_transform: Annotated[
        str | float | None,
        Option(
            ERROR,
            "Fit this function of the target.",
            checks.or_word(checks.finite, log=0.0, sqrt=0.5, none=None),
            "log|sqrt|POWER",
        ),
    ]
    quantiles: Annotated[
        float | Sequence[float] | None,
        Option(
            ERROR,
            "The levels for the quantile loss.",
            checks.several(checks.probability, least=1),
            "Q,Q,...",
            (0.5,),
        ),
    ]
    huber_delta: Annotated[
        float | None,
        Option(
            ERROR,
            "Where the huber loss turns linear, in scaled units.",
            checks.positive,
            "NUMBER",
            1.0,
        ),
    ]
    backprop: Annotated[
        str | None,
        choice(ERROR, "The chain rule, or raw errors sent back.", ("exact", "split"), "exact"),
    ]
    class_weight: Annotated[
        str | Mapping[Any, float] | None,
        Option(
            ERROR,
            "How much each class counts.",
            checks.weights_by_label,
            "balanced|LABEL=WEIGHT,...",
        ),
    ]

    optimizer: Annotated[str | None, choice(STEPS, "The rule for a step.", OPTIMIZERS, "adam")]
    momentum: Annotated[
        float | None, Option(STEPS, "SGD's momentum.", checks.fraction, "SHARE", 0.0)
    ]
    nesterov: Annotated[bool | None, switch(STEPS, "Whether SGD's momentum looks ahead.", False)]
    betas: Annotated[
        Sequence[float] | None,
        Option(
            STEPS,
            "Adam's two decay rates.",
            checks.several(checks.fraction, 2),
            "B1,B2",
            (0.9, 0.999),
        ),
    ]
    epsilon: Annotated[
        float | None,
        Option(
            STEPS,
            "Adam's epsilon.",
            checks.real("at least 1e-14", lambda value: value >= 1e-14),
            "NUMBER",
            1e-8,
        ),
    ]
    lr: Annotated[
        float | None,
        Option(
            STEPS,
            "The peak learning rate.",
            checks.positive,
            "RATE",
            Derived("by loss and optimiser"),
        ),
    ]
    schedule: Annotated[
        str | None,
        choice(
            STEPS,
            "How the rate changes. Cosine starts with a warm-up.",
            ("cosine", "constant"),
            "cosine",
        ),
    ]
    epochs: Annotated[
        int | None,
        Option(
            STEPS, "Passes over the data.", checks.whole(1, MAX_EPOCHS), "N", Derived("by its size")
        ),
    ]
    batch_size: Annotated[
        int | str | None,
        Option(
            STEPS, "Rows to a step.", checks.or_word(checks.whole(1), full="full"), "N|full", 128
        ),
    ]
    weight_decay: Annotated[
        float | None,
        Option(STEPS, "Decoupled decay. It spares biases.", checks.non_negative, "NUMBER", 0.0),
    ]
    l2: Annotated[
        float | None,
        Option(STEPS, "An L2 penalty on the weights.", checks.non_negative, "NUMBER", 0.0),
    ]
    dropout: Annotated[
        float | None,
        Option(
            STEPS, "The share of hidden units dropped at a step.", checks.fraction, "SHARE", 0.0
        ),
    ]
    shuffle: Annotated[
        bool | None, switch(STEPS, "Whether each epoch takes the rows in a new order.", True)
    ]

    validation: Annotated[
        float | tuple[Any, Any] | None,
        Option(
            RUN,
            "The share of rows held out to pick the best epoch. 0 keeps the last.",
            checks.fraction,
            "SHARE",
            Derived("about a tenth"),
        ),
    ]
    patience: Annotated[
        int | None,
        Option(RUN, "Stop after this many epochs with no improvement.", checks.whole(1), "N"),
    ]
    seed: Annotated[
        int | None,
        Option(RUN, "Fixes the held-out rows, the weights and the order.", checks.whole(0), "N", 0),
    ]
    threads: Annotated[
        int | None,
        Option(RUN, "The most threads to use. It never changes the result.", checks.whole(1), "N"),
    ]

    scale: Annotated[
        str | None,
        Option(
            INPUTS,
            "Whether to scale inputs and targets, or take them as they are.",
            checks.or_word(checks.one_of(("auto", "none")), auto="auto", none=None),
            "auto|none",
            "auto",
        ),
    ]
    image_shape: Annotated[
        tuple[int, int] | bool | None,
        Option(
            INPUTS,
            "The shape of the images that the rows hold, if they are images.",
            checks.shape_or_false,
            "HEIGHT,WIDTH|none",
            Derived("by the data"),
        ),
    ]
    centre_pixels: Annotated[
        bool | None, switch(INPUTS, "Whether scaling subtracts each pixel's mean.", True)
    ]
    drop: Annotated[
        str | int | Sequence[str | int] | None,
        Option(INPUTS, "Leave this column out.", checks.several(checks.column), "COLUMN", ()),
    ]
    keep: Annotated[
        str | int | Sequence[str | int] | None,
        Option(
            INPUTS,
            "Use this column, though it seems only to identify rows.",
            checks.several(checks.column),
            "COLUMN",
            (),
        ),
    ]


OPTION_TYPES = get_type_hints(Options)
OPTIONS: dict[str, Option] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(Options, include_extras=True).items()
}
