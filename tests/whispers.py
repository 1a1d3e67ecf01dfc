"""The two sources of Whisper: a seeded one that the tests write, and the hub's real ones."""

import json
import os
from contextlib import contextmanager

import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models

from vevo2.checkpoint.sources import Repository, find_model
from vevo2.stages.whisper import BY_WIDTH
from vevo2.stages.whisper_decoder import DOCUMENTS

MINI_WIDTH, FULL_WIDTH = 384, 1024
SEEDED_CONFIG = {
    "d_model": MINI_WIDTH,
    "encoder_layers": 1,
    "encoder_attention_heads": 6,
    "encoder_ffn_dim": 128,
    "num_mel_bins": 80,
    "max_source_positions": 1500,
}
# As they were before any test changed them.
USERS_HUB = constants.HF_HUB_CACHE, constants.HF_HUB_OFFLINE


def seeded_tensors():
    random, width = np.random.default_rng(0), MINI_WIDTH
    inner = SEEDED_CONFIG["encoder_ffn_dim"]
    shapes = {
        "conv1": (width, SEEDED_CONFIG["num_mel_bins"], 3),
        "conv2": (width, width, 3),
        **{f"layers.0.self_attn.{part}_proj": (width, width) for part in ("q", "k", "v", "out")},
        "layers.0.fc1": (inner, width),
        "layers.0.fc2": (width, inner),
    }
    tensors = {"embed_positions.weight": random.normal(0, 0.02, (1500, width))}
    for name, shape in shapes.items():
        tensors[f"{name}.weight"] = random.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        tensors[f"{name}.bias"] = random.normal(0, 0.02, shape[0])
    for name in "layers.0.self_attn_layer_norm", "layers.0.final_layer_norm":
        tensors[f"{name}.weight"], tensors[f"{name}.bias"] = np.ones(width), np.zeros(width)
    # Its states then have the mean and the deviation that mini's tokenizer expects.
    mean, deviation = find_model("mini").whisper_stats(width)
    tensors["layer_norm.weight"], tensors["layer_norm.bias"] = deviation, mean
    return {f"model.encoder.{name}": each.astype(np.float32) for name, each in tensors.items()}


def write_seeded_whisper(hub_cache):
    """Writes it where a download of mini's Whisper would be, and returns its folder.

    It knows no language, so its codes follow a recording's sound but do not spell its words.
    """
    repository, revision = (
        hub_cache / f"models--{BY_WIDTH[MINI_WIDTH]}".replace("/", "--"),
        "0" * 40,
    )
    (repository / "refs").mkdir(parents=True)
    (repository / "refs" / "main").write_text(revision)
    (folder := repository / "snapshots" / revision).mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(SEEDED_CONFIG))
    save_file(seeded_tensors(), folder / "model.safetensors")
    return folder


def write_seeded_listener(folder):
    """The seeded Whisper with a decoder, whose vocabulary is 90 nonsense words."""
    random, width, layers, inner = np.random.default_rng(1), MINI_WIDTH, 2, 128
    tensors = {
        "embed_tokens.weight": random.normal(0, 0.1, (100, width)),
        "embed_positions.weight": random.normal(0, 1, (20, width)),
    }
    norms = ["layer_norm"]
    for layer in (f"layers.{i}" for i in range(layers)):
        shapes = {"fc1": (inner, width), "fc2": (width, inner)}
        for kind in "self_attn", "encoder_attn":
            shapes |= {f"{kind}.{part}_proj": (width, width) for part in ("q", "k", "v", "out")}
        for name, shape in shapes.items():
            tensors[f"{layer}.{name}.weight"] = random.normal(0, shape[1] ** -0.5, shape)
            tensors[f"{layer}.{name}.bias"] = random.normal(0, 0.02, shape[0])
        norms += [f"{layer}.{kind}_layer_norm" for kind in ("self_attn", "encoder_attn", "final")]
    for name in norms:
        tensors[f"{name}.weight"], tensors[f"{name}.bias"] = np.ones(width), np.zeros(width)
    decoder = {f"model.decoder.{name}": each.astype(np.float32) for name, each in tensors.items()}
    save_file(seeded_tensors() | decoder, folder / "model.safetensors")

    sizes = {"decoder_layers": layers, "decoder_attention_heads": 6, "decoder_ffn_dim": inner}
    sizes |= {"vocab_size": 100, "max_target_positions": 20}
    generation = {
        "eos_token_id": 90,
        "decoder_start_token_id": 91,
        "lang_to_id": {"<|en|>": 92, "<|zh|>": 93},
        "task_to_id": {"transcribe": 94},
        "no_timestamps_token_id": 96,
        "suppress_tokens": [1],
        "begin_suppress_tokens": [90],
        "alignment_heads": [[0, 1], [1, 0], [1, 5]],
    }
    (folder / "config.json").write_text(json.dumps(SEEDED_CONFIG | sizes))
    (folder / "generation_config.json").write_text(json.dumps(generation))
    vocabulary = models.WordLevel({f" w{i}": i for i in range(90)}, " w0")
    Tokenizer(vocabulary).save(str(folder / "tokenizer.json"))
    return folder


@contextmanager
def using_hub(cache, offline):
    """For this process, which has already read the environment, and for its children."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(constants, "HF_HUB_CACHE", os.fspath(cache))
        patch.setattr(constants, "HF_HUB_OFFLINE", offline)
        patch.setenv("HF_HUB_CACHE", os.fspath(cache))
        patch.setenv("HF_HUB_OFFLINE", str(int(offline)))
        yield


def real_whisper(width):
    """Its folder in the user's own hub cache, which keeps it for the next run."""
    with using_hub(*USERS_HUB):
        source = Repository(BY_WIDTH[width], 'select the tests with -m "not whisper"')
        for name in "config.json", *DOCUMENTS:
            source.file(name)
        return source.file("model.safetensors").parent
