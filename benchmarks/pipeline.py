"""The standard job against the machine's limit; its memory; other sizes, by the API and the CLI."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from measuring import Limits, Targets, medians, run_cli, seconds_of
from standard_job import TERAFLOP, StandardJob, job_parser


def main() -> None:
    arguments = job_parser(__doc__, runs=3).parse_args()
    job, targets, limits = StandardJob(arguments), Targets(), Limits(arguments.threads)
    model = job.load()
    found = medians(
        {
            "fast": partial(seconds_of, partial(job.run, model, quality="fast")),
            "limit": partial(limits.measure, "int8"),
            "default": partial(seconds_of, partial(job.run, model)),
        },
        arguments.runs,
    )
    print("stages, s:", {name: round(s, 2) for name, s in model.last_report.seconds.items()})
    at_the_limit = 1000 * TERAFLOP / found["limit"]
    print(f"{at_the_limit / found['default']:.0%} of the int8 limit ({found['limit']} Gop/s)")
    targets.at_most("the standard job, s", found["default"], at_the_limit / 0.48)
    targets.at_most("the standard job at fast quality, s", found["fast"], 10)
    targets.at_least("fast quality, times the default", found["default"] / found["fast"], 3)

    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "out.wav"
        for load, most in ("converting", 5), ("cached", 2.8):
            report, _, peak = run_cli(job.command(output), VEVO2_CACHE=folder)
            print(f"{load} load: {json.loads(report)['seconds']['load']:.1f} s")
            targets.at_most(f"peak memory with a {load} load, GB", peak, most)
        print("audio s | API s | CLI s | CLI peak GB")
        for tokens in 13, 125, 313:
            api = seconds_of(partial(job.run, model, tokens))
            _, cli, peak = run_cli(job.command(output, tokens), VEVO2_CACHE=folder)
            print(f"{tokens / 12.5:.0f} | {api:.1f} | {cli:.1f} | {peak:.2f}", flush=True)

    for name, words in ("import vevo2", ["-c", "import vevo2"]), ("--help", ["-m", "vevo2", "-h"]):
        start = partial(subprocess.check_output, [sys.executable, *words])
        targets.at_most(f"{name}, s", medians({name: partial(seconds_of, start)}, 5)[name], 0.3)
    targets.finish()


if __name__ == "__main__":
    main()
