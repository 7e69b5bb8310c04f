"""Each option appears in the help, with its type."""

import inspect
import pydoc

import pytest

import fastnet
from fastnet.kernels.activations import ACTIVATIONS
from fastnet.options.declaration import OPTIONS
from tests.support.marks import needs


@pytest.mark.parametrize("function", [fastnet.train, fastnet.compare])
def test_help_shows_every_option_with_its_type(function):
    parameters, text = (
        inspect.signature(function).parameters,
        pydoc.plain(pydoc.render_doc(function)),
    )
    for name in OPTIONS.keys() - ({"loss"} if function is fastnet.compare else set()):
        assert parameters[name].annotation is not inspect.Parameter.empty
        assert f"{name} : " in text
    assert "epochs : int | None" in text
    assert ", ".join(ACTIVATIONS) in " ".join(text.split())


@needs("sklearn")
def test_an_estimators_help_shows_every_parameter():
    for kind in (fastnet.sklearn.MLPClassifier, fastnet.sklearn.MLPRegressor):
        assert [name for name in kind().get_params() if f"\n{name} : " not in kind.__doc__] == []
        assert "max_iter : int\n    Passes over the data." in kind.__doc__
