"""mini's word error rate, and its mel's distance from a 128-step run, for each flow setting."""

from typing import Unpack

import numpy as np

import vevo2
from judge import SENTENCES, Judge
from measuring import Targets
from vevo2.job import Job
from vevo2.options import Controls

UPSTREAM_ERROR_RATE = 0.25  # per cent, from mini's model card
CASES = [(text, voice) for text in SENTENCES for voice in ("ljspeech", "john")]
SETTINGS = {
    "default": {},
    "fast": {"quality": "fast"},
    "7 uniform steps": {"steps": 7},
    "10 uniform steps, no guidance": {"steps": 10, "guidance": 0},
}


def error_rate_of(model: vevo2.Model, judge: Judge, **controls: Unpack[Controls]) -> float:
    waves = [
        model.synthesize(
            text, voice, options=vevo2.GenerationOptions(seed=seed), **controls
        ).samples
        for seed, (text, voice) in enumerate(CASES)
    ]
    return judge.error_rate([text for text, _ in CASES], waves)


def mels_of(model: vevo2.Model, **controls: Unpack[Controls]) -> np.ndarray:
    pipeline, mels = model._pipeline, []
    for seed, (text, name) in enumerate(CASES):
        voice, job = vevo2.Voice.load(name), Job(vevo2.GenerationOptions(seed=seed), **controls)
        codes = model.generate_content_style(text, voice, options=job.options)
        mels.append(pipeline.mel(pipeline.flow_prompt(voice, job), codes, job, 0))
    return np.concatenate(mels)


def main() -> None:
    model, judge, targets, rates = vevo2.load("mini"), Judge(), Targets(), {}
    converged = mels_of(model, steps=128)
    for name, controls in SETTINGS.items():
        distance = np.linalg.norm(mels_of(model, **controls) - converged) / np.linalg.norm(
            converged
        )
        rates[name] = error_rate_of(model, judge, **controls)
        print(f"| {name} | {distance:.1%} | {rates[name]:.2f}% |", flush=True)
    targets.at_most("word errors, %", rates["default"], UPSTREAM_ERROR_RATE + 3)
    targets.at_most("word errors at fast quality, %", rates["fast"], rates["default"] + 2)
    targets.finish()


if __name__ == "__main__":
    main()
