"""The training speech: sentences read by Piper in several voices, joined into streams."""

import json
import lzma
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from config import HOP, SPEAKERS
from features import resample
from teacher import PIPER_HOP, WIDTH, Piper

# 160/147 takes Piper's 22.05 kHz to 24 kHz; other divisors also move pitch and formants.
UP, NATURAL = 160, 147
VOICES = [(s, down) for s in range(len(SPEAKERS)) for down in (126, 133, 140, 147, 155, 164, 174)]
NOISE_SCALE, NOISE_W = 0.5, 0.3
PHONEME_CLASSES = 160
SLOT = 8  # utterances are padded to whole prosody tokens


@dataclass
class Stream:
    wave: Tensor  # [frames * HOP]
    phonemes: Tensor  # [frames]; 0 is silence
    lengths: list[int]  # frames of each utterance


def read_text(inputs: Path) -> tuple[list[str], list[str]]:
    """Return the sentences and their phoneme strings."""
    with lzma.open(inputs / "text.tsv.xz", "rt", encoding="utf-8") as lines:
        sentences, phonemes = zip(*(line.rstrip("\n").split("\t") for line in lines), strict=False)
    return list(sentences), list(phonemes)


class Speech:
    def __init__(self, inputs: Path, device: torch.device) -> None:
        self.device = device
        self.pipers = [Piper(inputs / f"{name}.safetensors", device) for name in SPEAKERS]
        self.ids: dict[str, int] = json.loads((inputs / "phonemes.json").read_text())

    def symbols(self, phonemes: str) -> tuple[list[int], list[int]]:
        """Return Piper's symbol ids and the sound heard during each; marks borrow a neighbour's."""
        marked = [p for p in f"^{phonemes}$" if p in self.ids]
        sounds = [0]
        for phoneme, following in zip(marked[1:], [*marked[2:], "$"], strict=False):
            if phoneme in "ˈˌ":
                sounds.append(self.ids[following])
            elif phoneme in " ː":
                sounds.append(sounds[-1])
            else:
                sounds.append(0 if phoneme in "$,.;:?!" else self.ids[phoneme])
        ids = [i for p in marked for i in (self.ids[p], 0)]
        return ids[:-1], [s for s in sounds for _ in range(2)][:-1]

    def read(self, phonemes: list[str], voice: int, level_db: float, hiss_db: float) -> Stream:
        speaker, down = VOICES[voice]
        rows = [self.symbols(p) for p in phonemes]
        table = np.full((2, len(rows), -(-max(len(ids) for ids, _ in rows) // 16) * 16), -1)
        for i, row in enumerate(rows):
            table[:, i, : len(row[0])] = row
        ids, sounds = torch.from_numpy(table).to(self.device)
        mean, log_scale, durations = self.pipers[speaker].plan(ids.clamp(min=0), ids >= 0, NOISE_W)
        durations = (durations * down / NATURAL).ceil().long()  # keeps the tempo of every voice

        ratio = HOP * down / (UP * PIPER_HOP)  # latent frames per output frame
        spoken = durations.sum(1).cpu()
        lead, trail = 3 + 4 * torch.rand(len(rows)), 1 + 6 * torch.rand(len(rows))
        lengths = ((lead + spoken / ratio + trail) / SLOT).ceil().long() * SLOT
        starts = ((lengths.cumsum(0) - lengths + lead.double()) * ratio).long()
        frames, total = int(lengths.sum()), int(spoken.sum())
        place = (starts - spoken.cumsum(0) + spoken).repeat_interleave(spoken) + torch.arange(total)
        source = torch.full((int(frames * ratio) + 2,), -1, device=self.device)
        source[place.to(self.device)] = torch.repeat_interleave(durations.flatten())

        noise = torch.randn(len(source), WIDTH, device=self.device) * NOISE_SCALE
        latent = mean.flatten(0, 1)[source] + noise * log_scale.flatten(0, 1)[source].exp()
        wave = self.pipers[speaker].render(latent, source >= 0)
        wave = resample(wave, UP, down, zeros=24)[: frames * HOP]
        wave = wave * (10 ** (level_db / 20) / wave.square().mean().sqrt())
        wave = (wave + torch.randn_like(wave) * 10 ** (hiss_db / 20)).clamp(-1, 1)
        centres = source[((torch.arange(frames, device=self.device) + 0.5) * ratio).long()]
        return Stream(wave, sounds.flatten()[centres] * (centres >= 0), lengths.tolist())

    def read_varied(self, phonemes: list[str], voice: int, max_hiss_db: float = -78) -> Stream:
        level_db, hiss_db = random.uniform(-30, -18), random.uniform(-102, max_hiss_db)
        return self.read(phonemes, voice, level_db, hiss_db)
