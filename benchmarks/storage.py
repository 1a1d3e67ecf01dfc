"""Each storage type's error against f32, on mini and on a checkpoint; its speed and memory."""

import json
import tempfile
from pathlib import Path

import vevo2
from measuring import Targets, run_cli
from standard_job import NEW_TOKENS, TEXT, StandardJob, job_parser
from vevo2.pipeline.distances import Probe, stage_distance
from vevo2.runtime.storage import DEFAULT_STORAGE, STORAGE_TYPES

COLUMNS = {"ar": "AR KL", "whisper": "Whisper's states", "flow": "Mel", "vocoder": "Wave"}


def errors_by_storage(checkpoint: str, voice: vevo2.Voice) -> dict[str, dict[str, float]]:
    model = vevo2.load(checkpoint, storage="f32")
    probe, codes = Probe.of(model._pipeline, voice, TEXT), model.encode_content_style(voice.clip)
    exact, errors = {stage: probe.output(stage, model._pipeline) for stage in COLUMNS}, {}
    for storage in STORAGE_TYPES:
        model = vevo2.load(checkpoint, storage=storage)
        errors[storage] = {
            column: stage_distance(stage, probe.output(stage, model._pipeline), exact[stage])
            for stage, column in COLUMNS.items()
        }
        errors[storage]["Codes changed"] = (model.encode_content_style(voice.clip) != codes).mean()
    return errors


def print_errors(checkpoint: str, voice: vevo2.Voice) -> dict[str, dict[str, float]]:
    errors = errors_by_storage(checkpoint, voice)
    print(f"| {checkpoint} |", " | ".join(errors["f32"]), "|")
    for storage, row in errors.items():
        divergence, *shares = row.values()
        print(f"| {storage} | {divergence:.4f} |", " | ".join(f"{s:.2%}" for s in shares), "|")
    return errors


def print_costs(job: StandardJob) -> None:
    print("| Storage | Job, s | AR, tokens/s | Peak, GB |")
    for storage in STORAGE_TYPES:
        with tempfile.TemporaryDirectory() as folder:
            report, _, peak = run_cli(
                [*job.command(Path(folder) / "out.wav"), "--storage", storage]
            )
        seconds = json.loads(report)["seconds"]
        total, rate = seconds["total"] - seconds["load"], NEW_TOKENS / seconds["ar_decode"]
        print(f"| {storage} | {total:.1f} | {rate:.0f} | {peak:.1f} |", flush=True)


def main() -> None:
    arguments, targets = job_parser(__doc__, runs=1).parse_args(), Targets()
    trained, given = (
        print_errors(checkpoint, vevo2.Voice(arguments.voice, arguments.voice_text))
        for checkpoint in ("mini", arguments.checkpoint)
    )
    targets.at_most("mini's wave by default", trained[DEFAULT_STORAGE["vocoder"]]["Wave"], 0.01)
    for errors, name in (trained, "Mel"), (given, "Whisper's states"):
        targets.at_most(f"{name} at q8_h, as at q8_0", errors["q8_h"][name], errors["q8_0"][name])
    print_costs(StandardJob(arguments))
    targets.finish()


if __name__ == "__main__":
    main()
