"""`vevo2 info --check --model M`."""

import json
import subprocess
import sys

import pytest

import vevo2
from support import SHARED
from vevo2.cli.app import run
from vevo2.pipeline import distances, model_check, self_check


@pytest.fixture(autouse=True)
def less_work(monkeypatch):
    """The devices' check has tests of its own."""
    monkeypatch.setattr(self_check, "check_devices", lambda threads: [])
    monkeypatch.setattr(model_check, "SOLVER_CODES", 3)


@pytest.fixture
def least_work(monkeypatch):
    monkeypatch.setattr(model_check, "TEXT", "Hello there.")
    monkeypatch.setattr(distances, "CONVERGED_STEPS", 4)


def check(model, whisper, *flags):
    arguments = "info", "--check", "--model", model, "--whisper", whisper, "--threads", 1, *flags
    return run(list(map(str, arguments)))


@pytest.mark.whisper
def test_mini_passes(real_mini, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("VEVO2_CACHE", str(tmp_path))
    assert check("mini", real_mini.describe()["whisper"], "--json") == 0
    found = json.loads(capsys.readouterr().out)["model_check"]
    assert list(found["trials"]) == ["speech", "conversion"]
    assert all(trial["word_errors"] <= 2 for trial in found["trials"].values())
    assert all(0 < found["from_f32"][stage] < far for stage, far in model_check.FAR.items())
    assert all(0 < found["from_converged"][name] < 0.1 for name in ("default", "upstream"))
    assert {path.name.split("-")[1] for path in tmp_path.glob("*.weights")} == {"f16", "q8_h"}


@pytest.mark.shared
@pytest.mark.standin
@pytest.mark.whisper
def test_noise_fails(real_mini, least_work, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(model_check, "MOST_SECONDS", 2)
    script = SHARED / "standin/standin.py"
    subprocess.run([sys.executable, "-B", script, "small", tmp_path], check=True)
    assert check(tmp_path, real_mini.describe()["whisper"]) == 1
    output = capsys.readouterr()
    assert output.out.endswith("check model        FAILED\n")
    for cause in "had not finished", "its speech does not say", "its conversion does not say":
        assert cause in output.err


@pytest.mark.slow
def test_with_no_whisper_the_words_are_not_checked(least_work, tmp_path, capsys):
    assert check("mini", tmp_path, "--storage", "flow=q4_0") == 0
    printed = capsys.readouterr().out
    assert "flow is far from f32" in printed
    assert printed.endswith("ok, but its words were not checked\n")


@pytest.mark.slow
def test_an_exported_file_has_no_f32(mini, least_work, tmp_path):
    mini.export(tmp_path / "mini.gguf")
    (empty := tmp_path / "whisper").mkdir()
    found = vevo2.load(tmp_path / "mini.gguf", threads=1, whisper=empty).check()
    assert (found.from_f32, found.failures) == ({}, [])
    assert "has no f32" in found.notes[1]
    assert list(found.from_converged) == ["default", "upstream"]
