"""The built-in error functions. z is an output's pre-activation, o its value, t its target."""

from fastnet.errors import InputError, InputTypeError, unknown_name
from fastnet.kernels.language import Vec, inline, where
from fastnet.kernels.maths import clip, exp, log1p, sigmoid, sign
from fastnet.losses import noise
from fastnet.losses.definition import (
    NON_NEGATIVE,
    POSITIVE,
    UNIT_INTERVAL,
    ErrorFunction,
    Formula,
    on_every_link,
)


@inline
def squared(o: Vec, t: Vec, _: Vec) -> tuple[Vec, Vec]:
    error = o - t
    return 0.5 * error * error, error


SQUARED = ErrorFunction(
    "squared",
    on_every_link(Formula("output", squared)),
    class_link="sigmoid",
    value_link="linear",
    noise=noise.Gaussian(),
    soft_targets=True,
    splits=True,
)


@inline
def naive(o: Vec, t: Vec, _: Vec) -> tuple[Vec, Vec]:
    return abs(o - t), sign(o - t)


NAIVE = ErrorFunction(
    "naive",
    on_every_link(Formula("output", naive)),
    class_link="sigmoid",
    value_link="linear",
    learns="median",
    noise=noise.Laplace(),
    soft_targets=True,
    splits=True,
    signed=True,
)


@inline
def categorical(log_o: Vec, o: Vec, t: Vec) -> tuple[Vec, Vec]:
    return -t * log_o, o - t


@inline
def bernoulli(z: Vec, o: Vec, t: Vec) -> tuple[Vec, Vec]:
    return where(z < 0.0, -t, 1.0 - t) * z + log1p(exp(-abs(z))), o - t


CROSS_ENTROPY = ErrorFunction(
    "cross_entropy",
    {"softmax": Formula("score", categorical), "sigmoid": Formula("score", bernoulli)},
    class_link="softmax",
    domain=UNIT_INTERVAL,
    sgd_rate=0.6,
)


@inline
def gaussian(mean: Vec, raw: Vec, t: Vec) -> tuple[Vec, Vec, Vec]:
    """The log of the spread is a sigmoid of `raw`, so that it can run away in neither direction."""
    place = sigmoid(raw * noise.SPREAD_SLOPE + noise.SPREAD_OFFSET)
    log_spread = noise.LOG_SPREAD_LOW + noise.LOG_SPREAD_RANGE * place
    precision = exp(-log_spread)
    residual = (mean - t) * precision
    chain = place * (1.0 - place) * (noise.LOG_SPREAD_RANGE * noise.SPREAD_SLOPE)
    loss = 0.5 * residual * residual + log_spread
    return loss, residual * precision, (1.0 - residual * residual) * chain


GAUSSIAN = ErrorFunction(
    "gaussian",
    {"linear": Formula("pair", gaussian)},
    value_link="linear",
    weighs_rows=True,
    noise=noise.LearnedGaussian(),
    adam_rate=0.02,
    sgd_rate=0.02,
)


@inline
def poisson(z: Vec, o: Vec, t: Vec) -> tuple[Vec, Vec]:
    return o - t * z, o - t


POISSON = ErrorFunction(
    "poisson",
    {"exp": Formula("score", poisson)},
    value_link="exp",
    domain=NON_NEGATIVE,
    noise=noise.Poisson(),
)


@inline
def gamma(z: Vec, o: Vec, t: Vec) -> tuple[Vec, Vec]:
    return t / o + z, 1.0 - t / o


GAMMA = ErrorFunction(
    "gamma",
    {"exp": Formula("score", gamma)},
    value_link="exp",
    domain=POSITIVE,
    weighs_rows=True,
    noise=noise.Gamma(),
)


@inline
def huber(o: Vec, t: Vec, delta: Vec) -> tuple[Vec, Vec]:
    slope = delta * clip((o - t) / delta, -1.0, 1.0)
    return slope * (o - t - 0.5 * slope), slope


HUBER = ErrorFunction(
    "huber",
    {"linear": Formula("output", huber)},
    value_link="linear",
    learns="robust centre",
    noise=noise.Huber(),
    setting="huber_delta",
)


@inline
def quantile(o: Vec, t: Vec, level: Vec) -> tuple[Vec, Vec]:
    slope = where(o > t, 1.0 - level, where(o < t, -level, 0.0))
    return slope * (o - t), slope


QUANTILE = ErrorFunction(
    "quantile",
    {"linear": Formula("output", quantile)},
    value_link="linear",
    learns="quantile",
    noise=noise.AsymmetricLaplace(),
    setting="quantiles",
    setting_per_output=True,
)

FAMILY = {each.name: each for each in list(globals().values()) if isinstance(each, ErrorFunction)}
ALIASES = {"absolute": "naive"}


def find_error_function(loss: object) -> ErrorFunction:
    if isinstance(loss, ErrorFunction):
        return loss
    if not isinstance(loss, str):
        raise InputTypeError(f"loss must be a name or a @fastnet.error_function, not {loss!r}")
    name = ALIASES.get(loss, loss.replace("-", "_"))
    if name not in FAMILY:
        raise InputError(unknown_name("loss", loss, FAMILY))
    return FAMILY[name]


def find_saved_function(name: str) -> ErrorFunction:
    """A built-in, or a stand-in for a custom function: it can predict, but not score or train."""
    return FAMILY.get(name) or ErrorFunction(
        name, {}, "sigmoid", "linear", learns="custom estimate"
    )
