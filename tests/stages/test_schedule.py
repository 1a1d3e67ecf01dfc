"""The flow model's steps, on data whose exact result is known."""

import numpy as np
import pytest

import gaussian
from support import VOICES
from vevo2.audio.reading import read_audio
from vevo2.options import QUALITIES
from vevo2.stages.schedule import schedule


@pytest.fixture(scope="module")
def stddevs():
    return gaussian.stddevs_of(read_audio(path).samples for path in sorted(VOICES.glob("*.wav")))


def test_the_default_is_closer_to_the_exact_result_than_upstream(stddevs):
    assert gaussian.distance(stddevs, "default") < gaussian.distance(stddevs, "upstream")


@pytest.mark.parametrize("quality", ["default", "fast"])
def test_fine_detail_is_kept(quality):
    assert 0.9 <= gaussian.detail_kept(quality) <= 1.1


@pytest.mark.parametrize(("quality", "order"), [("default", 2), ("fast", 2), ("upstream", 1)])
def test_order_of_convergence(stddevs, quality, order):
    coarse, fine = (gaussian.distance(stddevs, quality, n) for n in (200, 400))
    assert np.log2(coarse / fine) == pytest.approx(order, abs=0.2)


@pytest.mark.parametrize("quality", QUALITIES)
@pytest.mark.parametrize("count", [1, 2, 7, 1000])
def test_steps_counts_the_presets_own_and_they_cover_the_path(quality, count):
    steps = schedule(quality, count)
    assert len(steps) == count
    assert sum(step.size + step.carry for step in steps) == pytest.approx(1, abs=1e-5)
