"""A song keeps its key, and speech moves to the voice."""

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import vevo2
from support import RATE, SHARED, VOICES, quick, tone, transcript_of
from vevo2.audio import pitch, singing
from vevo2.audio.reading import read_audio

TUNE = [0, 2, 4, 0, 7, 5, 4, 2]


def song(hertz=260, note_seconds=0.4, vibrato=0.0, vibrato_hertz=5.5):
    """Notes in pairs, with a breath after each pair."""
    notes = np.repeat(TUNE, int(note_seconds * RATE))
    time = np.arange(len(notes)) / RATE
    semitones = notes + vibrato * np.sin(2 * np.pi * vibrato_hertz * time)
    phase = 2 * np.pi * np.cumsum(hertz * 2 ** (semitones / 12)) / RATE
    wave = 0.1 * sum(np.sin(k * phase) / k for k in range(1, 6))
    return np.pad(wave.reshape(4, -1), ((0, 0), (0, RATE // 8))).ravel().astype(np.float32)


def forms(samples):
    """As it is, in noise, and played lower and higher."""
    hiss = np.random.default_rng(0).standard_normal(len(samples), np.float32) * samples.std() / 6
    return samples, samples + hiss, *(soxr.resample(samples, RATE, RATE * r) for r in (0.9, 1.1))


def is_sung(samples):
    return singing.is_sung(pitch.f0_track(samples))


@settings(max_examples=15)
@given(st.floats(80, 600), st.floats(0.55, 0.9), st.floats(0, 1), st.floats(5, 7))
def test_held_notes_are_sung_with_any_vibrato(hertz, note_seconds, vibrato, vibrato_hertz):
    assert is_sung(song(hertz, note_seconds, vibrato, vibrato_hertz))


def test_quick_notes_are_sung():
    assert all(map(is_sung, forms(song(note_seconds=0.25))))


@pytest.mark.parametrize("name", ["john", "john_2", "ljspeech", "ljspeech_2"])
def test_speech_is_not_sung(name):
    assert not any(map(is_sung, forms(read_audio(VOICES / f"{name}.wav").samples)))


def test_one_held_vowel_does_not_make_a_sentence_a_song(speech):
    assert not is_sung(np.concatenate([tone(200, 0.4), speech]))


def test_a_beep_does_not_make_a_talk_a_song(speech):
    assert not is_sung(np.concatenate([song(note_seconds=1.5)[: 3 * RATE], *[speech] * 20]))


@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "sung"), [("speech", False), ("singing", True), ("humming", True)]
)
def test_real_recordings(name, sung):
    samples = read_audio(SHARED / "recordings" / f"{name}.wav").samples
    assert list(map(is_sung, forms(samples))) == [sung] * 4


@pytest.mark.parametrize("task", ["convert", "sing"])
def test_auto_keeps_a_songs_key_and_voice_does_not(mini, task):
    def perform(shift):
        controls, melody = quick(max_new_tokens=8) | {"pitch_shift": shift}, (song(190), RATE)
        if task == "sing":
            return mini.sing("The sun comes up again.", melody, "john", **controls)
        return mini.convert(melody, "john", **controls)

    auto, voice, off = map(perform, ("auto", "voice", "off"))
    assert np.array_equal(auto.samples, off.samples)
    assert [x.report.pitch_rule for x in (auto, voice, off)] == ["key", "voice", None]
    assert (auto.report.pitch_shift, voice.report.pitch_shift) == (0, pytest.approx(-10, abs=1))


def test_auto_moves_speech_to_the_voice(mini, speech):
    report = mini.convert((speech, RATE), "john", **quick()).report
    assert (report.pitch_shift, report.pitch_rule) == (-9, "voice")


@pytest.mark.parametrize("shift", ["auto", "voice"])
def test_restyle_moves_a_sung_style_and_never_its_own_melody(mini, speech, shift):
    style, words = vevo2.Voice((song(), RATE), "La la la la la la."), transcript_of("ljspeech_2")
    source, controls = (np.pad(speech, 2 * RATE), RATE), quick(max_new_tokens=2)
    report = mini.restyle(source, style, text=words, pitch_shift=shift, **controls).report
    assert report.pitch_shift == 0
    assert report.style_pitch_shift < -4
