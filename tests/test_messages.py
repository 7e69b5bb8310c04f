"""A message names keywords in Python, and flags on the command line."""

import ast
import pickle
import re
from pathlib import Path

import pytest

import fastnet
from fastnet.errors import InputError
from fastnet.messages import message, option, with_flags
from fastnet.options.declaration import OPTIONS

FILE_OPTIONS = ("encoding", "decimal", "header", "categorical", "sheet", "target")


@pytest.mark.parametrize(
    ("arguments", "keyword", "flag"),
    [
        (["batch_size"], "batch_size=", "--batch-size"),
        (["sides"], "sides=", "--side"),
        (["lr", 1e-05], "lr=1e-05", "--lr 1e-05"),
        (["header", True], "header=True", "--header"),
        (["header", False], "header=False", "--no-header"),
        (["decimal", ","], "decimal=','", "--decimal ,"),
        (["categorical", ["a b"]], "categorical=['a b']", "--categorical 'a b'"),
        (["hidden", (8, 4)], "hidden=(8, 4)", "--hidden 8,4"),
        (["hidden", ()], "hidden=()", "--hidden none"),
        (["scale", None], "scale=None", "--scale none"),
    ],
)
def test_an_option_has_both_spellings(arguments, keyword, flag):
    assert (option(*arguments), with_flags(option(*arguments))) == (keyword, flag)


def test_the_users_text_stays_and_a_wrapped_error_keeps_its_flags():
    column, path = "lr=3", "runs/seed=1/a.csv"
    inner = InputError(t"column {column!r} is odd; give {option('drop')}")
    outer = pickle.loads(pickle.dumps(InputError(t"{path}: {inner}")))
    assert str(outer) == "runs/seed=1/a.csv: column 'lr=3' is odd; give drop="
    assert with_flags(outer) == "runs/seed=1/a.csv: column 'lr=3' is odd; give --drop"
    assert with_flags(message(t"{0.12345:.2f}")) == "0.12"


def test_no_message_spells_out_a_keyword_or_loses_its_flag():
    """scikit-learn's estimators have no command line, so their messages are exempt."""
    keyword = re.compile(rf"(?<![\w`-])({'|'.join([*OPTIONS, *FILE_OPTIONS, 'exposure'])})=")
    faults = []
    for path in Path(fastnet.__file__).parent.rglob("*.py"):
        if path.parent.name == "sklearn" or path.name == "migrations.py":
            continue
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            is_text = isinstance(node, ast.Constant) and node not in docstrings
            is_flattened = isinstance(node, ast.JoinedStr) and "option(" in ast.unparse(node)
            if is_flattened or (is_text and keyword.search(str(node.value))):
                faults.append(f"{path.name}:{node.lineno}")
    assert faults == []
