"""Two commands at once with their default threads, beside two that each keep to half the cores."""

import subprocess
import sys
import tempfile
from functools import partial

from measuring import Targets, medians, parser_for, seconds_of
from standard_job import TEXT


def speak_at_once(command: list[object], processes: int, *flags: object) -> None:
    with tempfile.TemporaryDirectory() as folder:
        running = [
            subprocess.Popen([*map(str, [*command, *flags]), "-o", f"{folder}/{index}.wav"])
            for index in range(processes)
        ]
        statuses = [process.wait() for process in running]
        if any(statuses):
            sys.exit("a command failed")


def main() -> None:
    parser = parser_for(__doc__, runs=3)
    parser.add_argument("--codes", type=int, default=125)
    arguments, targets = parser.parse_args(), Targets()
    command = [sys.executable, "-m", "vevo2", "synthesize", TEXT, "--model", arguments.checkpoint]
    command += ["--min-new-tokens", arguments.codes, "--max-new-tokens", arguments.codes]
    speak = partial(speak_at_once, [*command, "--seed", 0])
    speak(1, "--steps", 1)  # fills the cache
    rivals = {
        "alone": partial(speak, 1),
        "two": partial(speak, 2),
        "two on half": partial(speak, 2, "--threads", max(1, arguments.threads // 2)),
    }
    seconds = medians({n: partial(seconds_of, run) for n, run in rivals.items()}, arguments.runs)
    print("seconds:", {name: round(value, 2) for name, value in seconds.items()})
    targets.at_most("two at once, times two on half", seconds["two"] / seconds["two on half"], 1.25)
    targets.finish()


if __name__ == "__main__":
    main()
