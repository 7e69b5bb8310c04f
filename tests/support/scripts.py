"""Run Python scripts in a new interpreter."""

import os
import subprocess
import sys

TRAIN_XOR = (
    "import fastnet; m = fastnet.train([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], epochs=5);"
    "print(m.history[-1]['loss'])"
)


def start_script(script, folder=None, **environment):
    """Start a script in `folder`, with these variables added to its environment."""
    return subprocess.Popen(
        [sys.executable, "-c", script],
        cwd=folder,
        env=os.environ | environment,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )


def wait_for_output(process):
    """Assert that the process succeeds, and return its standard output and standard error."""
    out, err = process.communicate()
    assert process.returncode == 0, err
    return out, err
