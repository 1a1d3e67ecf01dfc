"""One request's settings, and the account of what it did."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Event
from typing import Any

import numpy as np

from vevo2.errors import CancelledError, InputError
from vevo2.options import FlowOptions, GenerationOptions, ProgressCallback


@dataclass
class Report:
    seed: int
    parts: int = 0  # the pieces that the text or the source was cut into
    prompt_tokens: int = 0
    new_tokens: int = 0
    retries: int = 0
    pitch_shift: float = 0  # of the source or the melody, in semitones
    style_pitch_shift: float = 0
    seconds: dict[str, float] = field(default_factory=dict)  # by stage

    def add_time(self, stage: str, seconds: float) -> None:
        self.seconds[stage] = self.seconds.get(stage, 0) + seconds


class Job:
    def __init__(
        self,
        options: GenerationOptions | None = None,
        progress: ProgressCallback | None = None,
        cancel: Event | None = None,
        **flow: Any,
    ) -> None:
        if not isinstance(options, GenerationOptions | None):
            raise InputError(f"options must be GenerationOptions, not {type(options).__name__}")
        self.options = options or GenerationOptions()
        self.flow = FlowOptions(**flow)
        seed = self.options.seed
        self.report = Report(secrets.randbits(32) if seed is None else int(seed))
        self.planned_parts = 0
        self._parts_done = 0
        self._progress = progress
        self._cancel = cancel

    def seed_for(self, *path: int) -> int:
        """An independent seed for each path, whatever else the request holds."""
        if not path:
            return self.report.seed
        sequence = np.random.SeedSequence(self.report.seed, spawn_key=path)
        return int(sequence.generate_state(1, np.uint64)[0])

    def tell(self, stage: str, done: int, total: int | None = None) -> None:
        if self._cancel and self._cancel.is_set():
            raise CancelledError("the request was cancelled")
        if self._progress:
            self._progress(stage, done, total)

    def part_done(self) -> None:
        self._parts_done += 1
        self.tell("parts", self._parts_done, max(self._parts_done, self.planned_parts))

    @contextmanager
    def stage(self, name: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        """Times the block, and yields what to call with the units of work done."""
        self.tell(name, 0, total)
        start = time.perf_counter()
        yield lambda done: self.tell(name, done, total)
        self.report.add_time(name, time.perf_counter() - start)
