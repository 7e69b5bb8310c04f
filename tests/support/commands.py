"""Shortcuts for tests that train from the command line."""

import fastnet


def train_from_file(cli, file, *flags):
    """Train briefly on a file, save the model as `m`, and return it."""
    done = cli("train", file, "--epochs", 2, "--out", "m", *flags)
    assert done.status == 0, done.err
    return fastnet.load("m")
