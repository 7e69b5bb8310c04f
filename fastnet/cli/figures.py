"""Write a plot's file. matplotlib is imported only when one is drawn."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fastnet.base.atomic import replacing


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
