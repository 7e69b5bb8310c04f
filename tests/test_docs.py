"""The manual's examples run, and it keeps up with the code."""

import doctest
import inspect
import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest

import fastnet
from fastnet.losses.family import FAMILY
from fastnet.options.declaration import OPTIONS
from tests.support.marks import needs
from tests.support.paths import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SHORT_TRIAL = ["--epochs", "1", "--seeds", "1", "--hidden", "16"]  # a full `compare` takes minutes
OPTIONAL_MODULES = {"--plot": "matplotlib", "onnx": "onnx", "onnxruntime": "onnxruntime"}


def examples(page):
    """Return the language and the code of each shell or Python block on the page."""
    return re.findall(
        r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


def run_python(code):
    """Save and run the code. A first line such as `# mine.py` names its file."""
    named = re.match(r"# (\w+\.py)", code)
    script = Path(named[1] if named else "example.py")
    script.write_text(code, "utf-8")
    runpy.run_path(str(script))


def run_fastnet_commands(cli, code):
    """Run the `fastnet` commands in a shell block, and skip its other commands."""
    commands = re.split(r"\n| && ", code.replace("\\\n", " ").strip())
    for line in filter(None, commands):
        program, *arguments = shlex.split(line, comments=True)
        if program != "fastnet":
            continue
        if arguments[0] == "compare":
            arguments += SHORT_TRIAL
        outcome = cli(*arguments)
        assert outcome.status == 0, f"{line}\n{outcome.err}"


PAGES_WITH_EXAMPLES = [pytest.param(page, id=page.name) for page in PAGES if examples(page)]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES)
@pytest.mark.slow
def test_the_examples_run(cli, page):
    for word, module in OPTIONAL_MODULES.items():
        if word in str(examples(page)):
            pytest.importorskip(module)
    for language, code in examples(page):
        if language == "python":
            run_python(code)
        else:
            run_fastnet_commands(cli, code)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
            ]


@pytest.mark.parametrize(("page", "names"), [("options", OPTIONS), ("error-functions", FAMILY)])
def test_every_name_is_documented(page, names):
    text = (ROOT / "docs" / f"{page}.md").read_text("utf-8")
    assert [name for name in names if f"`{name}`" not in text] == []


PUBLIC = [getattr(fastnet, name) for name in fastnet.__all__]
METHODS = [each for name, each in vars(fastnet.Model).items() if name[0] != "_" and callable(each)]


@pytest.mark.parametrize(
    "function", [*filter(inspect.isfunction, PUBLIC), *METHODS], ids=lambda each: each.__name__
)
def test_a_public_docstring_has_every_parameter_and_an_example(function):
    text = inspect.getdoc(function)
    described = re.findall(r"\w+", " ".join(re.findall(r"(?m)^[*\w, ]+(?= :|$)", text)))
    assert set(inspect.signature(function).parameters) <= {"self", *described}
    assert ">>> " in text


@pytest.mark.filterwarnings("ignore::fastnet.errors.DataWarning")
@pytest.mark.parametrize(
    "names",
    [fastnet.__all__, pytest.param(["sklearn"], marks=needs("sklearn"))],
    ids=["main", "sklearn"],
)
def test_the_examples_in_docstrings_run(names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    owners = [getattr(fastnet, name) for name in names]
    if names == ["sklearn"]:
        owners = [getattr(fastnet.sklearn, name) for name in fastnet.sklearn.__all__]
    runner = doctest.DocTestRunner()
    for owner in owners:
        parts = [owner, *METHODS] if owner is fastnet.Model else [owner]
        text = "\n\n".join(map(inspect.getdoc, parts))
        variables = {"fastnet": fastnet, "np": np, owner.__name__: owner}
        runner.run(doctest.DocTestParser().get_doctest(text, variables, owner.__name__, None, 0))
    assert runner.failures == 0 < runner.tries
