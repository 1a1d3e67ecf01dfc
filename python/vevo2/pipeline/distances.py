"""How far a stage at its storage, and a solver at its steps, are from the exact result."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from vevo2.audio.clip import Clip
from vevo2.common.arrays import Codes, Floats
from vevo2.pipeline.pipeline import Pipeline
from vevo2.runtime.job import Job
from vevo2.stages.flow import FlowPrompt
from vevo2.text.prompt import PromptParts
from vevo2.voices.voice import Voice

CONVERGED_STEPS = 64

MakeJob = Callable[..., Job]  # from controls


def relative_error(found: Floats, expected: Floats) -> float:
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def _log_softmax(logits: Floats) -> Floats:
    wide = logits.astype(np.float64)
    return np.asarray(wide - np.logaddexp.reduce(wide, axis=1, keepdims=True))


def stage_distance(stage: str, found: Floats, exact: Floats) -> float:
    """The KL divergence of the AR model's predictions, and for the others a relative error."""
    if stage != "ar":
        return relative_error(found, exact)
    ours, wanted = _log_softmax(found), _log_softmax(exact)
    return float((np.exp(wanted) * (wanted - ours)).sum(axis=1).mean())


@dataclass(frozen=True, eq=False)
class Probe:
    """A fixed input for each stage, so that one stage's error does not add to the next one's."""

    clip: Clip
    token_ids: list[int]
    prompt: FlowPrompt
    mel: Floats

    @classmethod
    def of(cls, pipeline: Pipeline, voice: Voice, text: str, job: MakeJob = Job) -> "Probe":
        prompt = pipeline.flow_prompt(voice, job())
        ids = pipeline.ar.prompt_ids(PromptParts(text, voice.transcript or "", prompt.codes))
        probe = cls(voice.clip, ids, prompt, voice.mel)
        return replace(probe, mel=probe.output("flow", pipeline, job))

    def output(self, stage: str, pipeline: Pipeline, make_job: MakeJob = Job) -> Floats:
        job, codes = make_job(seed=0, quality="upstream", steps=2), self.prompt.codes
        match stage:
            case "ar":
                return pipeline.ar.logits(self.token_ids)[
                    -len(codes) :, pipeline.ar.tokenizer.speech_ids
                ]
            case "whisper":
                states = pipeline.whisper.encode(self.clip.samples, job)
                return pipeline.content_style.normalise(states)
            case "flow":
                return pipeline.mel(self.prompt, codes, job, 0)
            case _:
                return pipeline.vocoder.decode(self.mel, job)


def solver_distances(
    pipeline: Pipeline, prompt: FlowPrompt, codes: Codes, qualities: Iterable[str], job: MakeJob
) -> dict[str, float]:
    """Each quality's from a converged mel. `job` must fix the seed, and with it the noise."""
    mel = partial(pipeline.mel, prompt, codes, part=0)
    converged = mel(job(steps=CONVERGED_STEPS))
    return {name: relative_error(mel(job(quality=name)), converged) for name in qualities}
