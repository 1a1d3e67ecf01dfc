"""Python as people first type it."""

import base64
import re
from pathlib import Path

import numpy as np
import pytest

import vevo2
from support import RATE, VOICES, seeded, transcript_of
from vevo2.audio.reading import read_audio

RECORDING, WORDS = VOICES / "john_2.wav", transcript_of("john_2")


@pytest.fixture(scope="module")
def hello(mini):
    return mini.synthesize("Hello.", seed=1, temperature=0.9, steps=1)


def test_keywords_equal_options_and_win_over_them(mini, hello):
    for controls in (
        {"options": seeded(1, temperature=0.9)},
        {"options": seeded(2, temperature=0.9), "seed": 1},
    ):
        assert np.array_equal(mini.synthesize("Hello.", steps=1, **controls), hello)
    assert not np.array_equal(mini.synthesize("Hello.", seed=1, temperature=3, steps=1), hello)


def test_every_call_that_draws_codes_takes_keywords(mini):
    expected = mini.generate_content_style("Hello.", options=seeded(1, top_k=5)).tolist()
    parts, controls = vevo2.PromptParts("Hello."), {"seed": 1, "top_k": 5}
    assert mini.generate_content_style("Hello.", **controls).tolist() == expected
    assert list(mini.generate_content_style_stream("Hello.", **controls)) == expected
    assert mini.ar.generate_content_style(parts, **controls).tolist() == expected
    assert list(mini.ar.generate_content_style_stream(parts, **controls)) == expected


@pytest.mark.parametrize(
    ("call", "meant"),
    [
        (lambda model: model.synthesize("Hi.", temprature=1), "temperature"),
        (lambda model: model.synthesize_stream("Hi.", vioce="john"), "voice"),
        (lambda model: model.convert(RECORDING, pitch=2), "pitch_shift"),
        (lambda model: model.generate_content_style("Hi.", max_tokens=2), "max_new_tokens"),
        (lambda model: model.render([1], noize=None), "noise"),
        (lambda model: model.configure(thread=1), "threads"),
        (lambda model: model.ar.logits([1], watcher={}), "watch"),
    ],
)
def test_an_unknown_keyword_names_the_nearest(mini, call, meant):
    with pytest.raises(TypeError, match=f"the nearest is '{meant}'") as raised:
        call(mini)
    assert isinstance(raised.value, vevo2.InputError)


def test_audio_is_an_array_and_a_player(hello):
    assert np.asarray(hello) is hello.samples
    assert np.array(hello, np.float64).dtype == np.float64
    assert not np.shares_memory(np.array(hello), hello.samples)
    (content,) = re.findall(
        '<audio controls src="data:audio/wav;base64,(.*)">', hello._repr_html_()
    )
    assert read_audio(base64.b64decode(content)).samples == pytest.approx(hello.samples, abs=1e-4)


def test_the_rate_may_come_first(speech):
    assert np.array_equal(read_audio((RATE, speech)).samples, speech)
    assert np.array_equal(read_audio((np.int64(RATE), speech.tolist())).samples, speech)


def test_a_voice_by_its_name_or_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    john = vevo2.Voice("John")
    assert john.transcript and john.known_codes
    john.save("kept")
    for same in vevo2.Voice("kept"), vevo2.Voice(Path("kept")), vevo2.Voice.load("john"):
        assert (same.clip.digest, same.transcript) == (john.clip.digest, john.transcript)
    with pytest.raises(vevo2.AudioError, match="the voices are john, ljspeech"):
        vevo2.Voice("jon")


@pytest.mark.parametrize("task", ["sing", "convert"])
def test_a_separate_style_gives_the_codes_and_the_voice_the_timbre(mini, monkeypatch, task):
    run, generate, seen = mini.ar.run, mini._pipeline.flow.generate, {}

    def note_prompt(requests, job):
        seen["tokens"] = len(requests[0].prompt)
        return run(requests, job)

    def note_timbre(prompt, *rest):
        seen["timbre"] = prompt.mel.tobytes()
        return generate(prompt, *rest)

    def heard(voice, style=None):
        inputs = {"melody": RECORDING, "source": RECORDING, "text": WORDS}
        controls = {"seed": 0, "steps": 1, "max_new_tokens": 2, "pitch_shift": "off"}
        mini.run(task, inputs | {"voice": voice, "style": style}, controls).join()
        return seen["tokens"], seen["timbre"]

    monkeypatch.setattr(mini.ar, "run", note_prompt)
    monkeypatch.setattr(mini._pipeline.flow, "generate", note_timbre)
    john, linda = heard("john"), heard("ljspeech")
    assert john[0] != linda[0]
    assert heard("john", "ljspeech") == (linda[0], john[1])


def test_a_style_needs_words(mini):
    with pytest.raises(vevo2.InputError, match="only with its transcript"):
        mini.sing("La la.", RECORDING, style=RECORDING)
