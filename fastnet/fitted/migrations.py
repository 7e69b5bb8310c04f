"""Upgrade the record (the dict of values and arrays) from an older model file, a version at a time.

Each function in MIGRATIONS edits a record in place, so that the model still behaves as it did. The
keys are the stored names of fields, most of which `state.py` and the classes it holds explain. A
record's "bookmark" says where an unfinished run stopped.
"""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from fastnet.inputs.far_values import Tails
from fastnet.inputs.framing import border_of
from fastnet.targets.calibration import summarise_residuals

Record = dict[str, Any]


def _columns(record: Record) -> list[Record]:
    return list(record["table"]["columns"]) if record["table"] else []


def _count_batches(record: Record) -> None:
    """Upgrade version 1: send an unfinished run back to the start of its epoch.

    Version 1 counted its progress in blocks whose size depended on the CPU, so that count is lost.
    """
    if bookmark := record["bookmark"]:
        bookmark.update(batch=0, loss=0.0, rewound=bookmark.pop("block") > 0)


def _table_text(table: Record) -> str:
    """Spell a table's encoding as versions 1 and 2 did when they hashed a run's data."""

    def spell(fields: Record) -> str:
        plain = {key: tuple(each) if type(each) is list else each for key, each in fields.items()}
        return f"Column({', '.join(f'{key}={each!r}' for key, each in plain.items())})"

    columns = ", ".join(map(spell, table["columns"])) + ("," if len(table["columns"]) == 1 else "")
    rest = f"pixels={table['pixels']!r}, decimal={table['decimal']!r}"
    return f"TableEncoding(columns=({columns}), {rest})"


def _keep_former_rules(record: Record) -> None:
    """Upgrade version 2, whose models go on clipping numbers and interpolating intervals."""
    table, width = record["table"], len(record["scaling"]["shift"])
    if record["bookmark"]:
        record["bookmark"].setdefault("rewound", False)
        record["bookmark"]["table_text"] = _table_text(table) if table else "None"
    for column in _columns(record):
        had_gaps = column["flagged"] or "" in column["categories"]
        column.update(gap_share=0.9 * had_gaps, novel_share=0.1, notation="", tails=None)
    if record["calibration"]:
        record["calibration"].update(lift=None, interpolated=True)
    side = math.isqrt(width)
    shape = [side, side] if side * side == width else [1, width]
    record["settings"].update(image_shape=record["scaling"]["pixels"] and shape, drop=[], keep=[])
    record["scaling"].update(tails=[], knee=0.0)
    record.update(row_counts=[0, 0], findings=[])


def _spell_out_constants(record: Record) -> None:
    """Upgrade version 3: save two options and three constants that were fixed in its code."""
    is_classic = record["settings"]["recipe"] == "classic"
    record["settings"].update(
        init="normal" if is_classic else "glorot", centre_pixels=not is_classic
    )
    record["scaling"]["knee_unit"] = 0.04
    columns = _columns(record)
    used = sum(column["kind"] in ("number", "date", "text") for column in columns)
    is_sparse = len(record["scaling"]["shift"]) > max(32, 4 * used)
    for column in columns:
        column.update(origin=column["fill"] * is_sparse, excess_tails=[-10.0, 10.0, 1.0])


def _allow_members(record: Record) -> None:
    """Upgrade version 4, which had one net, no bins or gates, and no cyclic inputs for dates."""

    def by_name(pair: list[object]) -> Record:
        return {"weights": pair[0], "biases": pair[1], "gates": []}

    settings = record["settings"]
    settings.update(recipe=settings["recipe"] or "plain", members=1, bins=0, gates=False)
    settings.update(sparsity=0.0, relax=False, calibrate=False)
    record.update(gates=[], moments=list(map(by_name, record["moments"])), steps=[record["steps"]])
    record.update(strength=1.0, cv_scores=None)
    record["scaling"]["bins"] = None
    for column in _columns(record):
        column.update(cycles=[], levels=None)
    if bookmark := record["bookmark"]:
        batch, loss, best = map(bookmark.pop, ("batch", "loss", "best"))
        bookmark["places"] = [(batch, loss, best and by_name(best))]


def _guess_framing(record: Record) -> Record | None:
    """Guess how a version 5 model's images were laid out, or return None if that is unknown.

    Version 5 kept only the images' mean and range. If the mean image has a plain border, they are
    taken to be sized and centred as MNIST's are.
    """
    shape, scaling = record["settings"]["image_shape"], record["scaling"]
    if not shape or len(scaling["shift"]) != math.prod(shape):
        return None
    mean, span = scaling["shift"].reshape(1, *shape), 1 / float(scaling["scale"][0] or 1)
    paper = float(np.median(border_of(mean)))
    if record["settings"]["scale"] is None or np.ptp(border_of(mean)) > 0.05 * span:
        return None
    ink = paper + math.copysign(span, mean.mean() - paper)
    framed = {"is_inked": True, "box": 20 / 28, "by_mass": True, "pen": 0.13}
    return {"layout": (*shape, 1, False), "paper": paper, "ink": ink, **framed}


def _mix_members(record: Record) -> None:
    """Upgrade version 5, whose ensembles go on averaging their nets' output pre-activations.

    Later versions mix the nets' distributions instead. Version 5 also stored its calibration's
    residuals without dividing by the dispersion (a factor on the spread), so they are rescaled.
    """
    settings, targets = record["settings"], record["targets"]
    settings.update(components=4, tweedie_power=1.5, distort=0.0)
    record.update(custom_form=(1, 0), framing=_guess_framing(record))
    if "scale" in targets:
        targets.update(resolution=targets["scale"] * 0, exposure=0.0, side_names=())
    if not (old := record["calibration"]):
        return
    size = old["dispersion"] ** (-0.5 if settings["loss"] == "gamma" else 1)
    positions = old.pop("residuals") / size
    old.update(positions=positions, dispersion=size, trust=0.0, pools=True)
    old.update(smearing=summarise_residuals(np.vstack(list(positions))))
    old.update(group_starts=old["group_starts"] * size, widest=old["widest"] * size)
    if old["lift"] is not None and settings["output"] != "exp" and targets["power"] is None:
        old["lift"] = old["lift"] / size


def _list_spellings(record: Record) -> None:
    """Upgrade version 6, which kept one spelling of each category, and knew only float32."""
    record["settings"]["precision"] = "float32"
    for column in _columns(record):
        column["spellings"] = []


def _keep_emnist_transposed(record: Record) -> None:
    """Upgrade version 7, whose models expect EMNIST's images as they are stored: transposed."""
    record["upright_emnist"] = False


def _column_of_its_kind(old: Record) -> Record:
    """Convert a version 8 column, which had every field, to the record of its own kind."""
    if old["kind"] in ("identifier", "empty", "dropped"):
        return {"kind": "left out", "name": old["name"], "reason": old["kind"]}
    new = old | {"missing_share": old["gap_share"]}  # Fields that a kind lacks are ignored.
    if old["kind"] == "text":
        levels = old["levels"] and dict(zip(("of_category", "means"), old["levels"], strict=True))
        return new | {"kind": "category", "levels": levels, "unseen_share": old["novel_share"]}
    new["format"] = [old["kind"] == "date", old["notation"], old["day_first"]]
    unbounded = [-sys.float_info.max, sys.float_info.max]
    return new if old["clipped"] == old["sane"] == unbounded else new | {"kind": "clipped"}


def _give_columns_kinds(record: Record) -> None:
    """Upgrade version 8: gather the encoding of a table or an array under "encoding".

    Version 8 had one form for every column of a table, and kept an array's in its scaling.
    """
    table, scaling = record.pop("table"), record["scaling"]
    if table:
        record["encoding"] = table | {"columns": list(map(_column_of_its_kind, table["columns"]))}
    else:
        compressed = [
            {"name": str(position), "tails": tails, "seen": tails[:2], "fill": sum(tails[:2]) / 2}
            | {"origin": Tails(*tails).compress(np.zeros(1)).item()}
            for position, tails in scaling["tails"]
        ]
        record["encoding"] = {"width": len(scaling["shift"]), "compressed": compressed}


def _take_rows_as_independent(record: Record) -> None:
    """Upgrade version 9, which held rows out at random, and never tested on later rows."""
    record["settings"].update(groups=False, time=False)
    record.update(horizon=None, copy_count=0, group_count=0, future_scores=None)


def _keep_dates_in_utc(record: Record) -> None:
    """Upgrade version 10, which took a date's weekday and hour in UTC, and had no free text."""
    record["settings"].update(categorical=[], text=[], monotone=[])
    for column in record["encoding"].get("columns", ()):
        if column["kind"] == "date":
            column["kind"] = "UTC date"


# Each changes a record in place. The first turns version 1 into version 2.
MIGRATIONS: list[Callable[[Record], None]] = [
    _count_batches,
    _keep_former_rules,
    _spell_out_constants,
    _allow_members,
    _mix_members,
    _list_spellings,
    _keep_emnist_transposed,
    _give_columns_kinds,
    _take_rows_as_independent,
    _keep_dates_in_utc,
]
