"""Checks every row, and makes jobs of them. It loads no model and writes nothing."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from vevo2 import Voice
from vevo2.batch import version_1
from vevo2.batch.identity import ModelIdentity, RowFacts
from vevo2.batch.manifest import Row
from vevo2.batch.outputs import Claims, output_name
from vevo2.batch.record import Record, checksum_of
from vevo2.common.files import user_path
from vevo2.errors import InputError, Vevo2Error, one_line
from vevo2.tasks.request import RECORDINGS, TASKS, VOICES, Order
from vevo2.text.text_file import read_text_file
from vevo2.voices import names
from vevo2.voices.voice import as_voice, read_saved, with_transcript
from vevo2.voices.voice_file import is_saved_voice


@dataclass(frozen=True)
class VoiceFile:
    path: Path
    transcript: str | None

    def load(self) -> Voice:
        if is_saved_voice(self.path):
            return with_transcript(read_saved(self.path, self.path.stem), self.transcript)
        return as_voice(self.path, self.transcript)


@dataclass(frozen=True)
class Job:
    label: str
    output: str  # from the output folder
    order: Order  # with its seed
    voices: dict[str, VoiceFile]
    recording: Path | None
    facts: RowFacts

    def is_made(self, record: Record) -> bool:
        known, facts = record.hashes_of(self.output), self.facts
        return bool(known) and (
            facts.as_written() in known
            or facts.fingerprint() in known
            or not known.isdisjoint(version_1.fingerprints(facts))
        )


@dataclass(frozen=True)
class Settings:
    """What the command line says for every row."""

    defaults: Mapping[str, object]  # for the fields that a row leaves blank
    seed: int
    extension: str
    model: ModelIdentity


def _task_of(cells: Mapping[str, str]) -> str:
    if "melody" in cells:
        return "sing"
    if "source" not in cells:
        return "synthesize"
    return "edit" if "source_text" in cells else "restyle" if "style" in cells else "convert"


def _slashed(cell: str) -> str:
    return cell.replace("\\", "/")


class Planner:
    def __init__(self, manifest: Path, settings: Settings) -> None:
        self._folder = manifest if manifest.is_dir() else manifest.parent
        self._settings = settings
        self._inputs = {manifest}
        self._checksum = cache(self._read_checksum)
        self._voice = cache(self._check_voice)
        self._bundled = set(names.bundled().values())
        self.outputs: set[str] = set()
        self.problems: dict[str, str] = {}  # by row

    @contextmanager
    def _noting_problems(self, label: str) -> Iterator[None]:
        try:
            yield
        except (Vevo2Error, OSError, ValueError) as error:  # the last two are a path's
            self.problems[label] = one_line(error)

    def _read_checksum(self, path: Path) -> str:
        if not path.is_file():
            raise InputError(f"there is no file {path}")
        self._inputs.add(path)
        try:
            return checksum_of(path)
        except OSError as error:
            raise InputError(f"{path} cannot be read: {one_line(error)}") from error

    def _check_voice(self, name: str, transcript: str | None) -> tuple[VoiceFile, bool] | str:
        """The file and whether it gives a style, or the problem: many rows may share either."""
        try:
            file = VoiceFile(names.resolve(_slashed(name), self._folder), transcript)
            self._checksum(file.path)
            return file, file.load().transcript is not None
        except InputError as error:
            return str(error)

    def _voices(self, order: Order, fields: Mapping[str, object]) -> dict[str, VoiceFile]:
        given = {"voice": names.DEFAULT} | dict(fields)
        voices = {}
        for role in VOICES:
            if role in given and TASKS[order.task].takes(role):
                found = self._voice(str(given[role]), order.transcript_of(role))
                if isinstance(found, str):
                    raise InputError(found)
                voices[role], has_style = found
                if not has_style and (role == "style" or (order.task == "convert" and order.text)):
                    raise InputError(f"{given[role]} gives a style only with its {role}_text")
        return voices

    def _content_of(self, path: Path) -> str:
        """A bundled voice goes by its name, since a release may save it again."""
        return path.stem if path in self._bundled else self._checksum(path)

    def _path(self, cell: str) -> Path:
        return self._folder / user_path(_slashed(cell))

    def _fields(self, task: str, cells: dict[str, str]) -> dict[str, object]:
        if file := cells.pop("text_file", None):
            if "text" in cells:
                raise InputError("give text or text_file, not both")
            self._checksum(self._path(file))
            cells["text"] = read_text_file(str(self._path(file).absolute()))
        defaults = {
            field: value
            for field, value in self._settings.defaults.items()
            if task in TASKS and TASKS[task].takes(field)
        }
        if "voice" in cells or "voice_text" in cells:  # the two belong together
            defaults.pop("voice_text", None)
        return defaults | cells

    def _job(self, row: Row, number: int) -> Job:
        if row.problem:
            raise InputError(row.problem)
        cells, settings = dict(row.cells), self._settings
        task, named = cells.pop("task", _task_of(cells)).lower(), cells.pop("output", None)
        output = output_name(named or f"{number:04}", settings.extension)
        fields = self._fields(task, cells)
        order = Order.read(task, fields)
        voices = self._voices(order, fields)
        recordings = {field: self._path(cells[field]) for field in RECORDINGS if field in cells}
        files = {role: voice.path for role, voice in voices.items()} | recordings
        contents = {field: self._content_of(path) for field, path in files.items()}
        facts = RowFacts(order, named and output, settings.seed, contents, settings.model)
        order = replace(order, options=replace(order.options, seed=facts.seed))
        return Job(row.label, output, order, voices, next(iter(recordings.values()), None), facts)

    def unfinished_jobs(self, rows: list[Row], record: Record) -> list[Job]:
        """Of use only if there are no `problems` afterwards."""
        jobs, unfinished = [], []
        for number, row in enumerate(rows, 1):
            with self._noting_problems(row.label):
                jobs.append(self._job(row, number))
        claims = Claims(record.folder, self._inputs)
        for job in jobs:
            with self._noting_problems(job.label):
                claims.claim(job.output, job.label)
                self.outputs.add(job.output)
                if not job.is_made(record):
                    unfinished.append(job)
        return unfinished
