"""Hands jobs to a performer, and writes what comes back."""

import threading
from collections import Counter
from collections.abc import Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from pathlib import PurePosixPath

from vevo2 import Report, Voice
from vevo2.batch.plan import Job, VoiceFile
from vevo2.batch.record import Record
from vevo2.batch.worker import Parcel, Performer, WorkerStartError
from vevo2.common.lazy import lazy
from vevo2.errors import AudioError, CheckpointError, one_line


class _SharedVoice:
    def __init__(self, file: VoiceFile, performer: Performer) -> None:
        self._file, self._performer = file, performer

    @lazy
    def encoded(self) -> Voice:
        return self._performer.encode(self._file.load())


class _Voices:
    """Each is encoded for its first job, and forgotten after its last."""

    def __init__(self, jobs: Iterable[Job], performer: Performer) -> None:
        self._uses = Counter(file for job in jobs for file in job.voices.values())
        self._shared = {file: _SharedVoice(file, performer) for file in self._uses}
        self._lock = threading.Lock()

    def take(self, file: VoiceFile) -> Voice:
        with self._lock:
            self._uses[file] -= 1
            shared = self._shared[file] if self._uses[file] else self._shared.pop(file)
        return shared.encoded


def _recording_of(job: Job) -> tuple[bytes, str] | None:
    if job.recording is None:
        return None
    try:
        return job.recording.read_bytes(), str(job.recording)
    except OSError as error:
        raise AudioError(f"{job.recording} cannot be read: {one_line(error)}") from error


def _by_voice(jobs: Iterable[Job]) -> list[Job]:
    """So that few voices are in memory at a time."""
    groups: dict[tuple[VoiceFile, ...], list[Job]] = {}
    for job in jobs:
        groups.setdefault(tuple(job.voices.values()), []).append(job)
    return [job for group in groups.values() for job in group]


def run_jobs(
    jobs: list[Job], performer: Performer, record: Record
) -> Generator[tuple[Job, Report | BaseException]]:
    """Each job as it ends, with its report or its error. Closing this cancels those in hand."""
    voices, waiting = _Voices(jobs, performer), iter(_by_voice(jobs))

    def run(job: Job) -> Report:
        encoded = {role: voices.take(file) for role, file in job.voices.items()}
        extension = PurePosixPath(job.output).suffix
        result = performer.perform(Parcel(job.order, encoded, _recording_of(job), extension))
        facts = {"seed": result.report.seed, "audio_seconds": result.audio_seconds}
        fingerprint, as_written = job.facts.fingerprint(), job.facts.as_written()
        record.write(job.output, result.content, fingerprint, as_written, **facts)
        return result.report

    running: dict[Future[Report], Job] = {}
    with ThreadPoolExecutor(performer.at_once, "vevo2-row") as threads:
        try:
            while True:
                for job in islice(waiting, performer.at_once - len(running)):
                    running[threads.submit(run, job)] = job
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    error = future.exception()
                    if isinstance(error, CheckpointError | WorkerStartError):  # no row's fault
                        raise error
                    yield running.pop(future), error or future.result()
        finally:
            performer.cancel()
