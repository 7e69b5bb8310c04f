"""The built-in error functions. `definition.py` explains the fields of each.

Each formula here takes one output's pre-activation z, its value o after the *link* (the output
function, such as the sigmoid), its target t, and a constant such as Huber's delta. Each is a `Vec`,
which holds the values of several rows. The formula returns the loss E and its derivative, which is
dE/do where `by_output` is true and dE/dz otherwise. Longer formulas are in `learned.py`.
"""

from fastnet.errors import InputError, InputTypeError
from fastnet.kernels.language import Vec, where
from fastnet.kernels.maths import clip, exp, log1p, sign
from fastnet.losses import learned, noise
from fastnet.losses.definition import NON_NEGATIVE, POSITIVE, UNIT_INTERVAL, ErrorFunction
from fastnet.losses.formula import each_output, on_every_link
from fastnet.messages import unknown_name


@each_output(by_output=True)
def squared(z: Vec, o: Vec, t: Vec, _: Vec) -> tuple[Vec, Vec]:
    error = o - t
    return 0.5 * error * error, error


SQUARED = ErrorFunction(
    "squared",
    on_every_link(squared),
    class_link="sigmoid",
    value_link="linear",
    noise=noise.Gaussian(),
    soft_targets=True,
    allows_split=True,
)


@each_output(by_output=True)
def naive(z: Vec, o: Vec, t: Vec, _: Vec) -> tuple[Vec, Vec]:
    return abs(o - t), sign(o - t)


# "naive" is the absolute error, |o - t|. It is also accepted as "absolute".
NAIVE = ErrorFunction(
    "naive",
    on_every_link(naive),
    class_link="sigmoid",
    value_link="linear",
    learns="median",
    noise=noise.Laplace(),
    soft_targets=True,
    allows_split=True,
    signed=True,
)


@each_output(by_output=False)
def categorical(log_o: Vec, o: Vec, t: Vec, _: Vec) -> tuple[Vec, Vec]:
    return -t * log_o, o - t


@each_output(by_output=False)
def bernoulli(z: Vec, o: Vec, t: Vec, _: Vec) -> tuple[Vec, Vec]:
    return where(z < 0.0, -t, 1.0 - t) * z + log1p(exp(-abs(z))), o - t


CROSS_ENTROPY = ErrorFunction(
    "cross_entropy",
    {"softmax": categorical, "sigmoid": bernoulli},
    class_link="softmax",
    domain=UNIT_INTERVAL,
    sgd_rate=0.6,
)


GAUSSIAN = ErrorFunction(
    "gaussian",
    {"linear": learned.gaussian},
    value_link="linear",
    weighs_rows=True,
    noise=noise.LearnedGaussian(),
    adam_rate=0.02,
    sgd_rate=0.02,
    outputs_per_target=lambda _: 2,
)

MIXTURE = ErrorFunction(
    "mixture",
    {"linear": learned.mixture},
    value_link="linear",
    weighs_rows=True,
    noise=noise.Mixture(),
    sgd_rate=0.02,
    setting="components",
    has_components=True,
    # Each component has a mean, a standard deviation and a logit for its weight.
    outputs_per_target=lambda constants: 3 * int(constants[0]),
)

STUDENT = ErrorFunction(
    "student",
    {"linear": learned.student},
    value_link="linear",
    learns="robust centre",
    noise=noise.Student(),
    sgd_rate=0.02,
    outputs_per_target=lambda _: 3,
)


@each_output(by_output=False)
def poisson(z: Vec, o: Vec, t: Vec, _: Vec) -> tuple[Vec, Vec]:
    return o - t * z, o - t


POISSON = ErrorFunction(
    "poisson", {"exp": poisson}, value_link="exp", domain=NON_NEGATIVE, noise=noise.Poisson()
)

NEGATIVE_BINOMIAL = ErrorFunction(
    "negative_binomial",
    {"exp": learned.negative_binomial},
    value_link="exp",
    domain=NON_NEGATIVE,
    weighs_rows=True,
    noise=noise.NegativeBinomial(),
    needs_counts=True,
    sgd_rate=0.02,
    outputs_per_target=lambda _: 2,
)


@each_output(by_output=False)
def tweedie(z: Vec, o: Vec, t: Vec, power: Vec) -> tuple[Vec, Vec]:
    weight = exp((1.0 - power) * z)
    return weight * (o / (2.0 - power) + t / (power - 1.0)), weight * (o - t)


TWEEDIE = ErrorFunction(
    "tweedie",
    {"exp": tweedie},
    value_link="exp",
    domain=NON_NEGATIVE,
    weighs_rows=True,
    noise=noise.Tweedie(),
    setting="tweedie_power",
)


@each_output(by_output=False)
def gamma(z: Vec, o: Vec, t: Vec, _: Vec) -> tuple[Vec, Vec]:
    return t / o + z, 1.0 - t / o


GAMMA = ErrorFunction(
    "gamma",
    {"exp": gamma},
    value_link="exp",
    domain=POSITIVE,
    weighs_rows=True,
    noise=noise.Gamma(),
)


@each_output(by_output=True)
def huber(z: Vec, o: Vec, t: Vec, delta: Vec) -> tuple[Vec, Vec]:
    slope = delta * clip((o - t) / delta, -1.0, 1.0)
    return slope * (o - t - 0.5 * slope), slope


HUBER = ErrorFunction(
    "huber",
    {"linear": huber},
    value_link="linear",
    learns="robust centre",
    noise=noise.Huber(),
    setting="huber_delta",
)


@each_output(by_output=True)
def quantile(z: Vec, o: Vec, t: Vec, level: Vec) -> tuple[Vec, Vec]:
    slope = where(o > t, 1.0 - level, where(o < t, -level, 0.0))
    return slope * (o - t), slope


QUANTILE = ErrorFunction(
    "quantile",
    {"linear": quantile},
    value_link="linear",
    learns="quantile",
    noise=noise.AsymmetricLaplace(),
    setting="quantiles",
    setting_per_output=True,
)

# Every ErrorFunction defined above, by name.
FAMILY = {each.name: each for each in list(globals().values()) if isinstance(each, ErrorFunction)}
ALIASES = {"absolute": "naive"}


def find_error_function(loss: object) -> ErrorFunction:
    """Return the error function that the option `loss` means. It may be a name or the function."""
    if isinstance(loss, ErrorFunction):
        return loss
    if not isinstance(loss, str):
        raise InputTypeError(f"loss must be a name or a @fastnet.error_function, not {loss!r}")
    name = ALIASES.get(loss, loss.replace("-", "_"))
    if name not in FAMILY:
        raise InputError(unknown_name("loss", loss, FAMILY))
    return FAMILY[name]


def custom_form(function: ErrorFunction) -> tuple[int, int]:
    """Return a custom function's outputs per target and its `sides`, or (1, 0) for a built-in one.

    A model file keeps only these and the function's name.
    """
    return (1, 0) if function.name in FAMILY else (function.outputs_per_target(()), function.sides)


def find_saved_function(name: str, outputs: int, sides: int) -> ErrorFunction:
    """Return the error function that a model file names.

    A custom function is not in the file, so it gets a stand-in, with which a model can predict but
    cannot score or train.
    """
    return FAMILY.get(name) or ErrorFunction(
        name,
        {},
        "sigmoid",
        "linear",
        learns="custom estimate",
        outputs_per_target=lambda _: outputs,
        sides=sides,
    )
