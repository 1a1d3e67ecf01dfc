"""A GPU's parity with the CPU, its AR beside llama.cpp's, and the standard job. gpu.sh runs it."""

import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

import vevo2
from measuring import Targets, medians, seconds_of
from standard_job import StandardJob, job_parser
from vevo2.pipeline.distances import relative_error
from vevo2.pipeline.self_check import TOLERANCES, compare
from vevo2.runtime import backends
from vevo2.runtime.job import Job

WHISPER_LAYERS = {1024: 24, 384: 4}  # by width


def write_seeded_whisper(checkpoint: str, folder: Path) -> None:
    """An encoder of the right shape, since the real one cannot be downloaded there."""
    width = vevo2.load(checkpoint, "cpu")._pipeline.content_style.whisper_width
    config = {
        "d_model": width,
        "encoder_ffn_dim": 4 * width,
        "encoder_layers": WHISPER_LAYERS[width],
        "encoder_attention_heads": width // 64,
    }
    (folder / "config.json").write_text(json.dumps(config))
    random, tensors = np.random.default_rng(0), {}
    for entry in vevo2.load(checkpoint, "cpu", whisper=folder)._pipeline.whisper.entries():
        for name, shape in entry.sources.items():
            noise = random.standard_normal(shape, np.float32) / np.sqrt(max(entry.columns, width))
            tensors[name] = (noise + name.endswith("layer_norm.weight")).astype(np.float16)
    save_file(tensors, folder / "model.safetensors")


def check_parity(
    model: vevo2.Model, exact: vevo2.Model, voice: vevo2.Voice, targets: Targets
) -> None:
    pipelines = model._pipeline, exact._pipeline
    for stage, error in compare(*pipelines, voice).items():
        targets.at_most(f"{stage}, error against the CPU", error, TOLERANCES[stage])
    states = (pipeline.whisper.encode(voice.timbre.samples, Job()) for pipeline in pipelines)
    targets.at_most("whisper, error against the CPU", relative_error(*states), 1.5 * 0.006)


def time_decoding(checkpoint: str, device: str, runs: int, folder: Path, targets: Targets) -> None:
    # llama.cpp shares our ggml, which must have its back ends by now.
    from ar import Case, our_rate, peer_rate, prompt_of
    from llama_peer import Peer, write_models

    paths = write_models(vevo2.load(checkpoint, "cpu").ar, folder)
    for storage in "bf16", "q8_0":
        case = Case(f"decode after 256, {storage}", storage, 256, 125, 1.5)
        peer = Peer(paths[storage], 1, backends.gpus()[device].name)
        with vevo2.load(checkpoint, device, storage) as model:
            prompts = [prompt_of(model.ar, case.prompt_tokens, 0)]
            ids = [model.ar.prompt_ids(prompts[0])]
            settings = {
                f"llama.cpp, flash attention {flash}": partial(peer_rate, peer, ids, case, flash)
                for flash in (False, True)
            }
            rates = medians({"vevo2": partial(our_rate, model.ar, prompts, case), **settings}, runs)
        print(f"{case.name}, tokens/s:", {name: round(rate, 1) for name, rate in rates.items()})
        best = max(rates[name] for name in settings)
        targets.at_least(f"{case.name}, times llama.cpp", rates["vevo2"] / best, case.target)


def main() -> None:
    parser = job_parser(__doc__, runs=5)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--steps", type=int, help="fewer, to try the script out")
    arguments, targets = parser.parse_args(), Targets()
    checkpoint, device = arguments.checkpoint, backends.resolve(arguments.device)
    print(device, backends.cpu().description, backends.gpus()[device].description, sep=", ")
    with tempfile.TemporaryDirectory() as folder:
        write_seeded_whisper(checkpoint, Path(folder))
        load = partial(vevo2.load, checkpoint, threads=arguments.threads, whisper=folder)
        with load(device) as model, load("cpu", "f32") as exact:
            check_parity(model, exact, vevo2.Voice(arguments.voice), targets)
            job = partial(StandardJob(arguments).run, model, steps=arguments.steps)
            job()
            seconds = medians({"": partial(seconds_of, job)}, arguments.runs)[""]
            print("stages, s:", {n: round(s, 3) for n, s in model.last_report.seconds.items()})
            targets.at_most("the standard job, s (the target is an H100's)", seconds, 0.5)
        time_decoding(checkpoint, device, arguments.runs, Path(folder), targets)
    targets.finish()


if __name__ == "__main__":
    main()
