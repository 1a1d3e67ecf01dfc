"""Whisper's decoder: seeded, against stock ggml; and real, against transformers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vevo2
import whispers
from support import DEVICES, RATE, SHARED, VOICES, relative_error, threads_for
from vevo2 import _engine
from vevo2.audio import alignment
from vevo2.audio.mel import WHISPER_RATE, to_whisper_rate
from vevo2.audio.reading import read_audio
from vevo2.checkpoint.sources import Folder
from vevo2.runtime.device import Device
from vevo2.runtime.job import Job
from vevo2.stages.whisper import POSITIONS
from vevo2.stages.whisper_decoder import WhisperDecoder
from vevo2.stages.whisper_search import Language, loop_length

STATES = np.random.default_rng(0).standard_normal((3, POSITIONS, whispers.MINI_WIDTH), np.float32)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return whispers.write_seeded_listener(tmp_path_factory.mktemp("listener"))


def decoder_on(folder, device="cpu", kernels=None, storage="f32"):
    return WhisperDecoder(Folder(folder), Device(device, threads_for(kernels), kernels), storage)


def decode(decoder, windows, **hooks):
    return decoder.decode(windows, Language(decoder.special, "en"), Job(**hooks))


@pytest.mark.parametrize("device", DEVICES)
def test_every_device_agrees_with_stock_ggml(folder, device):
    (expected,) = decode(decoder_on(folder, kernels="stock"), STATES[:1])
    (found,) = decode(decoder_on(folder, device), STATES[:1])
    assert found.search.tokens == expected.search.tokens
    assert len(set(found.search.tokens)) > 2
    assert found.attention.sum(axis=2) == pytest.approx(1, abs=1e-3)
    assert relative_error(found.attention, expected.attention) < (1e-4 if device == "cpu" else 0.01)


def test_windows_come_out_as_they_would_alone(folder):
    decoder = decoder_on(folder, storage="q8_h")
    together = decode(decoder, STATES)
    assert not np.array_equal(together[0].attention[:, 0], together[1].attention[:, 0])
    for states, expected in zip(STATES, together, strict=True):
        (found,) = decode(decoder, [states])
        assert found.search.probabilities == expected.search.probabilities
        assert np.array_equal(found.attention, expected.attention)


def test_the_engine_refuses_audio_that_does_not_fit(folder):
    decoder = decoder_on(folder)
    for states in STATES[0, :100], STATES[0, :, :64], None:
        with pytest.raises(vevo2.EngineError, match=r"audio does not fit|wrong width"):
            decode(decoder, [states])
    with pytest.raises(vevo2.EngineError, match="alignment heads"):
        _engine.whisper_alignment(
            decoder.load(Job()), 2, STATES[0], STATES[1], Job().callbacks("ar")
        )


def test_an_exported_file_listens_as_its_source_does(folder, tmp_path):
    def logits_of(model):
        seen = []
        model.transcribe(
            VOICES / "john_2.wav", watch={"transcribe.logits": lambda _, x: seen.append(x)}
        )
        return np.concatenate(seen)

    source = vevo2.load("mini", whisper=folder, threads=1)
    source.export(tmp_path / "a.gguf")
    assert np.array_equal(logits_of(vevo2.load(tmp_path / "a.gguf", threads=1)), logits_of(source))


def test_an_unknown_language_lists_the_known(folder):
    special = decoder_on(folder).special
    assert Language(special, " EN-us").named == "en"
    with pytest.raises(vevo2.InputError, match="Whisper knows en, zh"):
        Language(special, "klingon")


@given(st.lists(st.integers(0, 999), min_size=1, max_size=12, unique=True))
def test_a_loop_is_seen_and_a_refrain_is_not(cycle):
    assert not loop_length([1000, *cycle * 3])
    assert loop_length([1000, *cycle * 24])


@given(st.lists(st.integers(8, 30), min_size=3, max_size=12))
def test_warping_finds_where_each_row_looked(lengths):
    rows = np.repeat(np.eye(len(lengths), dtype=np.float32), lengths, axis=1)
    assert alignment.token_boundaries(rows[None]) == [0, *np.cumsum(lengths)[:-1]]


def as_transformers_hears(name, samples):
    """Its tokens, and the time at which each ends."""
    import torch
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    with whispers.using_hub(*whispers.USERS_HUB):
        processor = WhisperProcessor.from_pretrained(name)
        model = WhisperForConditionalGeneration.from_pretrained(
            name, dtype=torch.float32, attn_implementation="eager"
        )
    inputs = processor(
        to_whisper_rate(samples),
        sampling_rate=WHISPER_RATE,
        return_tensors="pt",
        return_attention_mask=True,
    )
    result = model.generate(**inputs, language="en", return_token_timestamps=True)
    pairs = zip(
        result["sequences"][0].tolist(), result["token_timestamps"][0].tolist(), strict=True
    )
    return zip(*(pair for pair in pairs if pair[0] < model.config.eos_token_id), strict=True)


def assert_equal_to_transformers(model, name, samples):
    tokens, ends = as_transformers_hears(name, samples)
    pipeline = model._pipeline
    states = pipeline.whisper.encode(samples, Job(), whole_window=True)
    (found,) = decode(pipeline.whisper_decoder, [states])
    assert found.search.tokens == list(tokens)
    frames = alignment.token_boundaries(found.attention[:, :, : 50 * len(samples) // RATE])
    assert np.array(frames[2:]) / 50 == pytest.approx(ends[1:], abs=0.04)  # their first is always 0
    return ends


@pytest.mark.judge
@pytest.mark.shared
def test_tokens_and_times_equal_those_of_transformers():
    model = vevo2.load("mini", storage="f32", whisper=whispers.real_whisper(whispers.MINI_WIDTH))
    samples = read_audio(SHARED / "recordings/speech.wav").samples
    ends = assert_equal_to_transformers(model, "openai/whisper-tiny", samples)
    for word in model.transcribe((samples, RATE), "en").words[1:]:
        assert np.abs(np.subtract(ends, word.end)).min() <= 0.04
