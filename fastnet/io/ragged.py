"""Mend or refuse a delimited file whose records differ in their number of fields.

A record is mended only where it is clear which column each of its cells belongs to.
"""

from collections.abc import Sequence
from typing import NamedTuple

from fastnet.errors import InputError
from fastnet.io.delimited import cells_of
from fastnet.io.records import Records
from fastnet.messages import list_some
from fastnet.tables.spelling import is_missing, is_number

SAMPLE_ROWS = 2000  # about how many whole rows show what each column holds
HABIT_ROWS = 10  # This many short records come from the program that wrote them, not from damage.


def _end_with(records: Records, separator: str) -> bool:
    return all(text.rstrip("\n ").endswith(separator) for text in records.texts())


def _is_even(records: Records, separator: str) -> bool:
    """Allow an extra separator at the end of the first record alone, or of all the others."""
    surplus = records.fields[1:] - records.fields[0]
    extra_in_body = (surplus == 1).all() and _end_with(records[1:], separator)
    extra_in_first = (surplus == -1).all() and _end_with(records[:1], separator)
    return bool(not surplus.any() or extra_in_body or extra_in_first)


def _without_doubled_tabs(records: Records) -> Records | None:
    """Drop the empty fields of each record that has too many, if that leaves just enough."""
    texts, width = records.texts(), int(records.fields.min())
    if any("\t" in cell for text in texts if '"' in text for cell in cells_of(text, "\t")):
        return None
    split = [[cell for cell in text.rstrip("\n").split("\t") if cell.strip()] for text in texts]
    width = max(width, *map(len, split))
    for index, (cells, fields) in enumerate(zip(split, records.fields.tolist(), strict=True)):
        if fields != width and len(cells) != width:
            return None
        if fields != width:
            texts[index] = "\t".join(cells) + "\n"
    return records.with_texts(texts, width)


class Profile(NamedTuple):
    """What a column holds in the records that have all their fields."""

    cells: set[str]
    sorts: set[bool]  # It has True if some cells are numbers, and False if some are text.
    empty_share: float

    @classmethod
    def of(cls, cells: Sequence[str]) -> Profile:
        sorts = {is_number(cell) for cell in set(cells) if not is_missing(cell)}
        return cls(set(cells), sorts, cells.count("") / len(cells))

    def suits(self, cell: str) -> bool:
        return is_missing(cell) or not self.sorts or is_number(cell) in self.sorts


def _lacks_only_its_end(cells: list[str], columns: list[Profile], is_habit: bool) -> bool:
    """Tell whether a short record's cells surely stand in their own columns.

    Its first and last cells must suit theirs. And either the remaining columns are usually empty,
    or its last cell could not belong to the last column. `is_habit` says that many records are
    short, and then it is enough that those columns are sometimes empty.
    """
    own, *lacking = columns[len(cells) - 1 :]
    if len(cells) < 2 or not (own.suits(cells[-1]) and columns[0].suits(cells[0])):
        return False
    if all(column.empty_share > (0 if is_habit else 0.5) for column in lacking):
        return True
    last = columns[-1]
    is_own_word = cells[-1] in own.cells - last.cells and last.sorts == {False}
    return len(lacking) == 1 and (is_own_word or not last.suits(cells[-1]))


def _with_last_fields(records: Records, separator: str) -> Records | None:
    """Add empty fields to the end of each short record, unless one may lack a field elsewhere."""
    width, body = int(records.fields[0]), records[1:]
    whole, short = body[body.fields == width], body[body.fields < width]
    if (body.fields > width).any() or not whole:
        return None
    sample = [cells_of(text, separator) for text in whole[:: len(whole) // SAMPLE_ROWS + 1].texts()]
    columns = list(map(Profile.of, zip(*sample, strict=True)))
    is_habit = len(short) >= HABIT_ROWS
    for text in short.texts():
        if not _lacks_only_its_end(cells_of(text, separator), columns, is_habit):
            return None
    pairs = zip(records.texts(), (width - records.fields).tolist(), strict=True)
    padded = [text.removesuffix("\n") + separator * count + "\n" for text, count in pairs]
    return records.with_texts(padded, width)


def even_out(records: Records, separator: str, spelt: str) -> tuple[Records, list[str]]:
    """Return records that all have the same fields, with a note of any change. Or refuse them.

    `spelt` is the separator in the user's file, if that was replaced. It is then a space, and a
    short line may lack any of its cells.
    """
    if _is_even(records, separator):
        return records, []
    uneven = records[records.fields != records.fields[0]]
    lines = list_some(list(map(str, uneven.lines.tolist())), 5)
    if not spelt and separator == "\t" and (mended := _without_doubled_tabs(records)):
        return mended, [f"took repeated tabs for one, to even out line {lines}."]
    if not spelt and (mended := _with_last_fields(records, separator)):
        return mended, [f"took the fields that are lacking at the end of line {lines} as empty."]
    wanted, fields = records.fields[0], uneven.fields[0]
    cure = "fill in the separators, or delete the line"
    if fields > wanted:
        cure = f"remove the surplus, or put quotes round a cell that holds {spelt or separator!r}"
    others = f". The uneven lines are {lines}" if len(uneven) > 1 else ""
    raise InputError(
        f"line {uneven.lines[0]} has {fields} fields, but line {records.lines[0]} has {wanted}; "
        f"{cure}{others}"
    )
