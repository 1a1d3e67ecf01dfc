"""Whisper's encoder and Vocos beside PyTorch, in f32 and bf16."""

from functools import partial

import numpy as np
import torch
from safetensors.torch import load_file
from torch.nn import functional
from transformers import WhisperModel

import vevo2
from measuring import Limits, Targets, medians, parser_for, seconds_of
from vevo2.audio import units
from vevo2.audio.mel import whisper_mel
from vevo2.runtime.job import Job
from vevo2.stages.vocoder import Vocoder
from vevo2.stages.whisper import POSITIONS, Whisper

PRECISIONS = {"PyTorch f32": torch.float32, "PyTorch bf16": torch.bfloat16}
CLIP_SECONDS, MEL_FRAMES = 6, 500


class TorchVocos:
    def __init__(self, vocoder: Vocoder, dtype: torch.dtype) -> None:
        self._weights = {
            name: x.to(dtype) for name, x in load_file(vocoder.files(vocoder.source)[0]).items()
        }
        self._layers, self._dtype = vocoder.config.layers, dtype

    def _layer(self, name: str) -> tuple[torch.Tensor, torch.Tensor]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def _norm(self, name: str, x: torch.Tensor) -> torch.Tensor:
        return functional.layer_norm(x, x.shape[-1:], *self._layer(name), 1e-6)

    def _convolve(self, name: str, x: torch.Tensor, groups: int = 1) -> torch.Tensor:
        return functional.conv1d(x.mT, *self._layer(name), padding=3, groups=groups).mT

    def __call__(self, mel: torch.Tensor) -> torch.Tensor:
        x = self._norm("backbone.norm", self._convolve("backbone.embed", mel[None].to(self._dtype)))
        for block in (f"backbone.convnext.{i}" for i in range(self._layers)):
            y = self._norm(f"{block}.norm", self._convolve(f"{block}.dwconv", x, x.shape[-1]))
            y = functional.gelu(functional.linear(y, *self._layer(f"{block}.pwconv1")))
            y = functional.linear(y, *self._layer(f"{block}.pwconv2"))
            x = x + self._weights[f"{block}.gamma"] * y
        x = functional.linear(self._norm("backbone.final_layer_norm", x), *self._layer("head.out"))
        log_magnitude, phase = x.float().mT.chunk(2, 1)
        spectrum = torch.polar(log_magnitude.exp().clamp(max=100), phase)
        window = torch.hann_window(units.FFT_SIZE)
        return torch.istft(spectrum, units.FFT_SIZE, units.HOP, window=window)


def operations(stage: Whisper | Vocoder, rows: int) -> float:
    """Of the stage's linear layers, in billions."""
    return 2 * rows * sum(e.rows * e.columns for e in stage.entries() if e.linear) / 1e9


def main() -> None:
    arguments = parser_for(__doc__, runs=7).parse_args()
    torch.set_num_threads(arguments.threads)
    torch.set_grad_enabled(False)
    targets, limits = Targets(), Limits(arguments.threads)
    pipeline = vevo2.load(arguments.checkpoint, threads=arguments.threads)._pipeline
    whisper, vocoder, random = pipeline.whisper, pipeline.vocoder, np.random.default_rng(0)
    samples = random.normal(0, 0.1, CLIP_SECONDS * units.SAMPLE_RATE).astype(np.float32)
    mel = random.standard_normal((MEL_FRAMES, units.MELS), np.float32)

    hearing = {"vevo2": partial(whisper.encode, samples, Job())}
    speaking = {"vevo2": partial(vocoder.decode, mel, Job())}
    for name, dtype in PRECISIONS.items():
        encoder = WhisperModel.from_pretrained(
            whisper.files(whisper.source)[0].parent, dtype=dtype
        ).encoder
        hearing[name] = partial(encoder, torch.from_numpy(whisper_mel(samples).T)[None].to(dtype))
        speaking[name] = partial(TorchVocos(vocoder, dtype), torch.from_numpy(mel))
    attention = 4 * POSITIONS**2 * pipeline.content_style.whisper_width * whisper.config.layers

    for name, calls, precision, work in (
        ("Whisper", hearing, "int16", operations(whisper, POSITIONS) + attention / 1e9),
        ("Vocos", speaking, "int16", operations(vocoder, MEL_FRAMES)),
    ):
        for call in calls.values():
            call()
        rivals = {rival: partial(seconds_of, call) for rival, call in calls.items()}
        found = medians(rivals | {"limit": partial(limits.measure, precision)}, arguments.runs)
        print(f"{name}, s:", {rival: round(found[rival], 3) for rival in calls})
        peer, share = min(found[p] for p in PRECISIONS), work / found["vevo2"] / found["limit"]
        print(f"  {work:.0f} Gop, at {share:.0%} of the {precision} limit ({found['limit']} Gop/s)")
        at_the_limit = peer / (work / (0.75 * found["limit"]))
        targets.at_least(f"{name}, times PyTorch", peer / found["vevo2"], min(2, at_the_limit))
    targets.finish()


if __name__ == "__main__":
    main()
