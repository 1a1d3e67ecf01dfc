"""The files of converted weights."""

import errno
import os

import numpy as np
import psutil
import pytest
from safetensors.numpy import load_file, save_file

import vevo2
from vevo2 import _engine
from vevo2.checkpoint import converter, layout


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VEVO2_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def conversions(monkeypatch):
    paths, original = [], converter.Converter

    def counted(path, entries):
        paths.append(path)
        return original(path, entries)

    monkeypatch.setattr(converter, "Converter", counted)
    return paths


def logits(model="mini", **loading):
    return vevo2.load(model, threads=1, **loading).ar.logits(np.arange(0, 1472, 40))


def test_a_second_load_converts_nothing(cache, conversions):
    assert np.array_equal(logits(), logits())
    assert len(conversions) == 1


@pytest.mark.skipif(not psutil.LINUX, reason="it reads Linux's list of mappings")
def test_the_file_is_used_in_place_and_outlives_its_removal(cache):
    expected, ids = logits(), np.arange(0, 1472, 40)
    (path,) = cache.iterdir()

    def mappings():
        return [m for m in psutil.Process().memory_maps(grouped=False) if str(path) in m.path]

    with vevo2.load("mini") as model:
        model.ar.logits(ids)
        assert [m.perms for m in mappings()] == ["r--s"]
        path.unlink()
        assert np.array_equal(model.ar.logits(ids), expected)
    assert not mappings()


def test_each_kernel_set_has_its_own_file(cache, conversions, monkeypatch):
    for _ in range(2):
        for name in _engine.kernel_sets():
            monkeypatch.setenv("VEVO2_KERNELS", name)
            logits()
    assert len(conversions) == len(list(cache.iterdir())) == len(_engine.kernel_sets())


def test_a_release_that_rounds_differently_replaces_the_file(cache, conversions, monkeypatch):
    before, convert = logits(), _engine.convert
    monkeypatch.setattr(_engine, "convert", lambda values, name: convert(1.01 * values, name))
    assert not np.array_equal(logits(), before)
    assert len(list(cache.iterdir())) == 1


def test_each_storage_has_its_own_file(cache):
    assert not np.array_equal(logits(storage="q4_0"), logits(storage="q8_0"))
    assert len(list(cache.iterdir())) == 2


def test_changed_weights_replace_the_file(cache, checkpoint):
    before, path = logits(checkpoint), checkpoint / layout.AR / "model.safetensors"
    tensors, state = load_file(path), path.stat()
    tensors["model.norm.weight"] *= 2
    save_file(tensors, path, {"format": "pt"})
    os.utime(path, ns=(state.st_atime_ns, state.st_mtime_ns))  # as `cp -p` would leave it
    np.testing.assert_allclose(logits(checkpoint), 2 * before, rtol=1e-5)
    assert len(list(cache.iterdir())) == 1


@pytest.mark.parametrize("where", [0, 9, 17, 150, 0.5, 0.999, -1, "cut", "empty"])
def test_a_damaged_file_is_rebuilt(cache, conversions, where):
    expected = logits()
    (path,) = cache.iterdir()
    whole = path.read_bytes()
    damaged = bytearray({"cut": whole[: len(whole) // 2], "empty": b""}.get(where, whole))
    if not isinstance(where, str):
        damaged[int(where * len(whole)) if 0 < where < 1 else where] ^= 0x55
    path.write_bytes(damaged)
    assert np.array_equal(logits(), expected)
    assert len(conversions) == 2
    assert path.read_bytes() == whole


def test_a_full_disk_only_costs_time(cache, monkeypatch):
    read_image = _engine.Weights.read_image

    def fill_up(weights, offset, most):
        if offset:
            raise OSError(errno.ENOSPC, "No space left on device")
        return read_image(weights, offset, most)

    with monkeypatch.context() as patch:
        patch.setattr("vevo2.checkpoint.cache.CHUNK", 1 << 20)
        patch.setattr(_engine.Weights, "read_image", fill_up)
        found = logits()
    assert not list(cache.iterdir())
    assert np.array_equal(found, logits())


def test_a_folder_that_cannot_be_made_only_costs_time(cache, conversions):
    cache.write_text("a file is in the way")
    assert np.array_equal(logits(), logits())
    assert len(conversions) == 2


def test_what_a_killed_conversion_left_is_removed(cache):
    logits()
    (path,) = cache.iterdir()
    path.rename(cache / f".{path.name}.0123abcd.partial")
    logits()
    assert list(cache.iterdir()) == [path]
