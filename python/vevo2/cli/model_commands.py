"""The commands that are about a model or the machine, and make no sound."""

import json
import time
from dataclasses import asdict
from typing import Annotated, Any

from typer import Argument, Option

from vevo2.cli.arguments import read_text, read_voice
from vevo2.cli.console import progress_bars, report_fields, say
from vevo2.cli.flags import Json, ModelFlags, TextFile, control_flags
from vevo2.errors import EngineError
from vevo2.options import SamplingControls, check_controls

NEXT_LINE = "\n" + 19 * " "  # of one fact


def tokens(
    *,
    text: Annotated[
        str | None, Argument(metavar="TEXT", help="Or --text-file, or standard input.")
    ] = None,
    text_file: TextFile = None,
    voice: Annotated[
        str | None,
        Option(metavar="FILE|NAME", help="Continue this voice's style; by default none."),
    ] = None,
    voice_text: Annotated[
        str | None, Option(metavar="TEXT", help="What its recording says.")
    ] = None,
    melody: Annotated[str | None, Option(metavar="FILE", help="Follow this melody.")] = None,
    controls: Annotated[dict[str, Any], control_flags(SamplingControls)],
    loading: ModelFlags,
    as_json: Annotated[bool, Option("--json", help="Add the seed, counts and times.")] = False,
) -> None:
    """Print a text's content-style codes as JSON."""
    started = time.perf_counter()
    check_controls(controls)
    words, style = read_text(text, text_file), read_voice(voice, voice_text)
    model = loading.load()
    with progress_bars() as progress:
        codes = model.generate_content_style(words, style, melody, None, progress, **controls)
    assert model.last_report is not None
    report = {"codes": codes.tolist()} | report_fields(model.last_report, started)
    print(json.dumps(report if as_json else report["codes"]))


def export(
    *,
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="A name ending in .gguf.")
    ],
    loading: ModelFlags,
) -> None:
    """Write the whole model, with Whisper, as one GGUF file for use offline."""
    from vevo2.checkpoint.sources import LICENCES

    model = loading.load()
    with progress_bars() as progress:
        model.export(output, progress=progress)
    say(f"{output}: {_plain(model.storage)}")
    if licence := LICENCES.get(name := model.ar.source.name):
        say(f"It is made from {name}: {licence}.")


def info(
    *,
    loading: ModelFlags,
    check: Annotated[
        bool,
        Option("--check", help="Check each device and, with --model, that the model speaks."),
    ] = False,
    as_json: Json = False,
) -> None:
    """Show the devices, the kernels in use and, with --model, the checkpoint."""
    facts, failures = loading.describe(), list[str]()
    if check:
        facts |= _device_checks(loading, as_json, failures)
    if check and loading.model is not None:
        facts |= _model_check(loading, as_json, failures)
    if as_json:
        print(json.dumps(facts))
    else:
        for name, value in facts.items():
            print(f"{name.replace('_', ' '):<19}{_plain(value)}")
    if failures:
        raise EngineError("; ".join(failures))


def _device_checks(loading: ModelFlags, as_json: bool, failures: list[str]) -> dict[str, object]:
    from vevo2.pipeline.self_check import check_devices  # which imports every stage

    checks = check_devices(loading.threads)
    failures += [f"{result.device}: {result.failure}" for result in checks if result.failure]
    if as_json:
        return {"check": list(map(asdict, checks))}
    return {
        f"check {each.device}": f"{'FAILED' if each.failure else 'ok'}  {_shares(each.errors)}"
        for each in checks
    }


def _model_check(loading: ModelFlags, as_json: bool, failures: list[str]) -> dict[str, object]:
    with loading.load() as model, progress_bars() as progress:
        result = model.check(progress)
    if result.failures:
        failures.append(f"{loading.model} failed its check: {'; '.join(result.failures)}")
    if as_json:
        return {"model_check": asdict(result)}
    lines: dict[str, object] = {}
    for task, trial in result.trials.items():
        words = f"{trial.word_errors} errors in {trial.words} words"
        timing = f"{trial.audio_seconds:.1f} s of audio in {trial.seconds:.1f} s"
        lines[task] = f"{'words not checked' if trial.heard is None else words}; {timing}"
    if others := dict(result.from_f32):
        divergence = f"ar {others.pop('ar'):.4f} (KL)"
        lines["from f32"] = ", ".join(filter(None, [divergence, _shares(others)]))
    if result.from_converged:
        lines["from converged"] = _shares(result.from_converged)
    if result.notes:
        lines["notes"] = NEXT_LINE.join(result.notes)
    is_whole = any(trial.heard is not None for trial in result.trials.values())
    verdict = "ok" if is_whole else "ok, but its words were not checked"
    return lines | {"check model": "FAILED" if result.failures else verdict}


def _shares(errors: dict[str, float]) -> str:
    return ", ".join(f"{name} {error:.2%}" for name, error in errors.items())


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_plain(item)}" for key, item in value.items())
    if isinstance(value, list):
        between = NEXT_LINE if value and isinstance(value[0], dict) else " "
        return between.join(map(_plain, value))
    return str(value)
