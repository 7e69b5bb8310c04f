"""The reports and plots of `fastnet evaluate`."""

from pathlib import Path

import numpy as np
from PIL import Image

from tests.support.marks import needs


@needs("matplotlib")
def test_the_worst_missed_images_are_drawn(cli, mnist):
    np.savez("d.npz", x=mnist.x_train[:500].reshape(-1, 28, 28), y=mnist.y_train[:500])
    assert cli("train", "d.npz", "--epochs", 2, "--out", "m").status == 0
    assert cli("evaluate", "m", "d.npz", "--plot", "e.svg").status == 0
    assert Path("e.svg").read_text().count("<image") == 21


@needs("matplotlib")
def test_importance_from_the_command_line(cli, loans):
    arguments = "evaluate", "m", "loans.csv", "--importance"
    assert list(cli(*arguments, "--json").json["importance"]) == ["debt", "noise"]
    assert cli(*arguments, "--plot", "bars.svg").out.splitlines()[-2].split()[0] == "debt"
    assert "rise in loss" in Path("bars.svg").read_text("utf-8")


def test_pictures_are_refused_by_a_model_of_other_rows(cli, model_path):
    for label in ("ash", "elm"):
        Path("pictures", label).mkdir(parents=True)
        Image.new("L", (8, 8)).save(f"pictures/{label}/1.png")
    assert "not known to be one of images" in cli("evaluate", model_path, "pictures").mistake
