import shutil

import hypothesis
import pytest

import vevo2
from support import MINI, VOICES
from vevo2.audio.reading import read_audio

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_folders(tmp_path_factory):
    """Keeps the tests away from the user's cache, voices and settings."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VEVO2_CACHE", str(home / "cache"))
        patch.setenv("VEVO2_VOICES", str(home / "voices"))
        patch.setenv("VEVO2_DEVICE", "cpu")
        patch.delenv("VEVO2_MODEL", raising=False)
        yield
    shutil.rmtree(home)


@pytest.fixture(scope="session")
def mini():
    return vevo2.load("mini")


@pytest.fixture(scope="session")
def speech():
    return read_audio(VOICES / "ljspeech_2.wav").samples


@pytest.fixture
def checkpoint(tmp_path):
    """A copy of mini to damage."""
    return shutil.copytree(MINI, tmp_path / "checkpoint")
