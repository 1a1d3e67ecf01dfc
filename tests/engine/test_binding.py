"""The engine's entry points, called past Python's own checks.

Each has two properties: valid arguments give the right result, and any arguments give either a
finite result or a Vevo2Error.
"""

import math
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file

import vevo2
from support import MINI, generator_of, seeded
from vevo2 import PromptParts, _engine
from vevo2.audio.units import FFT_SIZE, HOP
from vevo2.runtime.job import Job

CALLBACKS = Job().callbacks("ar")
INT32 = st.integers(-(2**31), 2**31 - 1)
FLOATS = st.floats(width=32)
SEEDS = st.integers(0, 2**32)
TOKENS, CODES, MELS = 1472, 1024, 128  # mini's sizes
few_examples, some_examples = settings(max_examples=5), settings(max_examples=25)


def mostly(usual, anything):
    return st.integers(0, 9).flatmap(lambda die: anything if die == 9 else usual)


def near(value):
    """Mostly the right size, so that examples get past the first check."""
    return mostly(st.just(value), st.integers(-2, 2 * value + 2) | INT32)


def valid_ids(count, most=40):
    return st.lists(st.integers(0, count - 1), min_size=1, max_size=most)


def ids_under(count):
    return mostly(valid_ids(count), st.lists(st.integers(0, count - 1) | INT32, max_size=40))


def gaussian(seed, count, width):
    return np.random.default_rng(seed).standard_normal((count, width), np.float32)


def rows(count, width):
    shapes = st.tuples(
        mostly(st.just(count), st.integers(0, 2 * count)),
        mostly(st.just(width), st.integers(0, 2 * width)),
    )
    return st.builds(np.full, shapes, mostly(st.floats(-3, 3), FLOATS), st.just(np.float32))


def finite_or_refused(call, *arguments):
    with suppress(vevo2.Vevo2Error):
        assert np.isfinite(call(*arguments, CALLBACKS)).all()


def collecting(name, tensors):
    """Callbacks that append the intermediate tensor of that name to `tensors`."""
    return _engine.Callbacks(lambda: None, name.__eq__, lambda _, rows: tensors.append(rows))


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


def generate(model, prompts, stages, least, most, whole=False):
    def request(prompt):
        sampling = _engine.SamplerOptions(0, least, [make(value) for make, value in stages])
        return _engine.GenerationRequest(prompt, sampling, most, whole, CALLBACKS)

    return model.ar.loop(Job()).run(list(map(request, prompts)), Job())


@few_examples
@given(
    st.lists(valid_ids(TOKENS, 8), min_size=1, max_size=10),
    st.integers(0, CODES - 1),
    st.integers(1, 4),
)
def test_generation_draws_the_code_that_a_bias_forces(mini, prompts, code, count):
    results = generate(mini, prompts, [(_engine.code_bias, {code: 1e4})], 0, count)
    assert [result.codes.tolist() for result in results] == [[code] * count] * len(prompts)


@some_examples
@given(
    st.lists(ids_under(TOKENS), max_size=10),
    st.lists(STAGES, max_size=5),
    mostly(st.integers(0, 9), INT32),
    mostly(st.integers(1, 9), st.integers(-9, 0) | st.integers(2048, 2**31 - 1)),
    st.booleans(),
)
def test_any_generation(mini, prompts, stages, least, most, whole):
    with suppress(vevo2.Vevo2Error):
        for result in generate(mini, prompts, stages, least, most, whole):
            assert result.finished
            assert len(result.codes) <= most
            assert ((result.codes >= 0) & (result.codes < CODES)).all()


@few_examples
@given(valid_ids(TOKENS))
def test_logits_depend_only_on_the_tokens_so_far(mini, ids):
    first, second = (generator_of(mini).logits([*ids, last], CALLBACKS) for last in (1, 2))
    assert first.shape == (len(ids) + 1, TOKENS)
    assert np.array_equal(first[:-1], second[:-1])
    assert not np.allclose(first[-1], second[-1])


@given(ids_under(TOKENS))
def test_any_logits(mini, ids):
    finite_or_refused(generator_of(mini).logits, ids)


def ar_sizes(model):
    names = "num_hidden_layers", "num_attention_heads", "num_key_value_heads", "head_dim"
    return [getattr(model.ar.config, name) for name in names]


def logits_with_sizes(model, sizes, ids, callbacks):
    generator = _engine.Generator(model.ar.load(Job()), sizes, model.ar.tokenizer.speech_ids)
    return generator.logits(ids, callbacks)


@few_examples
@given(valid_ids(TOKENS), st.integers(0, 2000))
def test_the_right_ar_sizes_give_the_models_logits_in_any_context_that_fits(mini, ids, spare):
    config, context = mini.ar.config, len(ids) + spare
    sizes = _engine.DecoderConfig(*ar_sizes(mini), config.rms_norm_eps, config.rope_theta, context)
    assert np.array_equal(logits_with_sizes(mini, sizes, ids, CALLBACKS), mini.ar.logits(ids))


@given(st.data(), mostly(st.just(1e-6), FLOATS), mostly(st.just(1e6), FLOATS), near(64))
def test_any_ar_sizes(mini, data, epsilon, rope_base, context):
    counts = [data.draw(near(size)) for size in ar_sizes(mini)]
    sizes = _engine.DecoderConfig(*counts, epsilon, rope_base, context)
    finite_or_refused(logits_with_sizes, mini, sizes, [1, 2, 3])


@few_examples
@given(st.data(), valid_ids(CODES, 10), SEEDS, st.floats(0, 1), st.sampled_from([0, 1.5]))
def test_a_flow_step_moves_the_noise_along_the_velocity(mini, data, codes, seed, size, guidance):
    flow, velocities, progress = mini._pipeline.flow, [], []
    prompt_rows = data.draw(st.integers(1, 4 * len(codes) - 1))
    prompt, noise = np.split(gaussian(seed, 4 * len(codes), MELS), [prompt_rows])
    sizes = _engine.FlowConfig(flow.config.layers, flow.config.heads, 2)
    steps = [_engine.FlowStep(0.5, size, 0, guidance)]
    arguments = flow.load(Job()), sizes, codes, prompt, noise, steps, progress.append
    mel = _engine.integrate_flow(*arguments, collecting("velocity", velocities))
    assert progress == [1]
    assert velocities[0].any()
    assert np.allclose(mel, noise + size * velocities[0], atol=1e-5)


@some_examples
@given(st.data(), ids_under(CODES))
def test_any_flow(mini, data, codes):
    flow, prompt_rows = mini._pipeline.flow, data.draw(st.integers(0, 4 * len(codes)))
    sizes = [data.draw(near(n)) for n in (flow.config.layers, flow.config.heads, 2)]
    prompt, noise = (data.draw(rows(n, MELS)) for n in (prompt_rows, 4 * len(codes) - prompt_rows))
    value = mostly(st.floats(0, 1), FLOATS)
    steps = data.draw(st.lists(st.builds(_engine.FlowStep, value, value, value, value), max_size=2))
    arguments = flow.load(Job()), _engine.FlowConfig(*sizes), codes, prompt, noise, steps, int
    finite_or_refused(_engine.integrate_flow, *arguments)


@few_examples
@given(SEEDS, st.integers(1, 40))
def test_the_vocoder_sees_only_nearby_frames(mini, seed, count):
    vocoder = mini._pipeline.vocoder
    reach = 3 * (vocoder.config.layers + 1)  # each convolution has 7 taps
    mel = gaussian(seed, count + reach + 1, MELS)
    whole, shorter = (
        _engine.predict_spectrum(vocoder.load(Job()), vocoder.config.layers, each, CALLBACKS)
        for each in (mel, mel[:-1])
    )
    assert whole.shape == (len(mel), FFT_SIZE + 2)
    assert np.array_equal(whole[:count], shorter[:count])
    assert not np.allclose(whole[-2], shorter[-1])


@some_examples
@given(near(6), st.integers(1, 40).flatmap(lambda count: rows(count, MELS)))
def test_any_vocoder_input(mini, layers, mel):
    finite_or_refused(_engine.predict_spectrum, mini._pipeline.vocoder.load(Job()), layers, mel)


@pytest.mark.parametrize("name", ["content_style", "prosody"])
@few_examples
@given(SEEDS, st.integers(1, 40))
def test_a_tokenizer_gives_the_codes_nearest_to_its_latents(mini, name, seed, count):
    stage, latents = getattr(mini._pipeline, name), []
    states = gaussian(seed, count, 384) if name == "content_style" else None
    arguments = stage.halvings, stage._stack.layers, gaussian(seed, count, 24), states
    codes = _engine.encode_codes(stage.load(Job()), *arguments, collecting("latents", latents))
    codebook = load_file(MINI / stage.weights_file)["quantizer.quantizers.0.codebook.weight"]
    codebook = codebook.astype(np.float64)
    scores = latents[0] @ (codebook.T / np.linalg.norm(codebook, axis=1))
    assert len(codes) == math.ceil(count / 2**stage.halvings)
    assert np.array_equal(codes, scores.argmax(axis=1))


@some_examples
@given(st.data(), st.integers(1, 40), st.sampled_from(["content_style", "prosody"]))
def test_any_tokenizer_input(mini, data, count, name):
    stage = getattr(mini._pipeline, name)
    sizes = data.draw(near(stage.halvings)), data.draw(near(stage._stack.layers))
    features = data.draw(rows(count, 24)), data.draw(st.none() | rows(count, 384))
    finite_or_refused(_engine.encode_codes, stage.load(Job()), *sizes, *features)


@settings(max_examples=2)
@given(SEEDS, st.integers(1, 1499))
def test_whisper_gives_the_first_states_of_its_whole_window(mini, seed, frames):
    whisper, mel = mini._pipeline.whisper, gaussian(seed, 3000, 80)
    first, whole = (
        _engine.encode_whisper(whisper.load(Job()), 1, whisper.config.heads, mel, count, CALLBACKS)
        for count in (frames, 1500)
    )
    assert whole.shape == (1500, 384)
    assert np.array_equal(first, whole[:frames])
    assert not np.allclose(whole[0], whole[-1])


@some_examples
@given(st.integers(-1, 1), near(6), rows(3000, 80), mostly(st.integers(1, 1500), INT32))
def test_any_whisper_input(mini, layers, heads, mel, frames):
    weights = mini._pipeline.whisper.load(Job())
    finite_or_refused(_engine.encode_whisper, weights, layers, heads, mel, frames)


@settings(max_examples=4)
@given(valid_ids(64, 12), SEEDS, st.integers(1, 3))
def test_the_public_calls_give_as_much_as_is_asked_for(mini, codes, seed, count):
    assert mini.ar.logits(codes).shape == (len(codes), TOKENS)
    samples = mini.render(codes, options=seeded(seed), steps=1).samples
    assert len(samples) == 4 * HOP * len(codes)
    assert samples.any()
    options = seeded(seed, min_new_tokens=count, max_new_tokens=count)
    drawn = mini.ar.generate_content_style(PromptParts("Hi.", "So.", codes, codes), options)
    assert len(drawn) == count


ANYTHING = st.integers(-(2**70), 2**70) | st.floats() | st.none() | st.text(max_size=2)


@some_examples
@given(st.lists(mostly(st.integers(0, 63), ANYTHING), max_size=12), st.data())
def test_any_public_call(mini, codes, data):
    names = "seed", "top_k", "top_p", "temperature", "repetition_penalty", "min_new_tokens"
    chosen = data.draw(st.dictionaries(st.sampled_from(names), mostly(st.just(1), ANYTHING)))
    for call in (
        lambda: mini.ar.logits(codes),
        lambda: mini.render(codes, steps=1).samples,
        lambda: mini.ar.generate_content_style(
            PromptParts("Hi.", "So.", codes, codes),
            vevo2.GenerationOptions(max_new_tokens=3, **chosen),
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
