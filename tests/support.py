"""Paths and small helpers that the tests share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import vevo2
from vevo2.files import mini_folder

DATA = Path(__file__).parent / "data"
VOICES = DATA / "voices"
SHARED = Path(__file__).parents[2] / "shared"
MINI = mini_folder() / "checkpoint"
SENTENCES = (DATA / "sentences.txt").read_text().splitlines()
RATE = 24_000

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")


def relative_error(found, expected):
    assert found.shape == expected.shape
    expected = expected.astype(np.float64)
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def decibels(samples):
    return 10 * np.log10(np.mean(np.square(samples, dtype=np.float64)))


def seeded(seed=0, **options):
    return vevo2.GenerationOptions(seed=seed, **options)


def quick(seed=0, **options):
    """Controls for a test that does not listen to the result."""
    return {"options": seeded(seed, **options), "steps": 2}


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
