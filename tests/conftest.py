import os
import shutil
import signal

import hypothesis
import pytest

import vevo2
import whispers
from judge import Judge
from support import MINI, SOFTWARE_GPUS, VOICES
from vevo2 import _engine
from vevo2.audio.reading import read_audio

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],  # it measures the machine's load
)
hypothesis.settings.load_profile("seeded")

# The workers already fill the cores, so more threads in numpy or PyTorch would only spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")
if SOFTWARE_GPUS:
    # Otherwise ggml spins while it waits, on a core that the software driver needs for its work.
    os.environ.setdefault("GGML_VK_SERIALIZE_SUBMISSIONS", "1")


def pytest_xdist_auto_num_workers():
    # Where stock ggml is all there is, the threads of two workers would stall each other.
    return 0 if _engine.kernel_sets() == ["stock"] else 2


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session", autouse=True)
def own_folders(home):
    """Keeps the tests away from the user's cache, voices and settings."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VEVO2_CACHE", str(home / "cache"))
        patch.setenv("VEVO2_VOICES", str(home / "voices"))
        patch.setenv("VEVO2_DEVICE", "cpu")
        patch.delenv("VEVO2_MODEL", raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def seeded_whisper(home):
    """Its folder. The hub is off, and mini finds this Whisper in the hub's cache."""
    with whispers.using_hub(home / "hub", offline=True):
        yield whispers.write_seeded_whisper(home / "hub")


@pytest.fixture(scope="session", autouse=True)
def heeding_ctrl_c():
    """A shell starts a background job with SIGINT ignored, and its children inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def mini():
    """On one thread, which wastes nothing while the other worker has a core."""
    return vevo2.load("mini", threads=1)


@pytest.fixture(scope="session")
def real_mini():
    """With the Whisper that it was trained with, for tests that have the marker `whisper`."""
    return vevo2.load("mini", whisper=whispers.real_whisper(whispers.MINI_WIDTH))


@pytest.fixture(scope="session")
def judge():
    with whispers.using_hub(*whispers.USERS_HUB):
        return Judge()


@pytest.fixture(scope="session")
def speech():
    return read_audio(VOICES / "ljspeech_2.wav").samples


@pytest.fixture
def checkpoint(tmp_path):
    """A copy of mini to damage."""
    return shutil.copytree(MINI, tmp_path / "checkpoint")


@pytest.fixture
def linked_checkpoint(tmp_path):
    """Links to mini's files, which share its converted weights. Remove them, but never write."""
    return shutil.copytree(MINI, tmp_path / "linked", copy_function=os.symlink)
