"""Seeing and stopping a request, and requests from several threads."""

import _thread
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import vevo2
from support import DEVICES, ONE_SECOND, SENTENCES, generator_of, quick, relative_error, seeded
from vevo2 import PromptParts, _engine
from vevo2.runtime.job import Job
from vevo2.sampling import chain_of

STAGES = ["load", "features", "whisper", "codes", "ar", "flow", "vocoder"]


def speak(model, **hooks):
    return model.synthesize(
        "Good morning.", vevo2.Voice(ONE_SECOND), **quick(steps=2), **hooks
    ).samples


@pytest.fixture(scope="module")
def expected(mini):
    return speak(mini)


def test_progress_is_told_by_stage():
    told = []
    speak(vevo2.load("mini"), progress=lambda *now: told.append(now))
    assert {stage for stage, _, _ in told} == {*STAGES, "download", "parts"}
    assert [now[1:] for now in told if now[0] == "flow"] == [(0, 2), (1, 2), (2, 2)]
    codes = [done for stage, done, _ in told if stage == "ar"]
    assert codes == sorted(codes)
    assert codes[0] == 0 < codes[-1]


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("error", [vevo2.CancelledError, KeyboardInterrupt])
def test_the_request_after_a_stopped_one_is_right(expected, stage, error):
    model, cancel = vevo2.load("mini"), threading.Event()
    stop = cancel.set if error is vevo2.CancelledError else _thread.interrupt_main
    with pytest.raises(error):
        speak(model, cancel=cancel, progress=lambda now, *_: now == stage and stop())
    assert np.array_equal(speak(model), expected)


def test_a_cancel_stops_in_the_middle_of_a_graph(mini):
    class SetAtSecondLook(threading.Event):
        def is_set(self):
            was = super().is_set()
            self.set()
            return was

    flow, steps = mini._pipeline.flow, []
    codes, mel = np.zeros(10_000, np.int32), np.zeros((40_000, 128), np.float32)
    sizes = _engine.FlowConfig(flow.config.layers, flow.config.heads, 2)
    callbacks, step = Job(cancel=SetAtSecondLook()).callbacks("flow"), _engine.FlowStep(0, 1, 0, 1)
    with pytest.raises(vevo2.CancelledError):
        _engine.integrate_flow(
            flow.load(Job()), sizes, codes, mel[:4], mel[4:], [step], steps.append, callbacks
        )
    assert steps == []


def test_a_request_that_waits_for_the_device_can_be_cancelled(mini):
    holding, go_on, cancel = threading.Event(), threading.Event(), threading.Event()

    def hold(stage, done, _):
        if (stage, done) == ("flow", 1):
            holding.set()
            assert go_on.wait(60)

    mini.synthesize("Hi.", **quick())
    with ThreadPoolExecutor(3) as pool:
        first = pool.submit(mini.render, [1, 2], progress=hold, **quick(steps=2))
        assert holding.wait(60)
        waiting = [
            pool.submit(mini.render, [1, 2], cancel=cancel),
            pool.submit(mini.generate_content_style, "Hi.", cancel=cancel),
        ]
        threading.Timer(0.3, cancel.set).start()
        assert [type(each.exception(30)) for each in waiting] == [vevo2.CancelledError] * 2
        go_on.set()
        assert np.array_equal(first.result().samples, mini.render([1, 2], **quick(steps=2)).samples)


@pytest.mark.skipif(len(_engine.kernel_sets()) == 1, reason="stock ggml decodes one at a time")
def test_threads_share_decode_steps_and_get_what_they_would_alone(mini):
    submitted, generator = threading.Barrier(6), generator_of(mini)
    all_in = threading.Event()

    def run(seed, together=True):
        def wait_for_all(codes, logits):
            assert not together or all_in.wait(60)

        length = 40 + 150 * (seed == 3)  # its slot grows while the others are in use
        chain = [wait_for_all, *chain_of(seeded())]
        options = seeded(seed, sampler=chain, min_new_tokens=length, max_new_tokens=length)

        def progress(stage, done, _):
            if together and (stage, done) == ("ar", 0) and submitted.wait(60) == 0:
                threading.Timer(0.5, all_in.set).start()

        return mini.generate_content_style(
            SENTENCES[seed], "john", None, options, progress
        ).tolist()

    before = generator.decode_steps
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(run, range(6)))
    assert generator.decode_steps - before < 190 + 2 * 40
    assert together == [run(seed, together=False) for seed in range(6)]


@pytest.mark.slow
def test_all_kinds_of_request_at_once(mini):
    words = [sentence.split()[1] for sentence in SENTENCES]
    calls = [
        lambda m: m.synthesize("Hello.", "john", **quick(1)).samples,
        lambda m: m.convert(ONE_SECOND, "john", **quick(2)).samples,
        lambda m: m.sing("La la la.", ONE_SECOND, **quick(3, max_new_tokens=20)).samples,
        lambda m: np.concatenate(m.generate_content_style(words[:9], "john", None, seeded(4))),
        lambda m: np.concatenate(m.generate_content_style(words[9:], options=seeded(5))),
        lambda m: m.generate_content_style("Hi there.", options=seeded(whole_vocabulary=True)),
        lambda m: m.generate_content_style("Hi.", options=seeded(), watch={"ar.*": slice}),
        lambda m: m.ar.logits(np.arange(700)),
    ]
    fresh = vevo2.load("mini")
    with ThreadPoolExecutor(12) as pool:
        together = list(pool.map(lambda call: call(fresh), calls * 3))
    assert all(map(np.array_equal, together, [call(mini) for call in calls] * 3))


def test_watching_shows_every_stage_and_changes_nothing(expected):
    model, seen = vevo2.load("mini"), {}
    assert np.array_equal(speak(model, watch={"*": seen.__setitem__}), expected)
    model.encode_prosody(ONE_SECOND, watch={"prosody.latents": seen.__setitem__})
    assert {
        *(
            "ar.input",
            "ar.layers.0.qkv",
            "ar.layers.1.attention",
            "ar.layers.1.output",
            "ar.logits",
        ),
        *("whisper.input", "whisper.layers.0.output", "whisper.states"),
        *("content_style.stack.layers.0.output", "content_style.latents", "prosody.latents"),
        *("flow.input", "flow.layers.0.output", "flow.velocity", "flow.mel"),
        *("vocoder.stack.layers.5.output", "vocoder.spectrum"),
    } <= set(seen)


@pytest.mark.parametrize("device", DEVICES)
def test_watched_values_are_the_models_own(device):
    model, parts, inputs, rows = vevo2.load("mini", device, "f16"), PromptParts("Hello."), [], []
    watch = {"ar.input": lambda _, x: inputs.append(x), "ar.logits": lambda _, x: rows.append(x)}
    codes = model.ar.generate_content_style(parts, seeded(max_new_tokens=4), watch=watch)
    prompt, speech_ids = model.ar.prompt_ids(parts), model.ar.tokenizer.speech_ids
    assert [len(x) for x in inputs] == [len(prompt), 1, 1, 1]  # no padding
    logits = model.ar.logits([*prompt, *speech_ids[codes[:-1]]])[-4:, speech_ids]
    assert relative_error(np.concatenate(rows), logits) < 0.002


def test_each_call_has_its_own_watch(mini):
    for layer in 0, 1, 2, 0:
        seen, name = {}, f"ar.layers.{layer}.output"
        mini.ar.logits([1, 2, 3], watch={name: seen.__setitem__})
        assert list(seen) == [name]


def test_a_watchers_exception_reaches_the_caller(mini, expected):
    for name in "ar.logits", "flow.mel":
        with pytest.raises(ZeroDivisionError):
            speak(mini, watch={name: lambda *_: 1 / 0})
    assert np.array_equal(speak(mini), expected)


@pytest.mark.parametrize(
    "hooks",
    [{"watch": {"lm.*": print}}, {"watch": print}, {"watch": {"ar.*": 1}}, {"cancel": True}],
)
def test_a_wrong_hook_is_refused(mini, hooks):
    with pytest.raises(vevo2.InputError, match=next(iter(hooks))):
        mini.synthesize("Hi.", **hooks)


def python(program):
    return subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=120
    )


def test_ggmls_log_is_silent_until_logging_is_set_up():
    program = """
import vevo2
from vevo2 import _engine
device = vevo2.load("mini").ar.device.handle
try:
    _engine.Weights(device, [_engine.WeightSpec("w", "f32", 2**24, 2**24, False)], False)
except vevo2.OutOfMemoryError:
    print("refused")
"""
    quiet = python(program)
    assert (quiet.stdout, "ggml" in quiet.stderr) == ("refused\n", False)
    lines = python(f"import logging; logging.basicConfig(level='INFO')\n{program}").stderr
    assert "INFO:vevo2.ggml:load_backend: loaded CPU" in lines
    assert "ERROR:vevo2.ggml:" in lines


def test_python_can_exit_in_the_middle_of_a_stream():
    ended = python("""
import vevo2
options = vevo2.GenerationOptions(min_new_tokens=400, sampler=[lambda codes, logits: None])
stream = vevo2.load("mini").generate_content_style_stream("Hello.", options=options)
next(stream)
""")
    assert (ended.returncode, ended.stderr) == (0, "")
