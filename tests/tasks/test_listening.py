"""Transcripts, and the voices and sources that are heard in place of being typed."""

import logging
from types import SimpleNamespace

import numpy as np
import pytest

import vevo2
from support import RATE, SHARED, VOICES, quick, tone, transcript_of
from vevo2.audio.reading import read_audio
from vevo2.pipeline import reference, transcription
from vevo2.stages.whisper import Whisper
from vevo2.text.transcript import Transcript, Word, comparable

RECORDING, WORDS = VOICES / "john_2.wav", transcript_of("john_2")
NAMES = "john", "ljspeech_2", "john_2", "ljspeech"


def plain(text):
    return [comparable(word) for word in text.split()]


def spoken(text, probability=0.9):
    """At half a second a word."""
    return [Word(word, i / 2, (i + 1) / 2, probability) for i, word in enumerate(text.split())]


def recordings_with_pauses(names, pause):
    clips = (read_audio(VOICES / f"{name}.wav").samples for name in names)
    return np.concatenate([np.pad(clip, (int(pause * RATE), 0)) for clip in clips])


def test_the_best_run_is_of_whole_clear_sentences():
    words = spoken("cut off here. " + "One two three four five six. " * 4 + "And then")
    words[11] = Word("three", 5.5, 6, 0.05)
    assert reference.best_run(words, opens=False, closes=False) == (15, 27)
    assert reference.best_run(spoken("All of it is mumbled, you see.", 0.4), True, True) is None


def test_cues_are_sentences_and_a_long_one_is_cut_at_its_comma():
    long = "This one goes on for a good while, and then it goes on for rather longer than that."
    found = Transcript(tuple(spoken(f"Yes. {long}")), "en", 10).cues()
    assert [(cue[0].text, cue[-1].text) for cue in found] == [
        ("Yes.", "Yes."),
        ("This", "while,"),
        ("and", "that."),
    ]
    assert len(Transcript(tuple(spoken("Yes. I do think so.")), "en", 3).cues(shortest=1)) == 1


@pytest.mark.parametrize("stretch", ["1-2.5", " 0:01 – 0:02,5 ", "1s-00:00:02.50", (1, 2.5)])
def test_a_stretch_as_people_type_it(stretch):
    (excerpt,) = vevo2.Voice(RECORDING, stretch=stretch).excerpts
    assert np.array_equal(excerpt.clip.samples, read_audio(RECORDING).samples[RATE : 5 * RATE // 2])


@pytest.mark.parametrize("stretch", ["2", "2-1", "90-95", "0-31", (0, None), 5])
def test_a_bad_stretch_is_named(stretch):
    with pytest.raises(vevo2.InputError, match="stretch"):
        vevo2.Voice(RECORDING, stretch=stretch)


def test_a_whisper_with_no_decoder_gives_timbre_and_says_so(mini, caplog):
    with caplog.at_level(logging.WARNING, "vevo2"):
        found = mini.synthesize("Hello.", RECORDING, **quick())
    assert "gives its timbre alone" in caplog.text
    caplog.clear()
    for voice, controls in (vevo2.Voice(RECORDING, False), {}), (RECORDING, {"no_style": True}):
        assert np.array_equal(mini.synthesize("Hello.", voice, **controls, **quick()), found)
    assert caplog.text == ""


def test_a_saved_voice_keeps_whether_to_listen(tmp_path):
    for transcript, listens in (None, True), (False, False), (WORDS, False):
        vevo2.Voice(RECORDING, transcript).save(tmp_path / "a.voice")
        assert bool(vevo2.Voice(tmp_path / "a.voice").excerpts) == listens


def test_an_accent_is_not_translated(mini):
    """The first guess at the language gives unlikely words, and the second likely ones."""

    def hypothesis(language, confidence):
        facts = {"tokens": [1], "probabilities": [0.5], "no_speech": 0, "has_ended": True}
        return SimpleNamespace(
            search=SimpleNamespace(
                language=language, runner_up="en", confidence=confidence, **facts
            )
        )

    def chosen(second):
        special = SimpleNamespace(languages={"ar": 0, "en": 1})
        decoder = SimpleNamespace(special=special, decode=lambda *_: [hypothesis("en", second)])
        pipeline = SimpleNamespace(whisper_decoder=decoder)
        listener = transcription.Transcriber(pipeline, read_audio(RECORDING), None, None)
        return listener._in_best_language(None, hypothesis("ar", -1.5)).search.language

    assert (chosen(-0.3), chosen(-1.4)) == ("en", "ar")


@pytest.mark.whisper
class TestWithTheRealWhisper:
    def test_a_long_recording_with_long_pauses(self, real_mini):
        samples = recordings_with_pauses(NAMES * 3, 3)
        heard = real_mini.transcribe((samples, RATE))
        assert (heard.language, heard.seconds) == ("en", len(samples) / RATE)
        assert plain(heard.text) == plain(" ".join(map(transcript_of, NAMES * 3)))
        for word in heard.words:  # none lies in a pause
            assert samples[int(word.start * RATE) : int((word.end + 0.2) * RATE)].any()
            assert word.end - word.start < 2

    def test_silence_noise_and_music_have_no_words(self, real_mini):
        noise = np.random.default_rng(0).normal(0, 0.05, 6 * RATE)
        fading = np.exp(-np.linspace(0, 3, RATE // 2))
        tune = np.concatenate([tone(220 * 2 ** (n / 12), 0.5) * fading for n in [0, 4, 7, 12] * 4])
        for samples in np.zeros(RATE), noise, tune:
            assert real_mini.transcribe((samples, RATE)).words == ()

    @pytest.mark.shared
    def test_chinese_has_a_word_for_each_character_or_so(self, real_mini):
        heard = real_mini.transcribe(SHARED / "recordings/singing.wav")
        assert (heard.language, "容易" in heard.text, "\ufffd" in heard.text) == ("zh", True, False)
        assert len(heard.words) > 10

    def test_a_voice_is_heard_in_one_pass_and_speaks_as_if_typed(
        self, real_mini, monkeypatch, tmp_path
    ):
        passes, encode = [], Whisper.encode
        monkeypatch.setattr(Whisper, "encode", lambda *a, **k: passes.append(1) or encode(*a, **k))
        real_mini._pipeline._cached_codes.clear()
        voice = vevo2.Voice(RECORDING)
        found = real_mini.synthesize("Hello.", voice, **quick())
        assert ([heard.text for heard in found.report.heard], len(passes)) == ([WORDS], 1)
        voice.save(tmp_path / "a.voice")
        assert vevo2.Voice(tmp_path / "a.voice").transcript == WORDS
        real_mini._pipeline._cached_codes.clear()
        typed = vevo2.Voice(RECORDING, WORDS)
        assert np.array_equal(real_mini.synthesize("Hello.", typed, **quick()), found)

    def test_whole_sentences_are_chosen_from_a_long_reference(self, real_mini):
        samples = recordings_with_pauses(NAMES * 2, 0.4)
        voice = vevo2.Voice((samples, RATE))
        real_mini.encode_voice(voice)
        heard = voice.settled.heard
        assert 5 <= heard.end - heard.start <= 12
        own = real_mini.transcribe((samples[int(heard.start * RATE) : int(heard.end * RATE)], RATE))
        assert plain(own.text) == plain(heard.text)
        sentences = [transcript_of(name) for name in NAMES * 2]
        runs = (" ".join(sentences[i : i + n]) for i in range(8) for n in (1, 2, 3))
        assert plain(heard.text) in map(plain, runs)

    def test_a_source_needs_no_text(self, real_mini):
        for task, voice in (real_mini.restyle, "ljspeech"), (real_mini.convert, "john"):
            extra = {"restyle": True} if task == real_mini.convert else {}
            found = task(RECORDING, voice, **extra, **quick())
            assert np.array_equal(found, task(RECORDING, voice, text=WORDS, **quick()))
            assert found.report.heard[0].text == WORDS

    def test_a_source_past_30_s_is_restyled_line_by_line(self, real_mini):
        samples = recordings_with_pauses(["john_2", "ljspeech_2"], 13)
        found = real_mini.restyle((samples, RATE), "john", **quick())
        assert found.report.parts == 2
        assert found.seconds == pytest.approx(len(samples) / RATE, abs=2)
