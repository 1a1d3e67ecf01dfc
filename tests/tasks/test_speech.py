"""Whisper understands what mini says. benchmarks/quality.py and length.py are the long forms."""

import numpy as np
import pytest

from support import RATE, SENTENCES, VOICES, seeded, transcript_of

MOST_ERRORS = 0.25 + 3  # per cent: upstream's rate, and three points

pytestmark = [pytest.mark.judge, pytest.mark.whisper]


@pytest.mark.parametrize("quality", ["default", "fast"])
def test_sentences(real_mini, judge, quality):
    waves = [
        np.pad(audio.samples, (0, RATE // 2))
        for voice, texts in (("ljspeech", SENTENCES[:10]), ("john", SENTENCES[10:]))
        for audio in real_mini.synthesize(texts, voice, options=seeded(), quality=quality)
    ]
    # Joined, since Whisper takes as long over one sentence as over its whole window.
    assert judge.long_error_rate(" ".join(SENTENCES), np.concatenate(waves)) <= MOST_ERRORS


def test_a_long_text_and_its_conversion(real_mini, judge):
    text = " ".join(SENTENCES)
    spoken = real_mini.synthesize(text, options=seeded()).samples
    assert judge.long_error_rate(text, spoken) <= MOST_ERRORS
    converted = real_mini.convert((spoken, RATE), "john", options=seeded()).samples
    assert judge.long_error_rate(text, converted) <= 1.0 + 3  # upstream's conversions lose 1%


def test_an_edit_says_the_new_words(real_mini, judge):
    old = transcript_of("ljspeech_2")
    new = old.replace("shop", "bank")
    audio = real_mini.edit(VOICES / "ljspeech_2.wav", new, source_text=old, options=seeded())
    assert judge.error_rate([new], [audio.samples]) == 0
