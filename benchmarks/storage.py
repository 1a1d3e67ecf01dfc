"""Each storage type's error against f32, on mini and on a checkpoint; its speed and memory."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import log_softmax

import vevo2
from measuring import Targets, run_cli
from standard_job import NEW_TOKENS, TEXT, StandardJob, job_parser
from vevo2.runtime.job import Job
from vevo2.runtime.storage import DEFAULT_STORAGE, STORAGE_TYPES


@dataclass
class Outputs:
    """Each stage's, from the f32 model's inputs, so that errors do not add up."""

    states: np.ndarray
    codes: np.ndarray
    log_probabilities: np.ndarray
    mel: np.ndarray
    wave: np.ndarray


def outputs_of(model: vevo2.Model, voice: vevo2.Voice, exact: Outputs | None) -> Outputs:
    """The voice keeps the codes of the finest model that it meets."""
    pipeline, states = model._pipeline, []
    codes = model.encode_content_style(
        voice.clip, watch={"whisper.states": lambda _, rows: states.append(rows)}
    )
    job = Job(vevo2.GenerationOptions(seed=0), quality="upstream", steps=2)
    prompt = pipeline.flow_prompt(voice, job)
    ids = model.ar.prompt_ids(vevo2.PromptParts(TEXT, voice.transcript, prompt.codes))
    logits = model.ar.logits(ids)[-len(prompt.codes) :, model.ar.tokenizer.speech_ids]
    mel = pipeline.mel(prompt, prompt.codes, job, 0)
    wave = pipeline.vocoder.decode(exact.mel if exact else mel, job)
    normalised = pipeline.content_style.normalise(states[0])
    return Outputs(normalised, codes, log_softmax(logits, 1), mel, wave)


def errors_of(found: Outputs, exact: Outputs) -> dict[str, float]:
    def distance(name: str) -> float:
        wanted = getattr(exact, name)
        return float(np.linalg.norm(getattr(found, name) - wanted) / np.linalg.norm(wanted))

    gaps = exact.log_probabilities - found.log_probabilities
    return {
        "AR KL": (np.exp(exact.log_probabilities) * gaps).sum(axis=1).mean(),
        "Whisper's states": distance("states"),
        "Codes changed": (found.codes != exact.codes).mean(),
        "Mel": distance("mel"),
        "Wave": distance("wave"),
    }


def print_errors(checkpoint: str, voice: vevo2.Voice) -> dict[str, dict[str, float]]:
    exact, errors = None, {}
    for storage in STORAGE_TYPES:
        found = outputs_of(vevo2.load(checkpoint, storage=storage), voice, exact)
        exact = exact or found
        errors[storage] = errors_of(found, exact)
    print(f"| {checkpoint} |", " | ".join(errors["f32"]), "|")
    for storage, row in errors.items():
        divergence, *shares = row.values()
        print(f"| {storage} | {divergence:.4f} |", " | ".join(f"{s:.2%}" for s in shares), "|")
    return errors


def print_costs(job: StandardJob) -> None:
    print("| Storage | Job, s | AR, tokens/s | Peak, GB |")
    for storage in STORAGE_TYPES:
        with tempfile.TemporaryDirectory() as folder:
            report, _, peak = run_cli(
                [*job.command(Path(folder) / "out.wav"), "--storage", storage]
            )
        seconds = json.loads(report)["seconds"]
        total, rate = seconds["total"] - seconds["load"], NEW_TOKENS / seconds["ar_decode"]
        print(f"| {storage} | {total:.1f} | {rate:.0f} | {peak:.1f} |", flush=True)


def main() -> None:
    arguments, targets = job_parser(__doc__, runs=1).parse_args(), Targets()
    trained, given = (
        print_errors(checkpoint, vevo2.Voice(arguments.voice, arguments.voice_text))
        for checkpoint in ("mini", arguments.checkpoint)
    )
    targets.at_most("mini's wave by default", trained[DEFAULT_STORAGE["vocoder"]]["Wave"], 0.01)
    for errors, name in (trained, "Mel"), (given, "Whisper's states"):
        targets.at_most(f"{name} at q8_h, as at q8_0", errors["q8_h"][name], errors["q8_0"][name])
    print_costs(StandardJob(arguments))
    targets.finish()


if __name__ == "__main__":
    main()
