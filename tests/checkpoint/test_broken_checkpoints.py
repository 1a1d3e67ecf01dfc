"""Each broken checkpoint gives an error that names the file and the cause, and nothing worse."""

import re
import sys

import pytest

from breakages import BREAKAGES, Workbench

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")


@pytest.fixture(scope="module")
def workbench(tmp_path_factory):
    with Workbench(tmp_path_factory.mktemp("broken")) as bench:
        yield bench


def test_the_unbroken_ones_work(workbench):
    for file in "model.gguf", "vocoder/config.json":
        assert workbench.use(file)[0] == "NoneType"


@pytest.mark.parametrize("name", BREAKAGES)
def test_a_broken_checkpoint(workbench, name):
    breakage = BREAKAGES[name]
    kind, message, _ = workbench.use_broken(breakage)
    assert kind == "CheckpointError", message
    assert str(workbench.folder / (breakage.named or breakage.file)) in message
    assert re.search(breakage.cause, message.replace(str(workbench.folder), ""))
    assert "\n" not in message
    assert not list(workbench.folder.rglob("ran"))
