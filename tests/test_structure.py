"""The package keeps the shape that docs/architecture.md gives it."""

import ast
import graphlib
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import fastnet
from fastnet.io.datasets import bundled_folder
from fastnet.options.declaration import OPTIONS
from fastnet.options.settings import Settings
from tests.support.paths import ROOT

PACKAGE = Path(fastnet.__file__).parent
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imports_of(module):
    """Return the package's modules that `module` imports, even inside a function."""
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            found |= {each.name for each in node.names}
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{each.name}" for each in node.names)
            found |= {name if name in MODULES else node.module for name in names}
    return found & MODULES.keys()


def test_there_is_no_import_cycle():
    order = graphlib.TopologicalSorter({module: imports_of(module) for module in MODULES})
    assert len(list(order.static_order())) == len(MODULES)


def test_imports_point_down_the_documented_layers():
    text = (
        (ROOT / "docs" / "architecture.md")
        .read_text("utf-8")
        .split("\n## Layers")[1]
        .split("\n## ")[0]
    )
    cells = re.findall(r"^\| (`.*?) \|", text, re.MULTILINE)
    levels = {name: at for at, cell in enumerate(cells) for name in re.findall(r"`(\w+)", cell)}
    upward = [
        (module, imported)
        for module in MODULES.keys() - {"fastnet", "fastnet.__main__"}
        for imported in imports_of(module) - {"fastnet"}
        if levels[imported.split(".")[1]] < levels[module.split(".")[1]]
    ]
    assert upward == []
    assert len(list(PACKAGE.glob("*.py"))) <= 6


def test_settings_has_a_field_for_each_option():
    assert Settings.__struct_fields__ == tuple(OPTIONS)


def test_no_test_file_imports_another():
    sources = [path.read_text("utf-8") for path in (ROOT / "tests").rglob("*.py")]
    assert re.findall(r"(?m)^\s*(?:from|import) [\w. ]*\btest_\w+", "\n".join(sources)) == []


ACTIVATION = """
@inline
def softsign(z):
    return z / (1.0 + abs(z))

@inline
def softsign_slope(z):
    return 1.0 / ((1.0 + abs(z)) * (1.0 + abs(z)))

ACTIVATIONS["softsign"] = Activation(softsign, softsign_slope, gain=1.0, slope_needs_z=True)
"""
OPTIMIZER = """
from fastnet.kernels.language import sqrt

@inline
def amsgrad(gradient, moments, coefficients):
    beta1, beta2, correction, epsilon = coefficients
    adam(gradient, moments, coefficients)
    square, peak = load(at(moments, 1, 0).data), load(at(moments, 2, 0).data)
    peak = where(square > peak, square, peak)
    store(at(moments, 2, 0).data, peak)
    return load(moments.data) / (sqrt(peak) * correction + epsilon)

OPTIMIZERS["amsgrad"] = Optimizer(
    ("betas", "epsilon"), adam_coefficients, amsgrad, lambda _: 3, adaptive=True
)
"""
LOSS = """
from fastnet.losses.formula import get, put, row_formula

@row_formula
def laplace(row):
    miss, log_spread = get(row.z, 0) - get(row.t, 0), get(row.z, 1)
    size = abs(miss) * exp(-log_spread)
    put(row.terms, 0, sign(miss) * exp(-log_spread))
    put(row.terms, 1, 1.0 - size)
    return size + log_spread

LAPLACE = ErrorFunction(
    "laplace",
    {"linear": laplace},
    value_link="linear",
    learns="median",
    outputs_per_target=lambda _: 2,
)
"""
TRIAL = """
import numpy as np, fastnet
from fastnet.cli.main import main
from tests.support import reference
from tests.support.problems import Problem

def amsgrad(net, key, gradient):
    mean, square, peak = net.moments.get(key, (0, 0, 0))
    mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
    net.moments[key] = mean, square, (peak := np.maximum(peak, square))
    return mean / (1 - 0.9**net.steps) / (np.sqrt(peak / (1 - 0.999**net.steps)) + 1e-8)

reference.ACTIVATIONS["softsign"] = lambda z: z / (1 + abs(z)), lambda z: (1 + abs(z)) ** -2
reference.row_losses = lambda _, __, z, t: abs(z[:, 0] - t[:, 0]) * np.exp(-z[:, 1]) + z[:, 1]
reference.Net.direction = amsgrad
new = {"activation": "softsign", "optimizer": "amsgrad", "loss": "laplace"}
Problem.make((5, 70, 1), 40, **new).check_against_reference(2, batch_size=8, lr=0.003)

flags = [word for name, value in new.items() for word in (f"--{name}", value)]
main(["train", "diamonds", *flags, "--epochs", "2", "--out", "m"])
model, data = fastnet.load("m"), fastnet.load_dataset("diamonds")
model.partial_fit(data.x_train, data.y_train)
lower, upper = model.predict_interval(data.x_test)
assert model.evaluate(data.x_test, data.y_test)["r2"] > 0.8
assert (lower < upper).all()
"""


@pytest.mark.slow
def test_an_activation_an_optimiser_and_a_loss_are_one_definition_each(tmp_path):
    copy_folder = partial(shutil.copytree, copy_function=shutil.copyfile)  # Wine lacks CopyFile2.
    copy = copy_folder(PACKAGE, tmp_path / "fastnet", ignore=lambda *_: ["__pycache__", "data"])
    copy_folder(bundled_folder("diamonds"), copy / "data" / "diamonds")
    copy_folder(ROOT / "tests" / "support", tmp_path / "tests" / "support")
    shutil.copy(ROOT / "tests" / "__init__.py", tmp_path / "tests")
    for file, definition in {"activations": ACTIVATION, "optimizers": OPTIMIZER}.items():
        with (copy / "kernels" / f"{file}.py").open("a", encoding="utf-8") as source:
            source.write(definition)
    family = copy / "losses" / "family.py"
    family.write_text(family.read_text("utf-8").replace("\nFAMILY =", f"{LOSS}\nFAMILY ="), "utf-8")
    done = subprocess.run(
        [sys.executable, "-c", TRIAL], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
