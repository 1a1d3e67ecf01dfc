"""The GGUF files of converted weights."""

import errno
import os

import gguf
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import vevo2
from vevo2.checkpoint import conversion, layout


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VEVO2_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def conversions(monkeypatch):
    paths, original = [], conversion.Converter

    def counted(path, entries):
        paths.append(path)
        return original(path, entries)

    monkeypatch.setattr(conversion, "Converter", counted)
    return paths


def logits(model="mini", **loading):
    return vevo2.load(model, **loading).ar.logits(np.arange(0, 1472, 40))


def test_a_second_load_converts_nothing(cache, conversions):
    assert np.array_equal(logits(), logits())
    assert len(conversions) == 1
    (path,) = cache.iterdir()
    reader = gguf.GGUFReader(path)
    assert reader.fields["vevo2.format_version"].contents() == 1
    assert gguf.GGMLQuantizationType.Q8_0 in {tensor.tensor_type for tensor in reader.tensors}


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


@pytest.mark.parametrize("where", [0, 9, 17, 150, 0.5, 0.999, "cut", "empty"])
def test_a_damaged_file_is_rebuilt(cache, conversions, where):
    expected = logits()
    (path,) = cache.iterdir()
    whole = path.read_bytes()
    damaged = bytearray({"cut": whole[: len(whole) // 2], "empty": b""}.get(where, whole))
    if not isinstance(where, str):
        damaged[int(where * len(whole)) if where < 1 else where] ^= 0x55
    path.write_bytes(damaged)
    assert np.array_equal(logits(), expected)
    assert len(conversions) == 2
    assert path.read_bytes() == whole


def test_a_full_disk_only_costs_time(cache, monkeypatch):
    write = gguf.GGUFWriter.write_tensor_data

    def fill_up(writer, tensor):
        if writer.fout[0].tell() > 1 << 20:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(writer, tensor)

    with monkeypatch.context() as patch:
        patch.setattr(gguf.GGUFWriter, "write_tensor_data", fill_up)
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
