"""Choosing a device, and what must hold on each. test_parity.py has their values."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import vevo2
from support import (
    DEVICES,
    GPUS,
    SENTENCES,
    SOFTWARE_GPUS,
    edit_json,
    generator_of,
    quick,
    relative_error,
    run_vevo2,
    seeded,
)
from vevo2 import _engine
from vevo2.checkpoint import layout
from vevo2.checkpoint.tensor_table import Entry
from vevo2.checkpoint.upload import Upload
from vevo2.cli.app import run
from vevo2.pipeline import self_check
from vevo2.runtime import backends
from vevo2.runtime.device import Device, _multiplies_rightly
from vevo2.runtime.storage import STORAGE_TYPES

SOFTWARE, BUILT_IN, CARD = ("llvmpipe (LLVM 15)", False), ("Intel Iris", True), ("RTX 4090", False)


@pytest.fixture
def machine(monkeypatch):
    def have(gpus):
        found = {n: SimpleNamespace(description=d, integrated=i) for n, (d, i) in gpus.items()}
        monkeypatch.setattr(backends, "gpus", lambda: found)

    monkeypatch.delenv("VEVO2_DEVICE")
    return have


@pytest.mark.parametrize(
    ("gpus", "asked", "chosen"),
    [
        ({}, "auto", "cpu"),
        ({"vulkan:0": SOFTWARE}, "auto", "cpu"),
        ({"vulkan:0": SOFTWARE}, "vulkan", "vulkan:0"),
        ({"vulkan:0": SOFTWARE, "vulkan:1": BUILT_IN}, "auto", "vulkan:1"),
        ({"vulkan:0": BUILT_IN, "vulkan:1": CARD}, "auto", "vulkan:1"),
        ({"vulkan:0": BUILT_IN, "vulkan:1": CARD}, " Vulkan:0", "vulkan:0"),
        ({"cuda:0": CARD, "vulkan:0": CARD}, "auto", "cuda:0"),
        ({"metal:0": CARD}, "metal", "metal:0"),
        ({"cuda:0": CARD}, "CPU", "cpu"),
    ],
)
def test_which_device_is_meant(machine, gpus, asked, chosen):
    machine(gpus)
    assert backends.resolve(asked) == chosen


def test_the_environment_only_replaces_auto(machine, monkeypatch):
    machine({"cuda:0": CARD})
    monkeypatch.setenv("VEVO2_DEVICE", "cpu")
    assert (backends.resolve("auto"), backends.resolve("cuda")) == ("cpu", "cuda:0")


@pytest.mark.parametrize(
    ("asked", "advice"),
    [
        ("cuda", r"-C cmake.define.GGML_CUDA=ON"),
        ("vulkan:1", "has the vulkan back end, which needs"),
        ("gpu", "A device is auto, cpu"),
        (0, "A device is auto, cpu"),
    ],
)
def test_an_absent_device_lists_those_present(machine, monkeypatch, tmp_path, asked, advice):
    machine({"vulkan:0": CARD})
    backends.cpu()
    (tmp_path / "gpu").mkdir()
    (tmp_path / "gpu/libggml-vulkan.so").touch()
    monkeypatch.setattr(backends, "BACKENDS", tmp_path)
    with pytest.raises(vevo2.InputError, match=rf"are cpu .*, vulkan:0 \(RTX 4090\).*{advice}"):
        vevo2.load("mini", asked)


@pytest.mark.gpu
def test_a_machine_with_no_driver_speaks_on_the_cpu(tmp_path):
    no_driver = {"VK_DRIVER_FILES": str(tmp_path), "CUDA_VISIBLE_DEVICES": "", "VEVO2_DEVICE": ""}
    speak = "synthesize", "Hello.", "--model", "mini", "--steps", 1, "-o", tmp_path / "a.wav"
    assert run_vevo2(*speak, **no_driver).returncode == 0
    refused = run_vevo2(*speak, "--device", "vulkan", **no_driver)
    assert refused.returncode == 1
    assert refused.stderr.startswith(b"vevo2: error: there is no device 'vulkan'")


@pytest.mark.gpu
def test_info_checks_each_device(capsys):
    assert run(["info", "--threads", "1", "--check", "--json"]) == 0
    checks = json.loads(capsys.readouterr().out)["check"]
    assert [each["device"] for each in checks] == list(backends.present())
    assert all(0 < each["errors"]["flow"] < self_check.TOLERANCES["flow"] for each in checks)


def test_info_fails_on_a_device_that_strays(monkeypatch, capsys):
    monkeypatch.setattr(backends, "gpus", dict)
    monkeypatch.setattr(self_check, "CPU_STORAGE", "q4_0")
    assert run(["info", "--threads", "1", "--check"]) == 1
    assert "cpu: too far from the CPU's result: ar" in capsys.readouterr().err


def test_a_driver_that_multiplies_wrongly_is_noticed(monkeypatch):
    device, product = Device("cpu").handle, _engine.apply_linear
    assert _multiplies_rightly(device)
    monkeypatch.setattr(_engine, "apply_linear", lambda *given: product(*given)[::-1])
    assert not _multiplies_rightly(device)


@pytest.mark.parametrize("device", DEVICES)
def test_too_little_memory_gives_the_need_and_a_smaller_type(device, caplog):
    petabyte = [Entry("weight", 2**24, 2**24, {}, "q4_0")]
    upload = Upload(Device(device), "ar", petabyte, "f32", False, lambda: None)
    with pytest.raises(vevo2.OutOfMemoryError, match=r"need 1125899907 MB.*q4_0 \(158329675 MB\)"):
        upload.stored(None)
    if device == "cpu":
        assert ("vevo2.ggml", logging.ERROR) in [record[:2] for record in caplog.record_tuples]


def scaled_up(checkpoint, factor):
    """Multiplies all that writes to the AR's residual stream, which its norms then cancel."""
    path = checkpoint / layout.AR / "model.safetensors"
    tensors = {name: tensor.astype(np.float32) for name, tensor in load_file(path).items()}
    for name in tensors:
        if name.endswith(("embed_tokens.weight", "o_proj.weight", "down_proj.weight")):
            tensors[name] *= factor
    tensors["model.norm.weight"] /= factor
    save_file(tensors, path)
    return checkpoint


@pytest.mark.parametrize("storage", ["f16", "bf16", "q8_0"])
@pytest.mark.parametrize("device", DEVICES)
def test_sums_past_the_range_of_f16(checkpoint, device, storage):
    ids, largest = np.arange(0, 1400, 35), []
    model = vevo2.load(scaled_up(checkpoint, 2**14), device, storage)
    watch = {"ar.layers.*.output": lambda _, rows: largest.append(np.abs(rows).max())}
    found = model.ar.logits(ids, watch=watch)
    assert max(np.diff(largest)) > 65504  # one layer adds that much
    expected = vevo2.load(checkpoint, "cpu", "f32").ar.logits(ids)
    assert relative_error(found, expected) < 1.5 * (0.038 if storage == "q8_0" else 0.007)


@pytest.mark.parametrize(
    ("folder", "tensor", "stage"),
    [
        (layout.AR, "model.norm.weight", "the AR model"),
        (layout.PROSODY, "encoder.0.final_layer_norm.weight", "the audio tokenizer"),
        (layout.FLOW, "diff_estimator.norm.to_weight.bias", "the flow model"),
        (layout.VOCODER, "backbone.final_layer_norm.weight", "the vocoder"),
    ],
)
@pytest.mark.parametrize("device", DEVICES)
def test_infinity_is_an_error_and_never_audio(checkpoint, speech, device, folder, tensor, stage):
    tensors = load_file(checkpoint / folder / "model.safetensors")
    tensors[tensor] = np.full(tensors[tensor].shape, 3e38, np.float32)
    save_file(tensors, checkpoint / folder / "model.safetensors")
    model, melody = vevo2.load(checkpoint, device), (speech[:24_000], 24_000)
    with pytest.raises(vevo2.EngineError, match=f"{stage} gave NaN or infinity"):
        model.sing("La.", melody, pitch_shift="off", **quick(max_new_tokens=4))


@pytest.mark.parametrize("storage", STORAGE_TYPES)
@pytest.mark.parametrize("device", GPUS)
def test_no_node_falls_back_to_the_cpu(device, storage, speech):
    """The engine refuses a graph with a node that its device lacks, so running is the proof."""
    model, melody = vevo2.load("mini", device, storage), (speech[:24_000], 24_000)
    controls = quick(max_new_tokens=10)
    assert model.sing("La.", melody, pitch_shift="off", **controls).seconds > 0.7
    assert generator_of(model).device_draws == 10


@pytest.mark.parametrize("device", GPUS)
def test_a_seed_gives_the_same_codes_whatever_else_runs(device):
    model, texts = vevo2.load("mini", device), ["Good morning.", "Good night to you all."]

    def codes(text):
        return model.generate_content_style(text, options=seeded(3)).tolist()

    alone = list(map(codes, texts))
    model.generate_content_style(
        "A long one.", options=seeded(min_new_tokens=290, max_new_tokens=290)
    )
    assert [c.tolist() for c in model.generate_content_style(texts, options=seeded(3))] == alone
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(codes, texts)) == alone


@pytest.mark.judge
@pytest.mark.parametrize("device", GPUS)
def test_a_spoken_sentence(device, judge):
    audio = vevo2.load("mini", device).synthesize(SENTENCES[0], options=seeded(), quality="fast")
    assert judge.error_rate(SENTENCES[:1], [audio.samples]) == 0


@pytest.mark.parametrize("device", GPUS)
def test_heads_too_small_for_flash_attention(checkpoint, device):
    heads = {"num_attention_heads": 64, "num_key_value_heads": 32, "head_dim": 4}
    edit_json(checkpoint / layout.AR_CONFIG, lambda config: config.update(heads))
    model, exact = vevo2.load(checkpoint, device), vevo2.load(checkpoint, "cpu", "f32")
    ids = np.arange(0, 1400, 35)
    assert relative_error(model.ar.logits(ids), exact.ar.logits(ids)) < 1.5 * 0.007
    greedy, parts = seeded(top_k=1, max_new_tokens=5), vevo2.PromptParts("Hi.")
    assert np.array_equal(*(m.ar.generate_content_style(parts, greedy) for m in (model, exact)))


if SOFTWARE_GPUS:  # it relies on the software driver's limit of 128 MB for a shader's buffer

    @pytest.mark.gpu
    def test_a_node_that_the_device_lacks_is_an_error():
        spec = _engine.WeightSpec("weight", "f32", 9000, 4096, True)
        weights = _engine.Weights(Device(SOFTWARE_GPUS[0]).handle, [spec], False)
        with pytest.raises(vevo2.EngineError, match="cannot run MUL_MAT"):
            _engine.apply_linear(weights, np.ones((1, 4096), np.float32), "none")
