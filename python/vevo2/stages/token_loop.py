"""A request's side of the engine's token loop, which runs in a thread of its own."""

import sys
import threading
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self
from weakref import WeakSet

from vevo2 import _engine
from vevo2.checkpoint.sources import Source
from vevo2.common.lazy import POLL_SECONDS, SharedLoad
from vevo2.runtime.device import Device
from vevo2.runtime.job import Job
from vevo2.stages.base import Stage

LONGEST_JOIN = 1  # seconds; a loop that others still wait for frees itself when it ends


class TokenLoop:
    def __init__(self, generator: _engine.Generator, stage: str) -> None:
        self.generator, self._stage = generator, stage
        self._threads = WeakSet[threading.Thread]()

    @contextmanager
    def _started(
        self, requests: Sequence[_engine.GenerationRequest], job: Job
    ) -> Iterator[list[_engine.Sequence]]:
        job.notify(self._stage, 0)
        sequences = self.generator.submit(requests)
        try:
            # It is a daemon only if the request's own thread is, and is then stopped with it.
            thread = threading.Thread(target=self.generator.run, name=f"vevo2-{self._stage}")
            thread.start()
            self._threads.add(thread)
            yield sequences
        finally:
            for sequence in sequences:
                sequence.release()

    def run(
        self, requests: Sequence[_engine.GenerationRequest], job: Job
    ) -> list[_engine.Generation]:
        with self._started(requests, job) as sequences:
            for awaited in sequences:
                finished = False
                while not finished:
                    finished = awaited.wait(sys.maxsize, POLL_SECONDS).finished
                    results = [sequence.wait(0, 0) for sequence in sequences]
                    self._notify(job, sum(len(result.codes) for result in results))
        return results

    def stream(self, request: _engine.GenerationRequest, job: Job) -> Iterator[_engine.Generation]:
        """The generation so far, each time that it has grown. The last is finished."""
        with self._started([request], job) as (sequence,):
            known = 0
            while not (result := sequence.wait(known + 1, POLL_SECONDS)).finished:
                known = len(result.codes)
                self._notify(job, known)
                yield result
        self._notify(job, len(result.codes))
        yield result

    def join(self) -> None:
        for thread in set(self._threads) - {threading.current_thread()}:
            thread.join(LONGEST_JOIN)

    def _notify(self, job: Job, tokens: int) -> None:
        job.check()
        if tokens:  # 0 announces a stage
            job.notify(self._stage, tokens)


class TokenStage(Stage):
    """A network that is decoded token by token."""

    precise = True  # decoding waits for memory, so this costs little

    def __init__(self, source: Source, device: Device, storage: str) -> None:
        super().__init__(source, device, storage)
        self._loop = SharedLoad[TokenLoop]()

    @abstractmethod
    def generator(self, job: Job) -> _engine.Generator: ...

    def loop(self, job: Job) -> TokenLoop:
        self.device.claim()
        return self._loop.get(lambda: TokenLoop(self.generator(job), self.name), job.check)

    def moved(self, device: Device, storage: str) -> Self:
        twin = super().moved(device, storage)
        if twin is not self:
            twin._loop = SharedLoad()
        return twin

    def close(self) -> None:
        loop = self._loop.value
        self._loop.close()
        super().close()
        if loop:
            loop.join()
