"""Mend or refuse a delimited file whose records differ in their number of fields.

A record is mended only where it is clear which column each of its cells belongs to.
"""

from fastnet.errors import InputError
from fastnet.io.delimited import cells_of
from fastnet.io.records import Records
from fastnet.messages import list_some
from fastnet.tables.spelling import is_missing, is_number

SAMPLE_ROWS = 2000  # about how many whole rows show what each column holds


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


def _with_last_fields(records: Records, separator: str) -> Records | None:
    """Add empty fields to the end of each short record, unless it may lack one in its middle.

    Its last cell must suit the column that it stands in. And either the last column is empty in
    some whole rows too, or that cell would not suit it, as a number does not suit a column of text.
    """
    width, body = int(records.fields[0]), records[1:]
    whole = body[body.fields == width]
    if (body.fields > width).any() or not whole:
        return None
    sample = whole[:: len(whole) // SAMPLE_ROWS + 1].texts()
    columns = [
        set(each) for each in zip(*(cells_of(row, separator) for row in sample), strict=True)
    ]
    # For each column, this has True if it holds numbers, False if it holds text, or both.
    sorts = [{is_number(cell) for cell in each if not is_missing(cell)} for each in columns]
    for text in body[body.fields < width].texts():
        *others, last = cells_of(text, separator)
        own = sorts[len(others)]
        if not is_missing(last) and own and is_number(last) not in own:
            return None
        are_optional = all("" in column for column in columns[len(others) + 1 :])
        lacks_only_one = len(others) == width - 2
        has_other_sort = not is_missing(last) and is_number(last) not in sorts[-1]
        is_other_text = last in columns[len(others)] - columns[-1] and sorts[-1] == {False}
        if not (
            others and (are_optional or (lacks_only_one and (has_other_sort or is_other_text)))
        ):
            return None
    pairs = zip(records.texts(), (width - records.fields).tolist(), strict=True)
    return records.with_texts(
        [text[:-1] + separator * short + "\n" for text, short in pairs], width
    )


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
