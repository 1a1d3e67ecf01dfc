"""Every step against upstream's own values."""

import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from scipy.special import log_softmax

import vevo2
from support import (
    DATA,
    GPUS,
    SHARED,
    VOICES,
    assert_drawn_from,
    generator_of,
    needs_shared,
    quick,
    relative_error,
    sampler_of,
    seeded,
)
from vevo2 import _engine
from vevo2.audio import chroma, mel, pitch
from vevo2.audio.clip import Clip
from vevo2.audio.reading import read_audio
from vevo2.runtime import backends
from vevo2.runtime.job import Job
from vevo2.sampling import chain_of
from vevo2.stages.flow import FlowPrompt

EXACT = 1e-3
GREEDY = seeded(top_k=1, repetition_penalty=1.1, min_new_tokens=40, max_new_tokens=40)
CASES = ["plain", "styled", "melody"]


@dataclass
class Reference:
    name: str
    checkpoint: str | Path
    golden: dict
    a: Clip
    b: Clip

    @property
    def text(self):
        return str(self.golden["text"])

    def voice(self):
        return vevo2.Voice(self.a, str(self.golden["a_text"]))

    def parts(self, case):
        g = self.golden
        style = {"style_text": str(g["a_text"]), "style_codes": g["a_codes"]}
        melody = {"prosody_codes": np.concatenate([g["a_prosody"], g["b_prosody"]])}
        return vevo2.PromptParts(
            self.text, **{"plain": {}, "styled": style, "melody": style | melody}[case]
        )

    def logits(self, model):
        ids = np.concatenate([self.golden["styled_ids"], self.golden["styled_greedy_ids"][:7]])
        return model.ar.logits(ids)[-8:, self.golden["speech_token_ids"]]

    def mel(self, model, steps):
        g = self.golden
        prompt = FlowPrompt(g["a_codes"], g["a_mel"])
        return model._pipeline.flow.generate(
            prompt, g["flow_codes"], g["flow_noise"], Job(quality="upstream", steps=steps)
        )

    def whisper(self, model):
        pipeline = model._pipeline
        return pipeline.content_style.normalise(pipeline.whisper.encode(self.a.samples, Job()))

    def wave(self, model):
        return model._pipeline.vocoder.decode(self.golden["flow_mel_32"], Job())

    def codes_kept(self, model):
        found = np.concatenate([model.encode_content_style(clip) for clip in (self.a, self.b)])
        return np.mean(found == np.concatenate([self.golden["a_codes"], self.golden["b_codes"]]))


@pytest.fixture(
    scope="module",
    params=["mini", *(pytest.param(n, marks=needs_shared) for n in ("small", "full"))],
)
def reference(request, tmp_path_factory):
    name = request.param
    if name == "mini":
        clips = read_audio(VOICES / "ljspeech.wav"), read_audio(VOICES / "john_2.wav")
        yield Reference(name, name, dict(np.load(DATA / "mini.npz")), *clips)
        return
    folder = tmp_path_factory.mktemp(name)
    subprocess.run([sys.executable, "-B", SHARED / "standin/standin.py", name, folder], check=True)
    clips = (read_audio(SHARED / "recordings" / f"{clip}.wav") for clip in ("speech", "singing"))
    yield Reference(name, folder, dict(np.load(SHARED / "golden" / f"{name}.npz")), *clips)
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def exact(reference):
    return vevo2.load(reference.checkpoint, storage="f32")


@pytest.fixture
def prompts(exact, monkeypatch):
    """The ids of each prompt that reaches the AR model."""
    seen, run = [], exact.ar.run

    def record(requests, job):
        seen.extend(request.prompt for request in requests)
        return run(requests, job)

    monkeypatch.setattr(exact.ar, "run", record)
    return seen


def test_features(reference):
    g, a, b = reference.golden, reference.a.samples, reference.b.samples
    heard = mel.whisper_mel(a)[: g["a_whisper_mel"].shape[1]].T
    assert relative_error(mel.to_whisper_rate(a), g["a_16k"]) < 1e-5
    assert relative_error(heard, g["a_whisper_mel"]) < 1e-4
    assert relative_error(mel.flow_mel(a), g["a_mel"]) < 1e-4
    assert relative_error(chroma.chromagram(a), g["a_chroma"]) < 1e-5
    assert relative_error(chroma.chromagram(b), g["b_chroma"]) < 1e-5
    assert [chroma.estimate_tuning(a), chroma.estimate_tuning(b)] == pytest.approx(g["tuning_a_b"])


def test_pitch(reference):
    g, b = reference.golden, reference.b.samples
    medians = pitch.median_f0(reference.a.samples), pitch.median_f0(b)
    assert np.abs(12 * np.log2(medians / g["median_f0_a_b"])).max() < 0.5
    assert pitch.semitones_between(medians[1], medians[0]) == g["shift_b_to_a"]
    assert relative_error(chroma.chromagram(pitch.shifted(b, 3)), g["b_chroma_up3"]) < EXACT


def test_whisper_and_codes(reference, exact):
    assert relative_error(reference.whisper(exact), reference.golden["a_whisper"]) < EXACT
    assert reference.codes_kept(exact) >= 0.99


def test_prosody_shifted_and_stretched_codes(reference, exact):
    pipeline, b = exact._pipeline, reference.b
    found = {
        "a_prosody": exact.encode_prosody(reference.a),
        "b_prosody": exact.encode_prosody(b),
        "b_prosody_stretched": pipeline.prosody_codes(b, Job(), stretch=1.25),
        "b_codes_up3": pipeline.content_style_codes(b, Job(), shift=3),
    }
    for key, codes in found.items():
        assert codes.dtype == np.int32
        assert np.mean(codes == reference.golden[key]) >= 0.99, key


@pytest.mark.parametrize("case", CASES)
def test_prompt_and_greedy_codes(reference, exact, prompts, case):
    style = None if case == "plain" else reference.voice()
    melody = reference.b if case == "melody" else None
    codes = exact.generate_content_style(reference.text, style, melody, GREEDY)
    assert prompts == [reference.golden[f"{case}_ids"].tolist()]
    assert exact.ar.last_prompt_tokens == len(prompts[0])
    assert codes.tolist() == reference.golden[f"{case}_greedy_codes"].tolist()
    assert exact.ar.generate_content_style(reference.parts(case), GREEDY).tolist() == codes.tolist()


def test_tasks_build_upstreams_prompts(reference, exact, prompts):
    g, text, voice, b = reference.golden, reference.text, reference.voice(), reference.b
    controls = quick(max_new_tokens=2) | {"steps": 1}
    exact.synthesize(text, voice, **controls)
    exact.synthesize(text, reference.b, style=voice, **controls)
    assert prompts == [g["styled_ids"].tolist()] * 2

    prompts.clear()
    exact.sing(text, b, voice, pitch_shift="off", **controls)
    exact.convert(b, voice, text=text, pitch_shift="off", **controls)
    exact.restyle(b, voice, text=text, pitch_shift="off", **controls)
    assert prompts == [g["melody_ids"].tolist()] * 3

    prompts.clear()
    exact.edit(reference.a, text, source_text=voice.transcript, **controls)
    exact.sing(text, b, voice, pitch_shift="off", duration=1.25 * b.seconds, **controls)
    for prompt, melody in zip(prompts, ("a_prosody", "b_prosody_stretched"), strict=True):
        prosody = np.concatenate([g["a_prosody"], g[melody]])
        parts = vevo2.PromptParts(text, voice.transcript, g["a_codes"], prosody)
        assert prompt == exact.ar.prompt_ids(parts)


def test_tasks_shift_toward_the_voice(reference, exact):
    shift, text, voice = reference.golden["shift_b_to_a"], reference.text, reference.voice()
    controls = quick(max_new_tokens=2) | {"steps": 1, "pitch_shift": "voice"}
    sung = exact.sing(text, reference.b, voice, **controls).report
    assert (sung.pitch_shift, sung.style_pitch_shift) == (shift, 0)
    restyled = exact.restyle(reference.b, voice, text=text, **controls).report
    assert (restyled.pitch_shift, restyled.style_pitch_shift) == (0, -shift)
    assert exact.convert(reference.b, voice, **controls).report.pitch_shift == shift


def test_logits(reference, exact):
    assert exact.ar.tokenizer.speech_ids.tolist() == reference.golden["speech_token_ids"].tolist()
    assert relative_error(reference.logits(exact), reference.golden["styled_logits"]) < EXACT


@pytest.mark.parametrize("row", range(4))
def test_sampler(reference, row):
    g = reference.golden
    penalty, temperature, top_k, top_p = g["sampler_settings"][row]
    logits, history = g["styled_logits"][0], g["sampler_history"].tolist()

    def sampler(seed):
        options = seeded(
            repetition_penalty=penalty, temperature=temperature, top_k=int(top_k), top_p=top_p
        )
        return sampler_of(chain_of(options), len(logits), history, seed)

    expected = g["sampler_probabilities"][row].astype(np.float64)
    assert np.abs(sampler(0).probabilities(logits) - expected).max() < 1e-5

    assert_drawn_from(expected, [sampler(seed).draw(logits) for seed in range(2000)])


def test_mel_and_wave(reference, exact):
    g = reference.golden
    assert relative_error(reference.mel(exact, 2), g["flow_mel_2"]) < EXACT
    assert relative_error(reference.wave(exact), g["wave"]) < EXACT
    assert relative_error(reference.mel(exact, 32), g["flow_mel_32"]) < EXACT


def test_render(reference, exact):
    g = reference.golden
    audio = exact.render(
        g["flow_codes"], reference.voice(), quality="upstream", noise=g["flow_noise"]
    )
    assert audio.sample_rate == 24_000
    assert relative_error(audio.samples, g["wave"]) < EXACT


@pytest.mark.parametrize(
    "kernels", _engine.kernel_sets()[:1] + ["avx2"] * ("avx2" in _engine.kernel_sets())
)
def test_default_storage_is_as_close_as_simulated(reference, kernels, monkeypatch):
    monkeypatch.setenv("VEVO2_KERNELS", kernels)
    model, g = vevo2.load(reference.checkpoint), reference.golden
    logits = reference.logits(model)
    wanted, found = log_softmax(g["styled_logits"], 1), log_softmax(logits, 1)
    assert relative_error(logits, g["styled_logits"]) < 1.5 * 0.038
    assert (np.exp(wanted) * (wanted - found)).sum(axis=1).mean() < 1.5 * 0.005
    assert relative_error(reference.mel(model, 2), g["flow_mel_2"]) < 1.5 * 0.017
    assert relative_error(reference.wave(model), g["wave"]) < 0.01
    if reference.name == "full":  # the simulation was of Whisper-medium
        assert relative_error(reference.whisper(model), g["a_whisper"]) < 1.5 * 0.006
        assert 1 - reference.codes_kept(model) <= 1.5 * 0.01


@pytest.mark.parametrize("device", GPUS)
def test_a_gpu_agrees_within_the_16_bit_tolerances(reference, exact, device):
    if reference.name == "full" and backends.SOFTWARE.search(backends.gpus()[device].description):
        pytest.skip("a software driver's buffers are too small for the published sizes")
    g, text = reference.golden, reference.text
    with vevo2.load(reference.checkpoint, device) as model:
        logits = reference.logits(model)
        wanted, found = log_softmax(g["styled_logits"], 1), log_softmax(logits, 1)
        assert relative_error(logits, reference.logits(exact)) < 1.5 * 0.007
        assert (np.exp(wanted) * (wanted - found)).sum(axis=1).mean() < 1.5 * 0.0002
        assert relative_error(reference.mel(model, 2), reference.mel(exact, 2)) < 1.5 * 0.005
        assert relative_error(reference.wave(model), reference.wave(exact)) < 1.5 * 0.002
        assert relative_error(reference.whisper(model), g["a_whisper"]) < 1.5 * 0.006
        assert 1 - reference.codes_kept(model) <= 1.5 * 0.01
        assert np.mean(model.encode_prosody(reference.b) == g["b_prosody"]) >= 0.97

        # Rounding may turn a near tie, so each code is held against the CPU's logits for its past.
        greedy = replace(GREEDY, repetition_penalty=1)
        codes = model.generate_content_style(text, options=greedy)
        assert generator_of(model).device_draws == len(codes) == 40
        code_ids = exact.ar.tokenizer.content_style_ids
        rows = exact.ar.logits([*g["plain_ids"], *code_ids[codes[:-1]]])[-40:, code_ids]
        assert (rows.max(axis=1) - rows[range(40), codes] < 0.05 * rows.std(axis=1)).all()
