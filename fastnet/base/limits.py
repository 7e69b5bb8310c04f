"""Limits on sizes. Beyond them fastnet refuses at once, rather than run out of memory or time."""

from itertools import pairwise

from fastnet.errors import InputError

MAX_LAYERS = 100
MAX_WIDTH = 100_000  # units in a hidden layer
MAX_INPUTS = 20_000_000
MAX_OUTPUTS = 100_000
MAX_PARAMETERS = 250_000_000
MAX_CATEGORIES = 100_000  # categories in one column
MAX_MEMBERS = 1000  # nets in an ensemble
MAX_BINS = 1000  # bins for one numeric input
MAX_COMPONENTS = 100  # components of the mixture loss
MAX_ARGUMENTS = 16  # a custom error function's outputs, and also its extra data columns
MAX_PICTURE_PIXELS = 80_000_000
MAX_EPOCHS = 100_000_000
MAX_FILE_BYTES = 16 * 2**30  # the most that an IDX, .npz or model file may claim to hold
MAX_HEADER_BYTES = 256 * 2**20  # a model file's JSON


def check_limit(what: str, count: int, limit: int) -> None:
    if count > limit:
        raise InputError(f"{what}: {count:,} is over fastnet's limit of {limit:,}")


def check_network(widths: tuple[int, ...], members: int = 1) -> None:
    """Refuse a network that is too large. `widths` runs from the inputs to the outputs."""
    check_limit("hidden layers", len(widths) - 2, MAX_LAYERS)
    check_limit("input columns", widths[0], MAX_INPUTS)
    check_limit("width of a hidden layer", max(widths[1:-1], default=0), MAX_WIDTH)
    check_limit("outputs", widths[-1], MAX_OUTPUTS)
    parameters = sum((a + 1) * b for a, b in pairwise(widths))
    check_limit("parameters", members * parameters, MAX_PARAMETERS)
