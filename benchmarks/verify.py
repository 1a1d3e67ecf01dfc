"""mini's word errors on a text that is hard for it, with and without `verify`."""

import argparse
import time

import vevo2
from from_tests import Judge
from measuring import Targets

# Repeated words, tongue twisters and long words: it skips, repeats and slurs these.
SENTENCES = (
    "She said that that was that, and that was all.",
    "It was very, very, very, very cold.",
    "Six thick thistle sticks stood in the street.",
    "The rural juror rarely worries.",
    "Red leather, yellow leather, red leather.",
    "We had had enough, and they had had more.",
    "Statistically, specificity is particularly necessary.",
    "No, no, no, not now, not ever.",
    "Which witch wished which wicked wish?",
    "The colonel's yacht is in the archipelago.",
    "Fresh fried fish, fish fresh fried.",
    "Round and round and round and round it goes.",
)
TEXT = "\n\n".join(SENTENCES)  # a part each


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voice", default="john")
    parser.add_argument("--seed", type=int, default=0)
    arguments, targets = parser.parse_args(), Targets()
    model, judge, errors = vevo2.load("mini", threads=1), Judge(), {}
    print("| verify | Word errors | Retries | Parts that still differ | CPU, s |")
    for verify in False, True:
        started = time.process_time()
        audio = model.synthesize(TEXT, arguments.voice, seed=arguments.seed, verify=verify)
        seconds, report = time.process_time() - started, audio.report
        errors[verify] = judge.long_error_rate(" ".join(SENTENCES), audio.samples)
        counts = f"{report.retries} | {len(report.mismatches) if verify else ''}"
        print(f"| {verify} | {errors[verify]:.1f}% | {counts} | {seconds:.0f} |", flush=True)
    targets.at_least("points of word errors that it removes", errors[False] - errors[True], 1)
    targets.finish()


if __name__ == "__main__":
    main()
