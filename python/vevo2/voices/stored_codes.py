"""The codes that a voice keeps, under the key CHECKPOINT.CLIP.STORAGE."""

from collections.abc import Mapping

import numpy as np

from vevo2.audio.clip import Clip
from vevo2.audio.units import FRAMES_PER_CODE
from vevo2.common.arrays import Codes
from vevo2.runtime.storage import STORAGE_TYPES

UNKNOWN = "unknown"  # a version 1 file does not say
FINEST_FIRST = (*STORAGE_TYPES, UNKNOWN)


def key_for(checkpoint: str, clip: Clip, storage: str) -> str:
    """`storage` is that of the Whisper which heard the clip."""
    return f"{checkpoint}.{clip.digest}.{storage}"


def finest(known: Mapping[str, Codes], checkpoint: str, clip: Clip, coarsest: str) -> Codes | None:
    """The best codes that were made at that storage or a finer one."""
    allowed = FINEST_FIRST[: FINEST_FIRST.index(coarsest) + 1]
    keys = (key_for(checkpoint, clip, storage) for storage in allowed)
    return next((known[key] for key in keys if key in known), None)


def of_clip(known: Mapping[str, Codes], clip: Clip) -> dict[str, Codes]:
    return {key: codes for key, codes in known.items() if clip.digest in key.split(".")}


def fit(codes: Codes, clip: Clip) -> bool:
    count = -(-clip.frames // FRAMES_PER_CODE)
    return codes.dtype == np.int32 and codes.shape == (count,) and bool(codes.min() >= 0)
