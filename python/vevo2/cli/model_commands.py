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
        bool, Option("--check", help="Run mini on each device, against the CPU.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show the devices, the kernels in use and, with --model, the checkpoint."""
    facts, checks = loading.describe(), []
    if check:
        from vevo2.pipeline.self_check import check_devices  # which imports every stage

        checks = check_devices(loading.threads)
    if as_json:
        print(json.dumps(facts | ({"check": list(map(asdict, checks))} if check else {})))
    else:
        for result in checks:
            errors = ", ".join(f"{stage} {error:.2%}" for stage, error in result.errors.items())
            facts[f"check {result.device}"] = f"{'FAILED' if result.failure else 'ok'}  {errors}"
        for name, value in facts.items():
            print(f"{name.replace('_', ' '):<19}{_plain(value)}")
    if failures := [f"{result.device}: {result.failure}" for result in checks if result.failure]:
        raise EngineError("; ".join(failures))


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_plain(item)}" for key, item in value.items())
    if isinstance(value, list):
        between = "\n" + 19 * " " if value and isinstance(value[0], dict) else " "
        return between.join(map(_plain, value))
    return str(value)
