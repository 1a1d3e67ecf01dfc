"""Changing and closing a loaded model."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import vevo2
from support import GPUS, ONE_SECOND, SENTENCES, generator_of, quick, seeded
from vevo2.checkpoint import layout
from vevo2.checkpoint.upload import Upload
from vevo2.runtime.job import Job

EVERY_STAGE = ["ar", "content_style", "flow", "prosody", "vocoder", "whisper"]
THREE_PARTS = "One.\n\nTwo.\n\nThree."


@pytest.fixture
def uploads(monkeypatch):
    stages, allocate = [], Upload._allocate

    def counted(upload, *image):
        stages.append(upload.stage)
        return allocate(upload, *image)

    monkeypatch.setattr(Upload, "_allocate", counted)
    return stages


def perform(model, **options):
    controls = quick(max_new_tokens=6, **options)
    return model.sing("La la.", ONE_SECOND, vevo2.Voice(ONE_SECOND), **controls).samples


@pytest.fixture
def model(linked_checkpoint, uploads):
    """With every stage loaded, and no upload counted yet."""
    with vevo2.load(linked_checkpoint) as loaded:
        perform(loaded)
        assert sorted(uploads) == EVERY_STAGE
        uploads.clear()
        yield loaded


@pytest.mark.parametrize(
    ("change", "uploaded", "keeps_graphs"),
    [
        ({}, [], True),
        ({"device": "cpu", "storage": {"ar": "q8_h"}, "context": 2048}, [], True),
        ({"threads": 1}, [], True),
        ({"context": 300}, [], False),
        ({"storage": {"ar": "q4_0"}}, ["ar"], False),
        ({"storage": {"flow": "f16"}}, ["flow"], True),
        ({"storage": {"whisper": "q8_0"}}, ["whisper"], True),
        ({"storage": "f32"}, EVERY_STAGE, False),
    ],
    ids=str,
)
def test_only_what_a_change_touches_is_rebuilt(model, uploads, change, uploaded, keeps_graphs):
    before = generator_of(model)
    assert before.graphs_built == 2  # prefill and decode
    model.configure(**change)
    assert sorted(uploads) == uploaded
    assert generator_of(model).graphs_built == (2 if keeps_graphs else 0)
    found = perform(model)
    assert (generator_of(model) is before, generator_of(model).graphs_built) == (keeps_graphs, 2)
    assert sorted(uploads) == uploaded
    assert np.array_equal(found, perform(vevo2.load("mini", **change)))


def test_sampling_options_rebuild_nothing(model, uploads):
    perform(model, top_k=0, top_p=1, temperature=2, repetition_penalty=1.5)
    perform(model, sampler=[vevo2.sampling.MinP(0.1), lambda codes, logits: None])
    assert (uploads, generator_of(model).graphs_built) == ([], 2)


@pytest.mark.parametrize("device", GPUS)
def test_a_change_of_device_moves_only_loaded_stages(device, uploads):
    def codes(**options):
        return model.generate_content_style("Hi.", options=seeded(max_new_tokens=9, **options))

    model = vevo2.load("mini", "cpu", {"flow": "q4_0"})
    on_cpu = codes()
    model.configure(device=device)
    assert uploads == ["ar", "ar"]
    assert (model.storage["ar"][-3:], model.storage["flow"]) == ("f16", "q4_0")
    codes()
    codes(top_k=0, temperature=2)
    assert (generator_of(model).graphs_built, generator_of(model).device_draws) == (2, 18)
    model.configure(device="cpu")
    assert np.array_equal(codes(), on_cpu)


def test_changes_add_up_and_load_nothing_early(uploads):
    model = vevo2.load("mini", storage={"ar": "f16"})
    model.configure(storage={"flow": "q4_0"}, context=100)
    model.configure(storage={"ar": "bf16"}, threads=1)
    facts = model.describe()
    assert facts["storage"] == {"ar": "bf16", "whisper": "f16", "flow": "q4_0", "vocoder": "f16"}
    assert (facts["context"], facts["threads"]) == (100, 1)
    with pytest.raises(vevo2.InputError, match="context of 100"):
        model.generate_content_style(SENTENCES[0], "john")
    assert uploads == []


@pytest.mark.parametrize(
    "change",
    [
        {"storage": "f32", "threads": 1, "context": 200},  # fails at its last stage but one
        {"storage": "q3"},
        {"storage": {"ar": "f16"}, "device": "tpu"},
        {"threads": 0},
        {"threads": 1, "context": 4096},
    ],
    ids=str,
)
def test_after_a_failure_the_old_configuration_goes_on(model, linked_checkpoint, uploads, change):
    facts, expected, generator = model.describe(), perform(model), generator_of(model)
    (linked_checkpoint / layout.VOCODER / "model.safetensors").unlink()
    with pytest.raises(vevo2.Vevo2Error):
        model.configure(**change)
    uploads.clear()
    assert np.array_equal(perform(model), expected)
    assert (model.describe(), generator_of(model), uploads) == (facts, generator, [])


def test_a_request_under_way_keeps_its_configuration(mini):
    model, text = vevo2.load("mini"), THREE_PARTS
    stream = model.synthesize_stream(text, **quick())
    first = next(stream).samples
    model.configure(storage="q4_0")
    whole = np.concatenate([first, *(chunk.samples for chunk in stream)])
    assert np.array_equal(whole, mini.synthesize(text, **quick()).samples)


def test_changing_threads_beside_requests_changes_no_result(mini):
    def speak(seed):
        return model.synthesize("Hello.", **quick(seed)).samples.tobytes()

    model = vevo2.load("mini")
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(speak, range(6))
        for threads in [1, 2] * 10:
            model.configure(threads=threads)
        assert list(results) == list(map(speak, range(6)))


def test_closing_frees_everything_at_once(mini):
    perform(mini)  # the libraries have started their own threads
    gc.collect()
    threads = psutil.Process().num_threads()
    gc.disable()
    try:
        with vevo2.load("mini") as model:
            perform(model)
            stages = [stage for stage in model._pipeline.stages if stage.name != "transcribe"]
            ar = model.ar
            held = [*(stage.load(Job()) for stage in stages), generator_of(model), ar.device.handle]
            held = list(map(weakref.ref, held))
        assert [each() for each in held] == [None] * 8
        assert psutil.Process().num_threads() <= threads
    finally:
        gc.enable()
    model.close()
    for call in lambda: perform(model), lambda: ar.logits([1]), lambda: model.configure(threads=1):
        with pytest.raises(vevo2.ClosedError):
            call()


def test_closing_ends_a_stream_with_an_error():
    with vevo2.load("mini") as model:
        stream = model.synthesize_stream(THREE_PARTS, **quick())
        next(stream)
    with pytest.raises(vevo2.ClosedError):
        list(stream)
