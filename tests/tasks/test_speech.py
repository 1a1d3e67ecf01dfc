"""Whisper understands what mini says. benchmarks/quality.py and length.py are the long forms."""

import pytest

from judge import Judge
from support import RATE, SENTENCES, VOICES, seeded, transcript_of

MOST_ERRORS = 0.25 + 3  # per cent: upstream's rate, and three points


@pytest.fixture(scope="module")
def judge():
    return Judge()


@pytest.mark.parametrize("quality", ["default", "fast"])
def test_sentences(mini, judge, quality):
    waves = [
        audio.samples
        for voice, texts in (("ljspeech", SENTENCES[:10]), ("john", SENTENCES[10:]))
        for audio in mini.synthesize(texts, voice, options=seeded(), quality=quality)
    ]
    assert judge.error_rate(SENTENCES, waves) <= MOST_ERRORS


def test_a_long_text_and_its_conversion(mini, judge):
    text = " ".join(SENTENCES)
    spoken = mini.synthesize(text, options=seeded()).samples
    assert judge.long_error_rate(text, spoken) <= MOST_ERRORS
    converted = mini.convert((spoken, RATE), "john", options=seeded()).samples
    assert judge.long_error_rate(text, converted) <= 1.0 + 3  # upstream's conversions lose 1%


def test_an_edit_says_the_new_words(mini, judge):
    old = transcript_of("ljspeech_2")
    new = old.replace("shop", "bank")
    audio = mini.edit(VOICES / "ljspeech_2.wav", new, source_text=old, options=seeded())
    assert judge.error_rate([new], [audio.samples]) == 0
