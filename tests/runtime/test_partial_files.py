"""What a writer leaves behind when it is stopped."""

import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

import pytest

from serving import wait_until
from support import SENTENCES
from vevo2.common.files import writing_to


@contextmanager
def speaking_for_long(folder, on_hang_up):
    command = [sys.executable, "-m", "vevo2", "synthesize", " ".join(SENTENCES * 30)]
    command += ["--model", "mini", "--steps", "1000", "-o", "a.wav"]
    inherit = partial(signal.signal, signal.SIGHUP, on_hang_up)
    with subprocess.Popen(command, cwd=folder, preexec_fn=inherit) as process:
        try:
            wait_until(lambda: list(folder.glob(".*.partial")))
            yield process
        finally:
            process.kill()


def write(path):
    with writing_to(path) as file:
        file.write(b"new")


def test_a_closed_terminal_leaves_nothing(tmp_path):
    with speaking_for_long(tmp_path, signal.SIG_DFL) as process:
        process.send_signal(signal.SIGHUP)
        assert process.wait(60) == 128 + signal.SIGHUP
    assert not list(tmp_path.iterdir())


def test_a_live_writers_file_stays_and_a_killed_ones_goes(tmp_path):
    with speaking_for_long(tmp_path, signal.SIG_IGN) as process:  # as under nohup
        process.send_signal(signal.SIGHUP)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        theirs = set(tmp_path.iterdir())
        write(tmp_path / "a.wav")
        assert set(tmp_path.iterdir()) == theirs | {tmp_path / "a.wav"}
    assert set(tmp_path.iterdir()) > theirs
    write(tmp_path / "a.wav")
    assert [path.name for path in tmp_path.iterdir()] == ["a.wav"]


def test_a_writer_in_the_same_process_and_other_programs_files_stay(tmp_path):
    others = {".b.wav.0123abcd.partial", ".a[1].wav.original.partial", ".a[1].wav.0123abcd.bak"}
    for name in *others, ".a[1].wav.0123abcd.partial", ".a[1].wav.4567abcd.lock":
        (tmp_path / name).touch()
    with writing_to(tmp_path / "a[1].wav") as file:
        write(tmp_path / "a[1].wav")
        file.write(b"last")
    assert (tmp_path / "a[1].wav").read_bytes() == b"last"
    assert {path.name for path in tmp_path.iterdir()} == others | {"a[1].wav"}
