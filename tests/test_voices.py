"""References, and saved voices."""

import json

import numpy as np
import pytest
from safetensors.numpy import save_file

import vevo2
from support import DATA, RATE, SENTENCES, VOICES, quick, transcript_of
from vevo2.checkpoint import layout


@pytest.fixture
def no_whisper(tmp_path_factory):
    """An empty folder in place of Whisper's: any use of it fails."""
    return tmp_path_factory.mktemp("no_whisper")


@pytest.mark.parametrize("name", ["ljspeech", "john"])
def test_a_bundled_voice_speaks_without_whisper(no_whisper, name):
    assert vevo2.load("mini", whisper=no_whisper).synthesize("Hello.", name, **quick()).seconds > 1
    assert vevo2.Voice.load(name).transcript == transcript_of(name)


def test_the_default_voice_holds_upstreams_codes():
    (codes,) = vevo2.Voice.load("ljspeech").known_codes.values()
    assert np.array_equal(codes, np.load(DATA / "mini.npz")["a_codes"])


def test_a_saved_voice_needs_whisper_only_for_another_checkpoint(
    mini, checkpoint, tmp_path, no_whisper
):
    voice, path = vevo2.Voice(VOICES / "john_2.wav", transcript_of("john_2")), tmp_path / "me"
    voice.save(path, mini)
    expected = mini.synthesize("Hello.", voice, **quick()).samples

    def speak(**loading):
        return vevo2.load(checkpoint, **loading).synthesize("Hello.", path, **quick()).samples

    assert np.array_equal(speak(whisper=no_whisper), expected)
    weights = checkpoint / layout.CONTENT_STYLE / "model.safetensors"
    weights.write_bytes(weights.read_bytes().replace(b'"pt"', b'"np"', 1))
    with pytest.raises(vevo2.CheckpointError, match="no_whisper"):
        speak(whisper=no_whisper)
    assert np.array_equal(speak(), expected)


def test_a_newer_or_damaged_file_is_named(speech, tmp_path):
    path = tmp_path / "me.voice"
    save_file({"samples": speech}, path, {"vevo2-voice": json.dumps({"version": 2})})
    with pytest.raises(vevo2.AudioError, match=f"{path} was saved by a newer"):
        vevo2.Voice.load(path)
    vevo2.Voice((speech, RATE)).save(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(vevo2.AudioError, match=f"{path} is not a whole saved voice"):
        vevo2.Voice.load(path)


def test_a_long_reference_gives_timbre_from_a_stretch_and_drops_its_transcript(speech, caplog):
    voice = vevo2.Voice((np.tile(speech, 20), RATE), f"{transcript_of('ljspeech_2')} " * 20)
    assert voice.transcript is None
    assert 9 <= voice.timbre.seconds <= 15
    assert "its transcript is not used" in caplog.text


def test_a_transcript_keeps_all_its_audio(mini, speech, tmp_path, no_whisper):
    voice = vevo2.Voice((np.tile(speech, 7), RATE), f"{transcript_of('ljspeech_2')} " * 7)
    assert len(voice.clip.samples) == 7 * len(speech)
    assert voice.timbre.seconds <= 15
    voice.save(tmp_path / "a.voice", mini)
    model = vevo2.load("mini", whisper=no_whisper)
    audio = model.synthesize("Hello.", tmp_path / "a.voice", **quick(max_new_tokens=5))
    assert audio.report.prompt_tokens > 12.5 * voice.clip.seconds


@pytest.mark.parametrize(
    ("repeats", "transcript", "message"),
    [
        (1, " ".join(SENTENCES[:5]), "far too long"),
        (4, "Hello.", "far too short"),
        (1, "", "empty"),
    ],
)
def test_a_transcript_that_cannot_fit_is_refused(speech, repeats, transcript, message):
    with pytest.raises(vevo2.InputError, match=message):
        vevo2.Voice((np.tile(speech, repeats), RATE), transcript)
