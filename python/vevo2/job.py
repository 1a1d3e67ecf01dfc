"""One request's settings, and the account of what it did."""

import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from threading import Event
from typing import Any, Literal

import numpy as np

from vevo2 import _engine
from vevo2.arrays import Floats
from vevo2.errors import CancelledError, InputError
from vevo2.options import FlowOptions, GenerationOptions, ProgressCallback, Watch

STAGES = "ar", "whisper", "content_style", "prosody", "flow", "vocoder"
# What chose a pitch shift: keeping a song's key, or matching the voice.
PitchRule = Literal["key", "voice"]


def _checked_watch(watch: Watch | None) -> Watch:
    if not isinstance(watch, Mapping | None) or not all(map(callable, (watch or {}).values())):
        raise InputError("watch must map patterns of names to functions")
    for pattern in watch or ():
        stage = pattern.partition(".")[0] if isinstance(pattern, str) else ""
        if not any(fnmatchcase(name, stage) for name in STAGES):
            raise InputError(f"a watched name starts with one of {', '.join(STAGES)}: {pattern!r}")
    return dict(watch or {})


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
    pitch_rule: PitchRule | None = None  # None: the caller chose the shift, or the task has none

    def add_time(self, stage: str, seconds: float) -> None:
        self.seconds[stage] = self.seconds.get(stage, 0) + seconds


class Job:
    def __init__(
        self,
        options: GenerationOptions | None = None,
        progress: ProgressCallback | None = None,
        cancel: Event | None = None,
        watch: Watch | None = None,
        **flow: Any,
    ) -> None:
        if not isinstance(options, GenerationOptions | None):
            raise InputError(f"options must be GenerationOptions, not {type(options).__name__}")
        if cancel is not None and not hasattr(cancel, "is_set"):
            raise InputError(f"cancel must be a threading.Event, not {type(cancel).__name__}")
        self.options = options or GenerationOptions()
        self.flow = FlowOptions(**flow)
        seed = self.options.seed
        self.report = Report(secrets.randbits(32) if seed is None else int(seed))
        self.planned_parts = 0
        self._parts_done = 0
        self._progress = progress
        self._cancel = cancel
        self._watch = _checked_watch(watch)

    def seed_for(self, *path: int) -> int:
        """An independent seed for each path, whatever else the request holds."""
        if not path:
            return self.report.seed
        sequence = np.random.SeedSequence(self.report.seed, spawn_key=path)
        return int(sequence.generate_state(1, np.uint64)[0])

    def check(self) -> None:
        if self._cancel is not None and self._cancel.is_set():
            raise CancelledError("the request was cancelled")

    def caller(self, stage: str) -> _engine.Caller:
        """What the engine calls back while it runs that stage."""
        watch = {p: f for p, f in self._watch.items() if fnmatchcase(stage, p.partition(".")[0])}

        def watchers(name: str) -> list[Callable[[str, Floats], object]]:
            return [
                see for pattern, see in watch.items() if fnmatchcase(f"{stage}.{name}", pattern)
            ]

        def show(name: str, rows: Floats) -> None:
            for see in watchers(name):
                see(f"{stage}.{name}", rows)

        return _engine.Caller(
            self.check, lambda name: bool(watchers(name)), show if watch else None
        )

    def tell(self, stage: str, done: int, total: int | None = None) -> None:
        self.check()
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
