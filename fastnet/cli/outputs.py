"""Make sure that writing a command's output will not fail, or destroy one of its inputs."""

from pathlib import Path

from fastnet.base.atomic import check_writable
from fastnet.errors import InputError, import_extra
from fastnet.inputs.picture_files import files_under, is_picture_file
from fastnet.io.datasets import BUNDLED_TARGETS, locate
from fastnet.io.idx import IDX_NAME, find_idx_files
from fastnet.messages import unknown_name

PLOT_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")


def _files_of(source: str) -> list[Path]:
    """List the files that a data source stands for: a bundled set, a folder, or a file."""
    if source in BUNDLED_TARGETS:
        return list(locate(source).iterdir())
    path = Path(source)
    if path.is_dir():
        return list(find_idx_files(path).values() or filter(is_picture_file, files_under(path)))
    is_idx = IDX_NAME.fullmatch(path.name) and path.exists()
    return list(find_idx_files(path).values()) if is_idx else [path]


def check_output(path: str | None, *others: str | None) -> None:
    """Refuse a path that cannot be written, or that would overwrite one of `others`.

    `others` are the command's inputs and its other outputs.
    """
    if path is None:
        return
    check_writable(path)
    output = Path(path)
    for other in filter(None, others):
        # If the output does not exist yet, only the name of another output can clash with it.
        for file in _files_of(other) if output.exists() else [Path(other)]:
            is_linked = file.exists() and output.exists() and file.samefile(output)
            if is_linked or file.resolve() == output.resolve():
                raise InputError(f"{path} is also an input or another output; choose another name")


def check_plot(path: str | None, *others: str | None) -> None:
    """Do as `check_output`, and refuse a plot that cannot be drawn, before a long run is wasted."""
    check_output(path, *others)
    if path is not None:
        if Path(path).suffix[1:].lower() not in PLOT_FORMATS:
            raise InputError(unknown_name("picture format", Path(path).suffix, PLOT_FORMATS))
        import_extra("matplotlib", "plot")
