"""mini's word error rate, at the default and the fast quality."""

import vevo2
from from_tests import SENTENCES, Judge
from measuring import Targets

MOST_ERRORS = 0.75  # per cent, as upstream's steps give at q8_0
CASES = [(text, voice) for text in SENTENCES for voice in ("ljspeech", "john")]


def error_rate_of(model: vevo2.Model, judge: Judge, quality: str) -> float:
    waves = [
        model.synthesize(
            text, voice, options=vevo2.GenerationOptions(seed=seed), quality=quality
        ).samples
        for seed, (text, voice) in enumerate(CASES)
    ]
    return judge.error_rate([text for text, _ in CASES], waves)


def main() -> None:
    model, judge, targets = vevo2.load("mini"), Judge(), Targets()
    default = error_rate_of(model, judge, "default")
    targets.at_most("word errors, %", default, MOST_ERRORS)
    targets.at_most(
        "word errors at fast quality, %", error_rate_of(model, judge, "fast"), default + 2
    )
    targets.finish()


if __name__ == "__main__":
    main()
