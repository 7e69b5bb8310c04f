"""A small, clean CSV file of houses, and other ways in which people save it."""

import re

import numpy as np


def clean_text():
    rng = np.random.default_rng(0)
    lines = ["size,town,rooms,built,kind"]
    for row in range(40):
        size = "" if row in (3, 17) else f"{rng.uniform(900, 3000):.2f}"
        town = "" if row == 5 else rng.choice(["Zürich", "Bad Ems", "Ayr"])
        built, kind = f"2020-{row % 12 + 1:02}-{row % 28 + 1:02}", ["None", "flat"][row % 2]
        lines.append(f"{size},{town},{row % 6},{built},{kind}")
    return "\n".join(lines) + "\n"


CLEAN = clean_text()


def each_cell(change, separator=","):
    """Return the clean file with `change` applied to every cell."""
    return "".join(
        separator.join(map(change, line.split(","))) + "\n" for line in CLEAN.splitlines()
    )


SAVED_FORMS = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and thousands": re.sub(
        r"\b(\d)(\d{3},)", r"\1.\2", CLEAN.replace(",", ";").replace(".", ",")
    ),
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "currency and thousands": re.sub(r"\b(\d)(\d{3}\.\d+)", r'"$\1,\2"', CLEAN),
    "a unit": re.sub(r"(\.\d+)", r"\1 m2", CLEAN),
    "a row of units": CLEAN.replace("\n", "\nm2,,count,day,\n", 1),
    "a row of units and dashes": CLEAN.replace("\n", "\nm2,-,-,-,-\n", 1),
    "two more header rows": CLEAN.replace(
        "\n", "\nSize?,Where?,Rooms?,When?,Sort?\nq1,q2,q3,q4,q5\n", 1
    ),
    "a row of groups above the header": "house,,inside,,sale\n" + CLEAN,
    "two files joined": CLEAN.replace("None\n", "None\nsize,town,rooms,built,kind\n", 1),
    "doubled tabs": CLEAN.replace(",", "\t").replace("\tflat", "\t\tflat", 1),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("flat\n", "flat\n\n,,,,\n  \n"),
    "title": "Houses sold\nSource: the registry, 2020\n\n" + CLEAN,
    "title with numbers": "2024,,,,\nExported:,2024-01-05,,,\n" + CLEAN,
    "padded title": "Houses sold,,,,\n,,,,\n" + CLEAN,
    "spaces": each_cell(lambda cell: f"  {cell} "),
    "quotes": each_cell(lambda cell: f'"{cell}"'),
    "spaces and quotes": each_cell(lambda cell: f'"{cell}"', ", "),
    "separator after every line": CLEAN.replace("\n", ",\n"),
    "separator after every record": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "a word in capitals": CLEAN[:500] + CLEAN[500:].replace("Ayr", "AYR"),
    "other Unicode": CLEAN[:500] + CLEAN[500:].replace("ü", "u\u0308").replace(" ", "\xa0"),
    "header in capitals": CLEAN.replace("kind", "KIND"),
    "day first": re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\3/\2/\1", CLEAN),
    "month first": re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\2/\3/\1", CLEAN),
    "currency codes": re.sub(r"(\d+\.\d+)", r"USD \1", CLEAN),
    "currency codes after decimal commas": re.sub(r"\.(\d+)", r",\1 EUR", CLEAN.replace(",", ";")),
    **{
        f"missing as {word}": each_cell(lambda cell, word=word: cell or word)
        for word in ("NA", "N/A", "n/a", "NaN", "null", "NULL", "?", "#N/A", "None", "-", " ")
    },
}
