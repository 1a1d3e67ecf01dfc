"""Chroma, pitch and cutting."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import RATE, relative_error, tone
from vevo2.audio import chroma, cutting, pitch
from vevo2.audio.clip import Clip
from vevo2.pipeline.conversion import plan_windows


@pytest.mark.librosa
@pytest.mark.parametrize("name", ["speech", "tone", "noise"])
def test_chroma_equals_librosa(speech, name):
    import librosa

    noise = np.random.default_rng(0).standard_normal(RATE + 77, np.float32)
    samples = {"speech": speech, "tone": np.pad(tone(223, 1), 9000), "noise": noise}[name]
    expected = librosa.feature.chroma_stft(
        y=samples, sr=RATE, n_fft=1920, hop_length=480, n_chroma=24
    )
    assert relative_error(chroma.chromagram(samples), expected.T[: len(samples) // 480]) < 1e-5


@given(st.floats(55, 1000))
def test_f0_of_a_tone(hertz):
    assert pitch.median_f0(tone(hertz, 0.4)) == pytest.approx(hertz, rel=0.005)


def test_hiss_and_hum_in_a_pause_do_not_move_the_f0():
    samples = np.concatenate([tone(200, 1), np.zeros(3 * RATE, "f4"), tone(1000, 0.1) / 4])
    assert pitch.median_f0(samples) == pytest.approx(200, rel=0.01)


def test_noise_has_no_f0():
    assert pitch.median_f0(np.random.default_rng(0).standard_normal(RATE, np.float32)) is None


@pytest.mark.parametrize(
    ("source", "voice", "shift"),
    [(100, 200, 12), (200, 100, -12), (100, 238, 3), (238, 100, -3), (None, 100, 0)],
)
def test_a_shift_past_an_octave_keeps_its_sign(source, voice, shift):
    assert pitch.semitones_between(source, voice) == shift


@pytest.mark.parametrize("semitones", [-12, -0.5, 7, 24])
def test_shifting(semitones):
    shifted = pitch.shifted(tone(220, 1), semitones)
    assert len(shifted) == RATE
    assert pitch.median_f0(shifted) == pytest.approx(220 * 2 ** (semitones / 12), rel=0.005)


@given(st.integers(5, 9000), st.integers(750, 1500), st.booleans())
def test_windows_cover_the_source_and_fit(frames, longest, steady):
    powers = np.ones(frames, "f4") if steady else np.random.default_rng(frames).random(frames, "f4")
    windows = plan_windows(powers, longest)
    assert [w.start for w in windows] == [0, *(w.end for w in windows[:-1])]
    assert windows[-1].end == frames
    for window in windows:
        assert window.first <= window.start < window.end <= window.last < window.first + longest
        assert window.first % 4 == window.start % 4 == 0


def test_cuts_find_the_pauses():
    powers = np.ones(2000, np.float32)
    powers[780:800] = powers[1500:1520] = powers[900:902] = 0
    _, first, second, _ = cutting.cuts_at_pauses(powers, 1000)
    assert 780 < first < 800
    assert 1500 < second < 1520


def test_the_best_stretch_is_where_the_voice_is(speech):
    quiet = np.random.default_rng(0).normal(0, 1e-4, 40 * RATE).astype(np.float32)
    quiet[RATE : RATE + 500] = np.resize([-9, 9], 500)  # a bang
    stretch = cutting.best_stretch(Clip(np.concatenate([quiet, *[speech] * 6, quiet]), ""), 750)
    assert 9 <= stretch.seconds <= 15
    assert np.abs(stretch.samples).max() < 1
    assert cutting.sounding_seconds(stretch) > 0.7 * stretch.seconds
