"""How a sound's samples are laid out."""

from dataclasses import dataclass
from typing import Literal

from vevo2.audio.units import SAMPLE_RATE

Bits = Literal[16, 24, 32]  # 32 stands for floats


@dataclass(frozen=True)
class Form:
    """By default, that of the model's own sound."""

    rate: int = SAMPLE_RATE
    channels: int = 1
    bits: Bits = 16  # what a lossless file needs to hold them

    @property
    def bytes_per_second(self) -> int:
        return self.rate * self.channels * self.bits // 8


MODEL_FORM = Form()
