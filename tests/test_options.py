"""Options are declared once, and every way in shows them and names them in its own terms."""

import inspect
import pydoc

import pytest
from problems import assert_same_bits, needs

import fastnet
from fastnet.cli.translation import as_flags
from fastnet.kernels.activations import ACTIVATIONS
from fastnet.options.declaration import OPTIONS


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


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("random_state", "seed"),
        ("learning_rate", "lr"),
        ("epoch", "epochs"),
        ("verbose", "progress"),
        ("sample_weights", "sample_weight"),
    ],
)
def test_an_unknown_option_suggests_the_right_one(blobs, wrong, right):
    with pytest.raises(TypeError, match=f"did you mean '{right}'"):
        fastnet.train(*blobs, **{wrong: 1})


def test_the_commands_help_groups_its_flags_and_shows_their_choices(cli):
    text = cli("train", "--help").out
    assert "VALUE" not in text
    assert (
        "--schedule cosine|constant"
        in text.partition("Step options:")[2].partition("Run options:")[0]
    )
    assert "--encoding" in text.partition("Table options:")[2]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--random-state 1", "--seed"),
        ("--batch-size 0", "--batch-size must be at least 1"),
        (
            "--patience 2 --validation 0",
            "--patience needs validation rows; give a share such as --validation 0.1",
        ),
        ("--huber-delta 2", "--huber-delta has no effect with --loss cross_entropy"),
    ],
)
def test_the_command_line_names_flags(cli, flags, message):
    assert message in cli("train", "penguins", *flags.split()).mistake


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("try lr=1e-05 or scale='auto'.", "try --lr 1e-05 or --scale auto."),
        ("give header=True or header=False", "give --header or --no-header"),
        ("decimal=',' or decimal='.'", "--decimal , or --decimal ."),
        (
            "categorical=['a b'], hidden=(8, 4), scale=None",
            "--categorical 'a b', --hidden 8,4, --scale none",
        ),
        (
            "the model's column 'lr=3' in runs/seed=1/a.csv; drop=",
            "the model's column 'lr=3' in runs/seed=1/a.csv; --drop",
        ),
    ],
)
def test_keywords_become_flags_but_the_users_text_stays(message, shown):
    assert as_flags(message) == shown


def test_a_recipe_is_only_a_set_of_defaults(mnist):
    x, y = mnist.x_train[:300], mnist.y_train[:300]
    classic = fastnet.train(x, y, recipe="classic", epochs=1)
    assert_same_bits(classic, fastnet.train(x, y, **classic.config | {"recipe": None}))
    for change in ({"init": "glorot"}, {"centre_pixels": True}):
        assert fastnet.train(x, y, recipe="classic", epochs=1, **change).history != classic.history
