"""The output of `fastnet compare`."""

from pathlib import Path

from tests.support.marks import needs


@needs("matplotlib")
def test_the_command_prints_a_table_or_json(cli):
    arguments = (
        "compare",
        "penguins",
        "--losses",
        "naive:softmax,cross_entropy:last",
        "--epochs",
        20,
    )
    results = cli(*arguments, "--json", "--plot", "c.png").json["results"]
    assert {"accuracy", "calibration_error", "polarisation"} <= set(results[0]["test"])
    assert Path("c.png").stat().st_size > 10_000
    assert f"{results[1]['test']['accuracy']:.2%}" in cli(*arguments).out
    assert "unknown variation" in cli("compare", "penguins", "--losses", "naive:soft").mistake
