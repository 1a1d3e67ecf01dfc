"""`vevo2 batch`."""

import json
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from vevo2.cli.flags import (
    ModelFlags,
    RenderFlags,
    SamplingFlags,
    Shift,
    VoiceFlags,
    pitch_shift_from,
)
from vevo2.cli.inputs import read_voice
from vevo2.cli.running import require_extra, say, warn_if_demo
from vevo2.errors import GenerationError, InputError, Vevo2Error, one_line

if TYPE_CHECKING:
    from vevo2.batch.identity import ModelIdentity
    from vevo2.batch.plan import Job, Settings
    from vevo2.batch.record import Record
    from vevo2.batch.worker import Performer

MOST_PROBLEMS_SHOWN = 50


@dataclass
class RowSampling(SamplingFlags):
    seed: Annotated[int, Option(help="Each row with no seed derives its own from this.")] = 0


@dataclass
class BatchFlags(RenderFlags):
    output: Annotated[str, Option("--output", "-o", metavar="DIR", help="For the results.")]
    sampling: RowSampling


def _weights_of(name: str | None) -> object:
    """Local ones go by their files, so that new weights under an old name count."""
    from vevo2.common.files import user_path

    if name is None or not (path := user_path(name)).exists():
        return name
    files = [path] if path.is_file() else path.rglob("*.safetensors")
    return sorted((file.stat().st_size, file.stat().st_mtime_ns) for file in files)


def _model_identity(loading: ModelFlags) -> "ModelIdentity":
    from vevo2.batch.identity import ModelIdentity

    model = "mini" if loading.model == "mini" else _weights_of(loading.model)
    return ModelIdentity(model, loading.storage, _weights_of(loading.whisper))


def _settings(flags: BatchFlags, speaker: VoiceFlags, shift: str, audio_format: str) -> "Settings":
    from vevo2.audio.writing import FORMATS
    from vevo2.batch.plan import Settings
    from vevo2.voices import names

    extension = "." + audio_format.lower().removeprefix(".")
    if extension not in FORMATS:
        raise InputError(f"--format is one of {', '.join(each[1:] for each in FORMATS)}")
    defaults: dict[str, object] = {**flags.controls(), **asdict(flags.sampling)}
    del defaults["options"], defaults["seed"]
    defaults["pitch_shift"] = pitch_shift_from(shift)
    read_voice(speaker.voice, speaker.voice_text)  # if it is wrong, one error and not one a row
    if speaker.voice is not None:  # typed here, so not relative to the manifest
        defaults["voice"] = names.resolve(speaker.voice).absolute()
        defaults["voice_text"] = speaker.voice_text
    given = {field: value for field, value in defaults.items() if value is not None}
    return Settings(given, flags.sampling.seed, extension, _model_identity(flags.loading))


def _plan(manifest: Path, settings: "Settings", record: "Record") -> tuple[list["Job"], set[str]]:
    """The jobs that are left, and every row's output."""
    from vevo2.batch.manifest import read_rows
    from vevo2.batch.plan import Planner

    rows = read_rows(manifest, record.folder, settings.extension)
    planner = Planner(manifest, settings)
    jobs = planner.unfinished_jobs(rows, record)
    bad = [row.label for row in rows if row.label in planner.problems]
    for label in bad[:MOST_PROBLEMS_SHOWN]:
        say(f"{label}: {planner.problems[label]}")
    if bad:
        raise InputError(f"{manifest}: {len(bad)} of {len(rows)} rows are wrong, so none was run")
    return jobs, planner.outputs


def _mention_left_over(outputs: list[str]) -> None:
    if outputs:
        more = len(outputs) - MOST_PROBLEMS_SHOWN
        names = ", ".join(outputs[:MOST_PROBLEMS_SHOWN]) + (f" and {more} more" if more > 0 else "")
        say(f"No row makes these files any more, and they are left as they are: {names}")


def _warn_if_cloning(model_name: str | None, jobs: list["Job"]) -> None:
    from vevo2.voices import names

    bundled = set(names.bundled().values())
    own = (file for job in jobs for file in job.voices.values() if file.path not in bundled)
    if file := next(own, None):
        warn_if_demo(model_name, file.load())


@contextmanager
def _performer(
    loading: ModelFlags, address: str | None, workers: int | None
) -> Iterator["Performer"]:
    if address is None:
        from vevo2.batch.worker import Worker

        worker = Worker(loading.load)
        worker.open()
        yield worker
        return
    from vevo2.batch.ray_connection import connected

    with connected(address):
        from vevo2.batch.cluster import Cluster, share_of_cluster

        share = share_of_cluster(workers, loading.threads, use_gpus=loading.device != "cpu")
        cluster = Cluster(replace(loading, threads=share.threads).load, share)
        cluster.open()
        yield cluster


@contextmanager
def _progress_bar(done: int, total: int) -> Iterator[Callable[[], None]]:
    from rich import progress
    from rich.console import Console

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    console, hidden = Console(stderr=True), not sys.stderr.isatty()
    with progress.Progress(
        "Rows", *columns, console=console, transient=True, disable=hidden
    ) as bar:
        rows = bar.add_task("", completed=done, total=total)
        yield lambda: bar.advance(rows)


def _cause(error: BaseException) -> str:
    kind = "" if isinstance(error, Vevo2Error) else f"{type(error).__name__}: "
    return kind + one_line(error)


def batch(
    *,
    manifest: Annotated[
        str,
        Argument(metavar="MANIFEST", help="CSV or JSON Lines, or a folder of audio to convert."),
    ],
    flags: BatchFlags,
    audio_format: Annotated[
        str, Option("--format", metavar="EXT", help="For an output with no extension.")
    ] = "wav",
    speaker: VoiceFlags,
    pitch_shift: Shift = "auto",
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster; local starts one.")
    ] = None,
    workers: Annotated[
        int | None, Option(min=1, max=1000, help="Ray actors; by default one a GPU or a node.")
    ] = None,
) -> None:
    """Run a job for each row. Run it again to go on. Options fill the rows' blanks."""
    from vevo2.batch.record import Record
    from vevo2.batch.scheduler import run_jobs
    from vevo2.common.files import user_path

    started = time.perf_counter()
    if flags.output == "-":
        raise InputError("a batch writes to a folder, not to standard output")
    if ray is not None:
        require_extra("ray", "ray")
    elif workers is not None:
        raise InputError("--workers needs --ray")
    settings = _settings(flags, speaker, pitch_shift, audio_format)
    record = Record(user_path(flags.output))
    jobs, outputs = _plan(user_path(manifest), settings, record)
    rows, left_over = len(outputs), record.made_besides(outputs)
    record.tidy(outputs)
    kept, failures, seconds = rows - len(jobs), [], Counter[str]()
    _warn_if_cloning(flags.loading.model, jobs)
    if jobs:
        with (
            record.open(),
            _performer(flags.loading, ray, workers) as performer,
            _progress_bar(kept, rows) as advance,
            closing(run_jobs(jobs, performer, record)) as outcomes,
        ):
            for job, outcome in outcomes:
                if isinstance(outcome, BaseException):
                    failures.append({"row": job.label, "error": _cause(outcome)})
                    say(f"{job.label}: {_cause(outcome)}")
                else:
                    seconds.update(outcome.seconds)
                advance()

    _mention_left_over(left_over)
    made, elapsed = len(jobs) - len(failures), time.perf_counter() - started
    if flags.json:
        times = {stage: round(s, 4) for stage, s in {**seconds, "total": elapsed}.items()}
        counts = {"made": made, "kept": kept, "failed": failures, "left_over": left_over}
        print(json.dumps(counts | {"seconds": times}))
    else:
        say(f"{flags.output}: {made} made in {elapsed:.1f} s, {kept} already done")
    if failures:
        raise GenerationError(f"{len(failures)} of {rows} rows failed")
