"""The standard job against the machine's limit; its memory; other sizes, by the API and the CLI."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import vevo2
from measuring import Limits, Targets, medians, run_cli, seconds_of
from standard_job import OTHER_TERAFLOP, STEP_TERAFLOP, StandardJob, job_parser
from vevo2.stages.schedule import GRIDS

REPLY = vevo2.GenerationOptions(seed=0, min_new_tokens=25, max_new_tokens=25)
CONVERTED_SAMPLES = 20 * 24_000


def time_by_the_api(job: StandardJob, model: vevo2.Model, targets: Targets) -> None:
    arguments, stages = job.arguments, []
    voice = vevo2.Voice(arguments.voice, arguments.voice_text)
    source = np.resize(voice.clip.samples, CONVERTED_SAMPLES), 24_000
    model.encode_voice(voice)
    work = {
        "default": lambda: stages.append(job.run(model).report.seconds),
        "fast": partial(job.run, model, quality="fast"),
        "a 2 s reply": partial(model.synthesize, "Yes, I can do that.", voice, options=REPLY),
        "converting 20 s": partial(model.convert, source, voice),
    }
    rivals = {name: partial(seconds_of, run) for name, run in work.items()}
    limit = partial(Limits(arguments.threads).measure, "int8")
    found = medians(rivals | {"Gop/s": limit}, arguments.runs)
    seconds = {name: float(np.median([run[name] for run in stages])) for name in stages[-1]}
    print({name: round(value, 2) for name, value in (found | seconds).items()})

    flow = GRIDS["default"].steps * STEP_TERAFLOP
    for name, teraflop, taken, least in (
        ("the standard job", flow + OTHER_TERAFLOP, found["default"], 0.54),
        ("its flow model", flow, seconds["flow"], 0.7),
    ):
        targets.at_least(
            f"{name}, of the int8 limit", 1000 * teraflop / taken / found["Gop/s"], least
        )
    targets.at_least("fast quality, times the default", found["default"] / found["fast"], 1.45)


def main() -> None:
    job, targets = StandardJob(job_parser(__doc__, runs=3).parse_args()), Targets()
    model = job.load()
    time_by_the_api(job, model, targets)

    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "out.wav"
        for load, most in ("converting", 5), ("cached", 2.5):
            report, _, peak = run_cli(job.command(output), VEVO2_CACHE=folder)
            loading = json.loads(report)["seconds"]["load"]
            print(f"{load} load: {loading:.2f} s")
            targets.at_most(f"peak memory with a {load} load, GB", peak, most)
        targets.at_most("loading every stage from the cache, s", loading, 0.7)
        print("audio s | API s | CLI s | CLI peak GB")
        for tokens in 13, 313:
            api = seconds_of(partial(job.run, model, tokens))
            _, cli, peak = run_cli(job.command(output, tokens), VEVO2_CACHE=folder)
            print(f"{tokens / 12.5:.0f} | {api:.1f} | {cli:.1f} | {peak:.2f}", flush=True)

    for name, words in ("import vevo2", ["-c", "import vevo2"]), ("--help", ["-m", "vevo2", "-h"]):
        start = partial(subprocess.check_output, [sys.executable, *words])
        targets.at_most(f"{name}, s", medians({name: partial(seconds_of, start)}, 5)[name], 0.3)
    targets.finish()


if __name__ == "__main__":
    main()
