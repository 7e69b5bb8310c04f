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
    """Find out before a long run that its picture could not be drawn."""
    if path is not None:
        if Path(path).suffix[1:].lower() not in FORMATS:
            raise InputError(unknown_name("picture format", Path(path).suffix, FORMATS))
        import_extra("matplotlib", "plot")


@contextmanager
def saved_figure(path: str, panels: float, rows: float = 1) -> Iterator[Any]:
    import matplotlib
    from matplotlib.figure import Figure

    style: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    with matplotlib.rc_context(style):  # users' labels are text, never TeX
        figure = Figure(figsize=(5.2 * panels, 4.4 * rows), dpi=110, layout="constrained")
        yield figure
        with replacing(path) as file:
            figure.savefig(file, format=Path(path).suffix[1:].lower())
