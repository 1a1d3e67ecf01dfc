"""A 200-row batch against 200 API calls in a loop, and where the time of each goes."""

import argparse
import json
import tempfile
import time
from collections import Counter
from pathlib import Path

import vevo2
from measuring import Limits, Targets, run_cli
from vevo2.runtime.cores import thread_count
from vevo2.stages.schedule import GRIDS

SENTENCES = (Path(__file__).parents[1] / "tests/data/sentences.txt").read_text().splitlines()
VOICES = "john", "ljspeech"
SPEED_UP = 1.5
FLOW_SHARE = 0.9  # of the batch's time: past this, nothing else is left to gain


def flow_operations(sizes: dict[str, int], voice: vevo2.Voice, audio: vevo2.Audio) -> float:
    """In the layers' products and attention, for each step with and without the voice."""
    width, own = sizes["width"], 50 * audio.seconds
    passes = own + 50 * voice.timbre.seconds, own
    return (
        GRIDS["default"].steps
        * sizes["layers"]
        * sum(2 * n * (16 * width**2 + 2 * n * width) for n in passes)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("--threads", type=int, default=thread_count(None))
    parser.add_argument("--rows", type=int, default=200)
    arguments, targets = parser.parse_args(), Targets()
    rows = [
        {
            "text": SENTENCES[i % len(SENTENCES)],
            "voice": VOICES[i // 20 % 2],
            "seed": i,
            "output": i,
        }
        for i in range(arguments.rows)
    ]
    model = vevo2.load(arguments.checkpoint, threads=arguments.threads)
    voices = {name: vevo2.Voice.load(name) for name in VOICES}
    for voice in voices.values():
        model.synthesize("Hello.", voice, steps=1)
    stages, operations, in_loop = Counter[str](), 0.0, 0.0

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def loop(part: list[dict[str, object]]) -> None:
            nonlocal operations, in_loop
            for row in part:
                start, voice = time.perf_counter(), voices[row["voice"]]
                options = vevo2.GenerationOptions(seed=row["seed"])
                audio = model.synthesize(row["text"], voice, options=options)
                audio.save(folder / f"{row['output']}.wav")
                in_loop += time.perf_counter() - start
                stages.update(audio.report.seconds)
                operations += flow_operations(model.describe()["flow"], voice, audio)

        # Half of the loop on each side of the batch, so that a drift in speed favours neither.
        loop(rows[::2])
        (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        command = ["batch", folder / "rows.jsonl", "-o", folder / "out", "--json"]
        command += ["--model", arguments.checkpoint, "--threads", arguments.threads]
        _, in_batch, peak = run_cli(command)
        loop(rows[1::2])
        files = list(folder.glob("*.wav"))
        differing = sum(f.read_bytes() != (folder / "out" / f.name).read_bytes() for f in files)

    stages["the rest"] = in_loop - stages.total()
    print(f"the loop, warm: {in_loop:.1f} s;", {stage: round(s, 1) for stage, s in stages.items()})
    print(f"the batch, with its start and loading: {in_batch:.1f} s, peak {peak:.2f} GB")
    rate, limit = operations / stages["flow"] / 1e9, Limits(arguments.threads).measure("int8")
    print(f"the flow model: {rate:.0f} Gop/s, {rate / limit:.0%} of the int8 limit")
    print(f"with nothing but the flow model, the gain would be {in_loop / stages['flow']:.2f}x")
    targets.at_most("rows that differ from the loop's", differing, 0)
    if in_loop / in_batch >= SPEED_UP:
        targets.at_least("the batch, times the loop", in_loop / in_batch, SPEED_UP)
    else:
        print(f"the batch is {in_loop / in_batch:.2f}x the loop, short of {SPEED_UP}x, so:")
        targets.at_least(
            "the flow model's share of the batch", stages["flow"] / in_batch, FLOW_SHARE
        )
    targets.finish()


if __name__ == "__main__":
    main()
