"""Runs the bundled model on each device, against stock ggml in f32 on the CPU."""

from dataclasses import dataclass, field

from vevo2.checkpoint.sources import find_model
from vevo2.common.arrays import Floats
from vevo2.errors import Vevo2Error
from vevo2.options import GenerationOptions
from vevo2.pipeline.distances import relative_error
from vevo2.pipeline.pipeline import Pipeline
from vevo2.runtime import backends
from vevo2.runtime.device import Device
from vevo2.runtime.job import Job
from vevo2.runtime.storage import storage_by_stage
from vevo2.text.prompt import PromptParts
from vevo2.voices.voice import Voice

# Relative errors: half as much again as rounding weights and activations to bf16 would give.
TOLERANCES = {"ar": 0.0105, "sampler": 0.0105, "flow": 0.0075, "vocoder": 0.003}
CPU_STORAGE = "f16"  # its default has 8 bits
CODES = 24


@dataclass
class DeviceCheck:
    device: str
    errors: dict[str, float] = field(default_factory=dict)
    failure: str | None = None


def compare(pipeline: Pipeline, exact: Pipeline, voice: Voice) -> dict[str, float]:
    """Each stage's error on the same input. For the sampler: how far from the best it chose."""
    greedy = GenerationOptions(
        seed=0, top_k=1, repetition_penalty=1, min_new_tokens=CODES, max_new_tokens=CODES
    )
    parts, job = PromptParts("Every device should say the same."), Job(greedy, steps=2)
    codes = pipeline.ar.generate_content_style(parts, greedy)
    code_ids = exact.ar.tokenizer.content_style_ids
    ids = [*exact.ar.prompt_ids(parts), *code_ids[codes[:-1]]]
    logits, wanted = (p.ar.logits(ids)[-CODES:, code_ids] for p in (pipeline, exact))
    prompt, heard = exact.flow_prompt(voice, job), voice.mel[:100]
    spectra: list[Floats] = []
    for each in pipeline, exact:
        each.vocoder.decode(heard, Job(watch={"vocoder.spectrum": lambda _, x: spectra.append(x)}))
    return {
        "ar": relative_error(logits, wanted),
        "sampler": relative_error(wanted[range(CODES), codes], wanted.max(axis=1)),
        "flow": relative_error(*(p.mel(prompt, codes, job, 0) for p in (pipeline, exact))),
        "vocoder": relative_error(*spectra),
    }


def check_devices(threads: int | None = None) -> list[DeviceCheck]:
    """Needs no download, and so leaves Whisper out: it is made of the other stages' layers."""
    mini, voice = find_model("mini"), Voice.load("john")
    exact = Pipeline(mini, None, Device("cpu", threads, "stock"), storage_by_stage("f32"))
    results = []
    for name in backends.present():
        results.append(result := DeviceCheck(name))
        try:
            device = Device(name, threads)
            storage = storage_by_stage(CPU_STORAGE) if name == "cpu" else device.default_storage
            result.errors = compare(Pipeline(mini, None, device, storage), exact, voice)
        except Vevo2Error as error:
            result.failure = str(error)
        if far := [stage for stage, error in result.errors.items() if error > TOLERANCES[stage]]:
            result.failure = f"too far from the CPU's result: {', '.join(far)}"
    return results
