"""Check and write a plot's file. matplotlib is imported only when one is drawn."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fastnet.base.atomic import replacing
from fastnet.errors import InputError, import_extra
from fastnet.messages import unknown_name

FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")


def check_picture(path: str | None) -> None:
    """Raise an error if a plot cannot be drawn to `path`, so that a long run is not wasted."""
    if path is not None:
        if Path(path).suffix[1:].lower() not in FORMATS:
            raise InputError(unknown_name("picture format", Path(path).suffix, FORMATS))
        import_extra("matplotlib", "plot")


@contextmanager
def saved_figure(path: str, panels: float, rows: float = 1) -> Iterator[Any]:
    """Yield a figure that is `panels` plots wide and `rows` high, and save it after the block."""
    import matplotlib
    from matplotlib.figure import Figure

    style: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    with matplotlib.rc_context(style):  # Users' labels are plain text, never TeX.
        figure = Figure(figsize=(5.2 * panels, 4.4 * rows), dpi=110, layout="constrained")
        yield figure
        with replacing(path) as file:
            figure.savefig(file, format=Path(path).suffix[1:].lower())
