"""Paths and small helpers that the tests share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import chisquare

import vevo2
from vevo2 import _engine
from vevo2.audio.envelope import frame_powers
from vevo2.audio.reading import read_audio
from vevo2.common.files import mini_folder
from vevo2.runtime import backends
from vevo2.runtime.job import Job
from vevo2.sampling import ChainContext, for_one_sequence

DATA = Path(__file__).parent / "data"
VOICES = DATA / "voices"
SHARED = Path(__file__).parents[2] / "shared"
MINI = mini_folder() / "checkpoint"
SENTENCES = (DATA / "sentences.txt").read_text().splitlines()
RATE = 24_000
ONE_SECOND = read_audio(VOICES / "ljspeech_2.wav").samples[:RATE], RATE
_PRESENT = [pytest.param(name, marks=pytest.mark.gpu) for name in backends.gpus()]
# With no GPU these skip, so that --no-skips notices a driver that did not start.
GPUS = _PRESENT or [pytest.param("gpu", marks=[pytest.mark.gpu, pytest.mark.skip("no GPU")])]
DEVICES = ["cpu", *_PRESENT]
SOFTWARE_GPUS = [
    n for n, gpu in backends.gpus().items() if backends.SOFTWARE.search(gpu.description)
]


def slow(*values):
    """Parameters that the quick set leaves to the extended one."""
    return pytest.param(*values, marks=pytest.mark.slow)


def relative_error(found, expected):
    assert found.shape == expected.shape
    expected = expected.astype(np.float64)
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def decibels(samples):
    return 10 * np.log10(np.mean(np.square(samples, dtype=np.float64)))


def speech_decibels(samples):
    powers = frame_powers(samples)
    return 10 * np.log10(powers[powers > powers.max() / 3000].mean())


def seeded(seed=0, **options):
    return vevo2.GenerationOptions(seed=seed, **options)


def quick(seed=0, steps=1, **options):
    """Controls for a test that does not listen to the result."""
    return {"options": seeded(seed, **options), "steps": steps}


def threads_for(kernels):
    """Stock ggml's threads spin at each barrier, so they crawl when another process has a core."""
    return 1 if kernels == "stock" else 2


def generator_of(model):
    """The engine's token loop, which counts what it has done."""
    return model.ar.loop(Job()).generator


def sampler_of(chain, choices, history=(), seed=0, min_new_tokens=0):
    stages = [for_one_sequence(stage, ChainContext(choices, 1.1)) for stage in chain]
    options = _engine.SamplerOptions(seed, min_new_tokens, stages)
    return _engine.Sampler(options, choices - 2, choices, history)


def assert_drawn_from(probabilities, choices):
    expected, draws = (
        probabilities.astype(np.float64),
        np.bincount(choices, None, len(probabilities)),
    )
    assert not draws[expected == 0].any()
    # Rare codes are pooled, to ten classes of about equal mass at most.
    order = np.argsort(-expected)[: np.count_nonzero(expected)]
    _, pools = np.unique(
        (10 * (np.cumsum(expected[order]) - expected[order])).astype(int).clip(0, 9),
        return_inverse=True,
    )
    counts, shares = np.bincount(pools, draws[order]), np.bincount(pools, expected[order])
    if len(counts) > 1:
        assert chisquare(counts, shares / shares.sum() * len(choices)).pvalue > 0.001


def transcript_of(name):
    return (VOICES / f"{name}.txt").read_text().strip()


def tone(hertz, seconds, harmonics=5):
    time = np.arange(int(seconds * RATE)) / RATE
    wave = sum(np.sin(2 * np.pi * hertz * k * time) / k for k in range(1, harmonics + 1))
    return (0.1 * wave).astype(np.float32)


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def run_vevo2(*arguments, stdin=b"", cwd=None, **environment):
    """In a process of its own."""
    command = [sys.executable, "-m", "vevo2", *map(str, arguments)]
    return subprocess.run(
        command, input=stdin, capture_output=True, cwd=cwd, env=os.environ | environment
    )
