"""What Vevo2 computes from a 24 kHz wave: mel, chroma and Whisper encoder states, at 50 Hz."""

import math
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from config import HEAD_SIZE, HOP, MEL_MEAN, MEL_VAR, N_FFT

WHISPER_SAMPLES, WHISPER_HOP, WHISPER_BATCH = 480_000, 320, 64


def resample(wave: Tensor, up: int, down: int, zeros: int = 6) -> Tensor:
    """Change a 1-D wave's rate by up/down with a Hann-windowed sinc."""
    cutoff = 0.99 * min(up, down)
    reach = math.ceil(zeros * down / cutoff)
    taps = torch.arange(-reach, reach + down, dtype=torch.float64, device=wave.device) / down
    phases = torch.arange(up, dtype=torch.float64, device=wave.device) / up
    t = ((taps[:, None] - phases) * cutoff).clamp(-zeros, zeros)
    kernel = t.sinc() * (t * math.pi / zeros / 2).cos().square() * cutoff / down
    frames = F.pad(wave, (reach, reach + down)).unfold(0, len(taps), down)
    return (frames @ kernel.float()).flatten()[: math.ceil(len(wave) * up / down)]


def spectrum(wave: Tensor, size: int, hop: int, pad: int, mode: str = "reflect") -> Tensor:
    """Complex STFT of [..., samples], as [..., frames, bins]."""
    frames = F.pad(wave[None], (pad, pad), mode)[0].unfold(-1, size, hop)
    return torch.fft.rfft(frames * torch.hann_window(size, device=wave.device))


def whisper_layer(w: dict[str, Tensor], x: Tensor) -> Tensor:
    def dense(at: str, x: Tensor) -> Tensor:
        return F.linear(x, w[f"{at}.weight"], w.get(f"{at}.bias"))

    def norm(at: str, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], w[f"{at}.weight"], w[f"{at}.bias"])

    y = norm("self_attn_layer_norm", x)
    q, k, v = (
        dense(f"self_attn.{n}_proj", y).unflatten(-1, (-1, HEAD_SIZE)).transpose(1, 2)
        for n in "qkv"
    )
    y = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
    x = x + dense("self_attn.out_proj", y)
    return x + dense("fc2", F.gelu(dense("fc1", norm("final_layer_norm", x))))


class Features:
    def __init__(self, inputs: Path, device: torch.device) -> None:
        cuda = device.type == "cuda"
        self.dtype = torch.float16 if cuda else torch.float32
        self.banks = load_file(inputs / "filters.safetensors", str(device))
        weights = load_file(inputs / "whisper.safetensors")
        self.w = {name: t.to(device, self.dtype) for name, t in weights.items()}
        self.layers = [
            {n.removeprefix(at): t for n, t in self.w.items() if n.startswith(at)}
            for at in (f"layers.{i}." for i in range(4))
        ]
        self.layer = torch.compile(whisper_layer, dynamic=False) if cuda else whisper_layer

    def mel(self, wave: Tensor) -> Tensor:
        power = spectrum(wave, N_FFT, HOP, (N_FFT - HOP) // 2).abs().square()
        mel = (power + 1e-9).sqrt() @ self.banks["mel"].T
        return (mel.clamp(min=1e-5).log() - MEL_MEAN) / math.sqrt(MEL_VAR)

    def chroma(self, wave: Tensor, tuning: int) -> Tensor:
        power = spectrum(wave, N_FFT, HOP, N_FFT // 2, "constant")[:-1].abs().square()
        chroma = power @ self.banks["chroma"][tuning].T
        return chroma / chroma.amax(-1, keepdim=True).clamp(min=1e-30)

    def whisper(self, wave: Tensor, lengths: list[int]) -> Tensor:
        """Encode each clip of a stream (`lengths` in frames) alone, padded to 30 s."""
        clips = resample(wave, 160, 240)[: sum(lengths) * WHISPER_HOP]
        clips = clips.split([n * WHISPER_HOP for n in lengths])
        states = []
        for i in range(0, len(clips), WHISPER_BATCH):
            batch = torch.nn.utils.rnn.pad_sequence(clips[i : i + WHISPER_BATCH], batch_first=True)
            encoded = self._encode(F.pad(batch, (0, WHISPER_SAMPLES - batch.shape[1])))
            states += [x[:n] for x, n in zip(encoded, lengths[i:], strict=False)]
        w, x = self.w, torch.cat(states)
        return F.layer_norm(x, x.shape[-1:], w["layer_norm.weight"], w["layer_norm.bias"])

    def _encode(self, batch: Tensor) -> Tensor:
        power = spectrum(batch, 400, 160, 200)[:, :-1].abs().square()
        mel = (power @ self.banks["whisper"].T).clamp(min=1e-10).log10()
        mel = (mel.maximum(mel.amax((1, 2), keepdim=True) - 8) + 4) / 4
        x = mel.to(self.dtype).mT.unsqueeze(2)
        for at, stride in (("conv1", 1), ("conv2", 2)):
            weight, bias = self.w[f"{at}.weight"].unsqueeze(2), self.w[f"{at}.bias"]
            x = F.gelu(F.conv2d(x, weight, bias, (1, stride), (0, 1)))
        x = (x[:, :, 0].mT + self.w["embed_positions.weight"]).contiguous()
        for weights in self.layers:
            x = self.layer(weights, x)
        return x
