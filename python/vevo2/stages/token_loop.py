"""A request's side of the engine's token loop, which runs in a thread of its own."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from weakref import WeakSet

from vevo2 import _engine
from vevo2.common.lazy import POLL_SECONDS
from vevo2.runtime.job import Job

LONGEST_JOIN = 1  # seconds; a loop that others still wait for frees itself when it ends


class TokenLoop:
    def __init__(self, generator: _engine.Generator) -> None:
        self.generator = generator
        self._threads = WeakSet[threading.Thread]()

    @contextmanager
    def _started(
        self, requests: Sequence[_engine.GenerationRequest], job: Job
    ) -> Iterator[list[_engine.Sequence]]:
        job.notify("ar", 0)
        sequences = self.generator.submit(requests)
        try:
            # It is a daemon only if the request's own thread is, and is then stopped with it.
            thread = threading.Thread(target=self.generator.run, name="vevo2-ar")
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
                    _notify(job, sum(len(result.codes) for result in results))
        for result in results:
            _account(job, result)
        return results

    def stream(self, request: _engine.GenerationRequest, job: Job) -> Iterator[_engine.Generation]:
        """The generation so far, each time that it has grown. The last is finished."""
        with self._started([request], job) as (sequence,):
            known = 0
            while not (result := sequence.wait(known + 1, POLL_SECONDS)).finished:
                known = len(result.codes)
                _notify(job, known)
                yield result
        _account(job, result)
        _notify(job, len(result.codes))
        yield result

    def join(self) -> None:
        for thread in set(self._threads) - {threading.current_thread()}:
            thread.join(LONGEST_JOIN)


def _notify(job: Job, codes: int) -> None:
    job.check()
    if codes:  # 0 announces a stage
        job.notify("ar", codes)


def _account(job: Job, result: _engine.Generation) -> None:
    job.report.add_time("ar_prefill", result.prefill_seconds)
    job.report.add_time("ar_decode", result.decode_seconds)
    job.report.prompt_tokens += result.prefilled_tokens
    job.report.new_tokens += len(result.codes)
