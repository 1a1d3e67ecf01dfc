"""Prints the table of each storage type's speed, memory and error against f32."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import log_softmax

import vevo2
from judge import Judge
from measuring import run_cli
from quality import error_rate_of
from standard_job import NEW_TOKENS, TEXT, StandardJob, job_parser
from vevo2.job import Job
from vevo2.options import DEFAULT_STORAGE, STORAGE_TYPES


@dataclass
class Outputs:
    """Each stage's, from the f32 model's inputs, so that errors do not add up."""

    codes: np.ndarray
    log_probabilities: np.ndarray
    mel: np.ndarray
    wave: np.ndarray


def outputs_of(model: vevo2.Model, voice: vevo2.Voice, exact: Outputs | None) -> Outputs:
    """The voice keeps the codes of the first model that it meets."""
    pipeline, job = model._pipeline, Job(vevo2.GenerationOptions(seed=0), steps=2)
    prompt = pipeline.flow_prompt(voice, job)
    ids = model.ar.prompt_ids(vevo2.PromptParts(TEXT, voice.transcript, prompt.codes))
    logits = model.ar.logits(ids)[-len(prompt.codes) :, model.ar.tokenizer.speech_ids]
    mel = pipeline.mel(prompt, prompt.codes, job, 0)
    wave = pipeline.vocoder.decode(exact.mel if exact else mel, job)
    return Outputs(model.encode_content_style(voice.clip), log_softmax(logits, 1), mel, wave)


def errors(found: Outputs, exact: Outputs) -> list[str]:
    gaps = exact.log_probabilities - found.log_probabilities
    divergence = (np.exp(exact.log_probabilities) * gaps).sum(axis=1).mean()
    distances = (
        np.linalg.norm(a - b) / np.linalg.norm(b)
        for a, b in ((found.mel, exact.mel), (found.wave, exact.wave))
    )
    kept = (found.codes == exact.codes).mean()
    return [f"{divergence:.4f}", f"{kept:.0%}", *(f"{d:.2%}" for d in distances)]


def main() -> None:
    arguments = job_parser(__doc__, runs=1).parse_args()
    job, judge, exact = StandardJob(arguments), Judge(), None
    voice = vevo2.Voice(arguments.voice, arguments.voice_text)
    columns = "Storage|Job, s|AR, tokens/s|Peak, GB|AR KL|Codes kept|Mel error|Wave error|mini WER"
    print("| " + " | ".join(columns.split("|")), "|\n|" + "---|" * 9)
    for name, storage in {**{s: s for s in STORAGE_TYPES}, "default": DEFAULT_STORAGE}.items():
        found = outputs_of(vevo2.load(arguments.checkpoint, storage=storage), voice, exact)
        exact = exact or found
        with tempfile.TemporaryDirectory() as folder:
            flags = [] if name == "default" else ["--storage", name]
            report, _, peak = run_cli([*job.command(Path(folder) / "out.wav"), *flags])
        seconds = json.loads(report)["seconds"]
        speed = (
            f"{seconds['total'] - seconds['load']:.1f}",
            f"{NEW_TOKENS / seconds['ar_decode']:.0f}",
        )
        word_errors = error_rate_of(vevo2.load("mini", storage=storage), judge)
        row = name, *speed, f"{peak:.1f}", *errors(found, exact), f"{word_errors:.2f}%"
        print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
