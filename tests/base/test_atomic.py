"""Writing a file never harms the one that it replaces."""

import errno
import os
import signal
import subprocess
import sys
from unittest import mock

import pytest

import fastnet
from fastnet.base.atomic import replacing
from tests.support.marks import posix_only


def test_a_full_disk_leaves_the_earlier_file_whole(model_path, blobs):
    before, model = model_path.read_bytes(), fastnet.train(*blobs, epochs=1)
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with mock.patch("os.fsync", side_effect=full), pytest.raises(OSError, match="No space"):
        model.save(model_path)
    assert model_path.read_bytes() == before
    assert list(model_path.parent.iterdir()) == [model_path]


@posix_only
def test_a_kill_in_the_middle_of_a_save_leaves_the_earlier_file_whole(model_path):
    before = model_path.read_bytes()
    script = (
        "import fastnet, resource, signal, sys; model = fastnet.load(sys.argv[1]);"
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL);"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); model.save(sys.argv[1])"
    )
    assert (
        subprocess.run([sys.executable, "-c", script, model_path], check=False).returncode
        == -signal.SIGXFSZ
    )
    assert model_path.read_bytes() == before
    assert len(list(model_path.parent.iterdir())) == 2
    fastnet.load(model_path).save(model_path)
    assert list(model_path.parent.iterdir()) == [model_path]  # the killed save's draft is cleared


def test_a_draft_that_is_being_written_is_not_cleared(model_path):
    with replacing(model_path) as slow:
        fastnet.load(model_path).save(model_path)
        slow.write(b"the later one")
    assert model_path.read_bytes() == b"the later one"


@posix_only
def test_saving_keeps_a_files_permissions_and_links(model_path):
    model_path.chmod(0o600)
    link = model_path.with_name("link")
    link.symlink_to(model_path)
    fastnet.load(link).save(link)
    assert link.is_symlink()
    assert model_path.stat().st_mode & 0o777 == 0o600
