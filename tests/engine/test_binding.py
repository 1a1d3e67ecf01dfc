"""Whatever reaches the engine, past Python's own checks, gives a result or a Vevo2Error."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vevo2
from support import generator_of, seeded
from vevo2 import PromptParts, _engine
from vevo2.runtime.job import Job

CALLER = Job().callbacks("ar")
INT32 = st.integers(-(2**31), 2**31 - 1)
FLOATS = st.floats(width=32)


def mostly(usual, anything):
    return st.integers(0, 9).flatmap(lambda die: anything if die == 9 else usual)


def near(value):
    """Mostly the right size, so that examples get past the first check."""
    return mostly(st.just(value), st.integers(-2, 2 * value + 2) | INT32)


def ids_under(count):
    valid = st.integers(0, count - 1)
    return mostly(st.lists(valid, min_size=1, max_size=40), st.lists(valid | INT32, max_size=40))


def rows(count, width):
    shapes = st.tuples(
        mostly(st.just(count), st.integers(0, 2 * count)),
        mostly(st.just(width), st.integers(0, 2 * width)),
    )
    return st.builds(np.full, shapes, mostly(st.floats(-3, 3), FLOATS), st.just(np.float32))


def finite_or_refused(call, *arguments):
    with suppress(vevo2.Vevo2Error):
        assert np.isfinite(call(*arguments, CALLER)).all()


STAGES = st.one_of(
    st.tuples(st.just(_engine.top_k), mostly(st.integers(0, 2000), INT32)),
    st.tuples(
        st.sampled_from(
            [_engine.top_p, _engine.min_p, _engine.temperature, _engine.repetition_penalty]
        ),
        mostly(st.floats(0, 1), FLOATS),
    ),
    st.tuples(
        st.just(_engine.code_bias), st.dictionaries(mostly(st.integers(0, 1025), INT32), FLOATS)
    ),
)


@given(
    st.lists(ids_under(1472), max_size=10),
    st.lists(STAGES, max_size=5),
    mostly(st.integers(0, 9), INT32),
    mostly(st.integers(1, 9), st.integers(-9, 0) | st.integers(2048, 2**31 - 1)),
    st.booleans(),
)
def test_generation(mini, prompts, stages, least, most, whole):
    def request(prompt):
        sampling = _engine.SamplerOptions(0, least, [make(value) for make, value in stages])
        return _engine.GenerationRequest(prompt, sampling, most, whole, CALLER)

    with suppress(vevo2.Vevo2Error):
        for result in mini.ar.loop(Job()).run(list(map(request, prompts)), Job()):
            assert result.finished
            assert len(result.codes) <= most
            assert ((result.codes >= 0) & (result.codes < 1024)).all()


@given(ids_under(1472))
def test_logits(mini, ids):
    finite_or_refused(generator_of(mini).logits, ids)


@given(
    near(4),
    near(4),
    near(2),
    near(64),
    mostly(st.just(1e-6), FLOATS),
    mostly(st.just(1e6), FLOATS),
    near(64),
)
def test_the_ars_sizes(mini, layers, heads, kv_heads, head_size, epsilon, rope_base, context):
    def logits(caller):
        sizes = _engine.Qwen2Config(layers, heads, kv_heads, head_size, epsilon, rope_base, context)
        generator = _engine.Generator(mini.ar.load(Job()), sizes, mini.ar.tokenizer.speech_ids)
        return generator.logits([1, 2, 3], caller)

    finite_or_refused(logits)


@given(st.data(), ids_under(1024))
def test_flow(mini, data, codes):
    flow, prompt_rows = mini._pipeline.flow, data.draw(st.integers(0, 4 * len(codes)))
    sizes = [data.draw(near(n)) for n in (flow.config.layers, flow.config.heads, 2)]
    prompt, noise = (data.draw(rows(n, 128)) for n in (prompt_rows, 4 * len(codes) - prompt_rows))
    value = mostly(st.floats(0, 1), FLOATS)
    steps = data.draw(st.lists(st.builds(_engine.FlowStep, value, value, value, value), max_size=2))
    arguments = flow.load(Job()), _engine.FlowConfig(*sizes), codes, prompt, noise, steps, int
    finite_or_refused(_engine.integrate_flow, *arguments)


@given(near(6), st.integers(1, 40).flatmap(lambda count: rows(count, 128)))
def test_vocoder(mini, layers, mel):
    finite_or_refused(_engine.predict_spectrum, mini._pipeline.vocoder.load(Job()), layers, mel)


@given(st.data(), st.integers(1, 40), st.sampled_from(["content_style", "prosody"]))
def test_tokenizers(mini, data, count, name):
    stage = getattr(mini._pipeline, name)
    sizes = data.draw(near(stage.halvings)), data.draw(near(stage._stack.layers))
    features = data.draw(rows(count, 24)), data.draw(st.none() | rows(count, 384))
    finite_or_refused(_engine.encode_codes, stage.load(Job()), *sizes, *features)


@given(st.integers(-1, 1), near(6), rows(3000, 80), mostly(st.integers(1, 1500), INT32))
def test_whisper(mini, layers, heads, mel, frames):
    weights = mini._pipeline.whisper.load(Job())
    finite_or_refused(_engine.encode_whisper, weights, layers, heads, mel, frames)


ANYTHING = st.integers(-(2**70), 2**70) | st.floats() | st.none() | st.text(max_size=2)


@given(st.lists(mostly(st.integers(0, 63), ANYTHING), max_size=12), st.data())
def test_the_public_calls(mini, codes, data):
    names = "seed", "top_k", "top_p", "temperature", "repetition_penalty", "min_new_tokens"
    settings = data.draw(st.dictionaries(st.sampled_from(names), mostly(st.just(1), ANYTHING)))
    for call in (
        lambda: mini.ar.logits(codes),
        lambda: mini.render(codes, steps=1).samples,
        lambda: mini.ar.generate_content_style(
            PromptParts("Hi.", "So.", codes, codes),
            vevo2.GenerationOptions(max_new_tokens=3, **settings),
        ),
    ):
        with suppress(vevo2.Vevo2Error):
            assert np.isfinite(call()).all()


@pytest.mark.parametrize(
    ("storage", "columns", "linear", "message"),
    [
        ("q5_0", 128, True, "unknown storage type 'q5_0'"),
        ("q8_h", 96, True, "whole blocks"),
        ("q8_h", 128, False, "only a linear layer"),
    ],
)
def test_a_tensor_that_the_kernels_would_misread(mini, storage, columns, linear, message):
    with pytest.raises(vevo2.EngineError, match=message):
        spec = _engine.WeightSpec("weight", storage, 32, columns, linear)
        _engine.Weights(mini.ar.device.handle, [spec], False)


def test_an_image_must_fit_its_weights(mini):
    specs, memory = [_engine.WeightSpec("weight", "f32", 32, 32, True)], np.zeros(8192, np.uint8)
    aligned = memory[-memory.ctypes.data % 64 :]
    for image, message in (aligned[:4095], "wrong size"), (aligned[1:4097], "not aligned"):
        with pytest.raises(vevo2.EngineError, match=message):
            _engine.Weights(mini.ar.device.handle, specs, False, image)
    weights = _engine.Weights(mini.ar.device.handle, specs, False, aligned[:4096])
    with pytest.raises(vevo2.EngineError, match="cannot be changed"):
        weights.upload("weight", aligned[:4096])


def test_a_prompt_past_the_context_is_refused_before_any_compute():
    model = vevo2.load("mini", context=64)
    for call in (
        lambda: model.ar.generate_content_style(PromptParts("word " * 64)),
        lambda: model.ar.generate_content_style(PromptParts("Hi."), seeded(max_new_tokens=64)),
        lambda: model.generate_content_style("Hi.", "john"),
        lambda: model.ar.logits([1] * 65),
    ):
        with pytest.raises(vevo2.InputError, match=r"\b64\b"):
            call()
    assert not model.ar.weights_uploaded
