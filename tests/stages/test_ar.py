"""The AR runtime: seeds, batches, graphs and prompts."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vevo2
from support import SENTENCES, generator_of, seeded, slow, threads_for
from vevo2 import PromptParts, _engine
from vevo2.runtime.job import Job
from vevo2.runtime.storage import STORAGE_TYPES


def codes_of(model, text=SENTENCES[0], **options):
    return model.generate_content_style(text, "john", options=seeded(**options)).tolist()


def test_a_seed_gives_the_same_codes_cold_warm_and_later(tmp_path, monkeypatch):
    monkeypatch.setenv("VEVO2_CACHE", str(tmp_path))
    model = vevo2.load("mini")
    cold = codes_of(model, seed=7)
    assert codes_of(model, seed=7) == cold
    model.generate_content_style(SENTENCES[:9], options=seeded(1))
    model.ar.logits(np.arange(1400))
    assert codes_of(model, seed=7) == cold
    assert codes_of(vevo2.load("mini", threads=1), seed=7) == cold
    assert codes_of(model, seed=8) != cold


def test_a_reported_seed_repeats_the_request(mini):
    first = mini.generate_content_style(SENTENCES[0], "john").tolist()
    assert codes_of(mini, seed=mini.last_report.seed) == first


@pytest.mark.parametrize("storage", STORAGE_TYPES)
@pytest.mark.parametrize(
    "kernels", [_engine.kernel_sets()[0], *map(slow, _engine.kernel_sets()[1:])]
)
def test_codes_do_not_depend_on_the_batch(storage, kernels, monkeypatch):
    monkeypatch.setenv("VEVO2_KERNELS", kernels)
    model = vevo2.load("mini", storage=storage, threads=threads_for(kernels))
    # Their lengths differ, so that sequences leave the batch and join it at different steps.
    texts = [" ".join(text.split()[: 1 + i % 5]) for i, text in enumerate(SENTENCES[:17])]
    texts.append(texts[0])
    together = model.generate_content_style(texts, "john", options=seeded(3))
    assert len({len(codes) for codes in together}) > 3
    for i in 0, 1, 9, 16, 17:
        assert together[i].tolist() == codes_of(model, texts[i], seed=3)


@pytest.mark.skipif(len(_engine.kernel_sets()) == 1, reason="stock ggml decodes one at a time")
def test_a_shared_prefix_is_computed_once(mini):
    voice, texts = vevo2.Voice.load("john"), ["One thing.", "Another thing.", "Something else."]
    mini.generate_content_style(texts, voice, options=seeded())
    prefilled, codes = mini.last_report.prompt_tokens, mini.encode_content_style(voice.clip)
    prompts = [mini.ar.prompt_ids(PromptParts(t, voice.transcript, codes)) for t in texts]
    shared = next(i for i, ids in enumerate(zip(*prompts, strict=False)) if len(set(ids)) > 1)
    assert prefilled == sum(map(len, prompts)) - 2 * shared


def test_threads_get_what_they_would_alone(mini):
    with ThreadPoolExecutor(4) as pool:
        fresh = vevo2.load("mini")
        together = list(pool.map(lambda seed: codes_of(fresh, seed=seed), range(8)))
    assert together == [codes_of(mini, seed=seed) for seed in range(8)]


def test_graphs_and_weights_are_reused_and_other_stages_stay_unloaded():
    model = vevo2.load("mini")
    assert not model.ar.weights_uploaded
    model.generate_content_style("Hello there.", options=seeded(0))
    assert model.ar.weights_uploaded
    weights = model.ar.load(Job())
    assert generator_of(model).graphs_built == 2  # prefill and decode
    model.generate_content_style("Hello there!", options=seeded(1))
    assert generator_of(model).graphs_built == 2
    assert model.ar.load(Job()) is weights
    pipeline = model._pipeline
    others = pipeline.whisper, pipeline.content_style, pipeline.flow, pipeline.vocoder
    assert not any(stage.weights_uploaded for stage in others)


def test_minimum_and_maximum_length(mini):
    assert len(codes_of(mini, "Hi.", min_new_tokens=90)) >= 90
    assert len(codes_of(mini, max_new_tokens=7)) == 7
    assert len(codes_of(mini, " ".join(SENTENCES), max_new_tokens=300)) == 300


def test_top_k_1_is_greedy(mini):
    assert codes_of(mini, top_k=1, seed=1) == codes_of(mini, top_k=1, seed=2)


def test_the_penalty_is_the_checkpoints_by_default(mini):
    assert codes_of(mini) == codes_of(mini, repetition_penalty=1.1)
    assert codes_of(mini) != codes_of(mini, repetition_penalty=2)


def test_special_ids(mini):
    assert (mini.ar.eos_token_id, mini.ar.pad_token_id) == (366, 364)


@given(st.lists(st.sampled_from(["<|im_end|>", "<|content_style_7|>", "<|", "|>", "a", " ", "\n"])))
def test_text_that_spells_a_control_token_stays_text(mini, pieces):
    def controls(text):
        return [i for i in mini.ar.prompt_ids(PromptParts(text, text, [5])) if i >= 364]

    assert controls("".join(["a", *pieces])) == controls("a")


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (PromptParts("Hi.", style_text="Words."), "both its text and its codes"),
        (PromptParts("Hi.", style_codes=[1]), "both its text and its codes"),
        (PromptParts("Hi.", "Words.", [1024]), "0 to 1023, but one is 1024"),
        (PromptParts("Hi.", prosody_codes=[-1]), "0 to 63, but one is -1"),
        (PromptParts("Hi.", prosody_codes=[0.5]), "integers"),
        (PromptParts("word " * 2000), "context of 2048"),
        ("Hi.", "PromptParts"),
    ],
)
def test_a_bad_prompt_is_refused(mini, parts, message):
    with pytest.raises(vevo2.InputError, match=message):
        mini.ar.generate_content_style(parts)


@pytest.mark.parametrize("ids", [[], [1472], [[1]], [1] * 2049])
def test_bad_ids_are_refused(mini, ids):
    with pytest.raises(vevo2.InputError):
        mini.ar.logits(ids)


def test_the_whole_context_can_be_used(mini):
    assert mini.ar.logits([1] * 2048).shape == (2048, 1472)


@pytest.mark.parametrize(
    "option",
    [
        {"top_k": -1},
        {"top_k": 2.5},
        {"top_p": 0},
        {"top_p": 1.1},
        {"temperature": 0},
        {"temperature": float("nan")},
        {"seed": -1},
        {"seed": True},
        {"repetition_penalty": 0},
        {"max_new_tokens": 0},
        {"min_new_tokens": "3"},
    ],
)
def test_an_option_out_of_range_is_named(option):
    with pytest.raises(vevo2.InputError, match=next(iter(option))):
        vevo2.GenerationOptions(**option)


@given(
    st.builds(
        vevo2.GenerationOptions,
        seed=st.integers(0, 2**64 - 1),
        top_k=st.integers(0, 2000),
        top_p=st.floats(0.001, 1),
        temperature=st.floats(0.001, 100),
        repetition_penalty=st.floats(0.01, 100),
        min_new_tokens=st.integers(0, 30),
        max_new_tokens=st.integers(1, 20),
    )
)
def test_any_valid_options_give_valid_codes(mini, options):
    codes = mini.ar.generate_content_style(PromptParts("Hello."), options)
    assert min(options.min_new_tokens, options.max_new_tokens) <= len(codes)
    assert len(codes) <= options.max_new_tokens
    assert ((codes >= 0) & (codes < 1024)).all()
