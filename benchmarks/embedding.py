"""For programs that keep a model loaded: a Python stage's cost, stopping, memory and bad files."""

import _thread
import contextlib
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import psutil

import vevo2
from measuring import Targets, medians
from standard_job import NEW_TOKENS, TEXT, StandardJob, job_parser
from vevo2.sampling import RepetitionAware, chain_of

TESTS = Path(__file__).parents[1] / "tests"
REQUESTS, WARM_UP = 2000, 100
# Seconds into each stage. Those of the flow model fall in a step's middle.
STOPS = ("features", 0), ("whisper", 0.3), ("codes", 0), ("ar", 0.05), ("ar", 0.4)
STOPS += ("flow", 0.1), ("flow", 0.9), ("vocoder", 0.02)


def time_a_python_stage(model: vevo2.Model, runs: int, targets: Targets) -> None:
    results = []

    def seconds(*stages: Callable[..., None]) -> float:
        chain = [*stages, *chain_of(vevo2.GenerationOptions())]
        options = vevo2.GenerationOptions(
            seed=0, sampler=chain, min_new_tokens=NEW_TOKENS, max_new_tokens=NEW_TOKENS
        )
        results.append(model.generate_content_style(TEXT, options=options).tolist())
        return model.last_report.seconds["ar_decode"]

    found = medians({"without": seconds, "with": partial(seconds, lambda *_: None)}, runs)
    print("decode, s:", {name: round(value, 4) for name, value in found.items()})
    targets.at_most("runs whose codes differ", sum(each != results[0] for each in results), 0)
    cost = 100 * (found["with"] / found["without"] - 1)
    targets.at_most("a do-nothing stage ahead of the chain, % of decode", cost, 3)


def seconds_to_stop(job: Callable[..., object], stage: str, delay: float, ctrl_c: bool) -> float:
    cancel, asked = threading.Event(), []

    def stop() -> None:
        asked.append(time.perf_counter())
        _thread.interrupt_main() if ctrl_c else cancel.set()

    def progress(now: str, *_: object) -> None:
        if now == stage and timer.ident is None:
            timer.start()

    timer = threading.Timer(delay, stop)
    try:
        job(cancel=cancel, progress=progress, steps=2 if stage == "vocoder" else 32)
    except (vevo2.CancelledError, KeyboardInterrupt):
        return time.perf_counter() - asked[0]
    raise RuntimeError(f"the job ended before it was stopped in {stage}")


def time_stopping(job: Callable[..., vevo2.Audio], targets: Targets) -> None:
    expected = job(steps=2).samples
    for name, ctrl_c in ("a cancel", False), ("Ctrl-C", True):
        found = [(stage, seconds_to_stop(job, stage, delay, ctrl_c)) for stage, delay in STOPS]
        print(f"{name}, s:", ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in found))
        targets.at_most(f"{name}, the slowest stop, s", max(s for _, s in found), 0.5)
    targets.at_most("samples that differ afterwards", np.sum(job(steps=2).samples != expected), 0)


def one_request(model: vevo2.Model, sentences: list[str], index: int) -> None:
    random, cancel = np.random.default_rng(index), threading.Event()
    text, stage = str(random.choice(sentences)), random.choice(["ar", "flow", "vocoder"])
    sound = random.normal(0, 0.1, random.integers(24_000, 72_000)).astype(np.float32), 24_000
    options = partial(vevo2.GenerationOptions, seed=index)
    speak = partial(model.synthesize, text, "john", steps=1, options=options())
    tokens = partial(model.generate_content_style, text)
    requests = [
        speak,
        lambda: model.synthesize([text, "Good night."], steps=1, options=options()),
        lambda: model.convert(sound, "john", steps=1, options=options()),
        lambda: model.sing("La la la.", sound, steps=1, options=options(max_new_tokens=30)),
        lambda: tokens(options=options(sampler=[RepetitionAware(), *chain_of(options())])),
        lambda: tokens(options=options(), watch={"ar.logits": slice}),
        lambda: next(model.generate_content_style_stream(text, options=options())),
        lambda: speak(cancel=cancel, progress=lambda now, *_: now == stage and cancel.set()),
        lambda: tokens(options=options(sampler=[lambda *_: 1 / 0])),
        lambda: model.convert(random.bytes(5000)),
        lambda: model.render([-1]),
    ]
    with contextlib.suppress(vevo2.Vevo2Error, ZeroDivisionError):
        requests[index % len(requests)]()


def measure_memory(threads: int, targets: Targets) -> None:
    model, resident = vevo2.load("mini", threads=threads), []
    sentences = (TESTS / "data/sentences.txt").read_text().splitlines()
    for index in range(REQUESTS):
        one_request(model, sentences, index)
        resident.append(psutil.Process().memory_info().rss / 1e6)
    marks = range(WARM_UP, REQUESTS + 1, WARM_UP)
    print("resident MB after each 100:", [round(resident[mark - 1], 1) for mark in marks])
    growth = 100 * (resident[-1] / resident[WARM_UP - 1] - 1)
    targets.at_most(f"growth from request {WARM_UP} to {REQUESTS}, %", growth, 2)


def time_broken_checkpoints(targets: Targets) -> None:
    sys.path.append(str(TESTS))
    from breakages import BREAKAGES, Workbench

    with tempfile.TemporaryDirectory() as folder, Workbench(Path(folder)) as bench:
        seconds = {name: bench.use_broken(breakage)[2] for name, breakage in BREAKAGES.items()}
    slowest = max(seconds, key=seconds.__getitem__)
    targets.at_most(f"the slowest of {len(seconds)} refusals ({slowest}), s", seconds[slowest], 5)


def main() -> None:
    parser = job_parser(__doc__, runs=21)
    parts = ["memory", "refusals", "stage", "stopping"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments, targets = parser.parse_args(), Targets()
    if "memory" in arguments.only:  # first, in a process that has held nothing larger
        measure_memory(arguments.threads, targets)
    if "refusals" in arguments.only:
        time_broken_checkpoints(targets)
    if {"stage", "stopping"} & set(arguments.only):
        job = StandardJob(arguments)
        model = job.load()
        if "stage" in arguments.only:
            time_a_python_stage(model, arguments.runs, targets)
        if "stopping" in arguments.only:
            time_stopping(partial(job.run, model), targets)
    targets.finish()


if __name__ == "__main__":
    main()
