"""The command line's help and messages name flags, not Python's keywords."""

from pathlib import Path

import pytest

from tests.support.scripts import start_script, wait_for_output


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


def test_help_loads_no_compiler():
    script = "import sys, fastnet.cli.main as m; m.main(['train', '--help']); print(*sys.modules)"
    out, _ = wait_for_output(start_script(script))
    assert "--batch-size" in out
    assert not {"numba", "llvmlite", "pandas"} & set(out.split())


def test_names_that_look_like_keywords_are_not_turned_into_flags(cli):
    Path("t.csv").write_text("lr=0.1,y\n1,2\n3,4\n")
    assert "lr=0.1, y" in cli("train", "t.csv", "--target", "absent").mistake
    assert "seed=1/m.npz" in cli("evaluate", "seed=1/m.npz", "t.csv").mistake
