"""A saved voice's file. docs/files.md gives the format."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import safetensors.numpy
import xxhash
from safetensors import SafetensorError, safe_open

from vevo2.audio.clip import Clip
from vevo2.audio.reading import checked_clip
from vevo2.audio.units import FRAME_RATE
from vevo2.common.arrays import Codes
from vevo2.common.files import PathLike, writing_to
from vevo2.errors import AudioError, one_line
from vevo2.voices import names, stored_codes

FORMAT, FORMAT_VERSION = "vevo2-voice", 2
WHOLE_IN_VERSION_1 = 15 * FRAME_RATE  # of a longer clip, it may hold a stretch's codes alone
# A transcript. None: a model is to listen for it. False: the voice is a timbre alone.
Words = str | Literal[False] | None


def is_saved_voice(path: Path) -> bool:
    if path.suffix == names.SUFFIX:
        return True
    try:
        if not path.is_file():  # looking into a pipe would take its first bytes
            return False
        with path.open("rb") as file:
            return f'"{FORMAT}"'.encode() in file.read(64)
    except OSError:
        return False  # reading it as audio gives the cause


def _checksum(clip: Clip, transcript: Words, codes: dict[str, Codes]) -> str:
    lists = {key: each.tolist() for key, each in codes.items()}
    content = json.dumps([clip.digest, transcript, lists], sort_keys=True)
    return xxhash.xxh3_64_hexdigest(content.encode())


def write(path: PathLike, clip: Clip, transcript: Words, codes: dict[str, Codes]) -> None:
    checksum = _checksum(clip, transcript, codes)
    about = {"version": FORMAT_VERSION, "transcript": transcript, "checksum": checksum}
    tensors = {"samples": clip.samples, **{f"codes.{key}": each for key, each in codes.items()}}
    content = safetensors.numpy.save(tensors, {FORMAT: json.dumps(about)})
    with writing_to(path) as file:
        file.write(content)


def read(path: Path, name: str) -> tuple[Clip, Words, dict[str, Codes]]:
    """Messages give `name` and never the path, which a server's client must not see."""
    try:
        with safe_open(path, "numpy") as file:
            about = json.loads(file.metadata()[FORMAT])
            if about["version"] > FORMAT_VERSION:
                raise AudioError(f"{name} was saved by a newer vevo2: upgrade to open it")
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        samples, transcript = tensors.pop("samples"), about["transcript"]
    except FileNotFoundError:
        raise AudioError(f"{name} cannot be read: there is no such file") from None
    except (OSError, SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        cause = one_line(error).replace(" ".join(str(path).split()), name)
        raise AudioError(f"{name} is not a whole saved voice: {cause}") from error
    clip = checked_clip(np.asarray(samples, np.float32).ravel(), name)
    codes = {key.removeprefix("codes."): each for key, each in tensors.items()}
    if about["version"] == 1:
        transcript = transcript or False
        own = stored_codes.of_clip(codes, clip)  # it has no checksum, but a key hashes the samples
        is_sound = bool(own) or not codes or clip.frames > WHOLE_IN_VERSION_1
        # The bundled files are exact, and stay as they are: batch records hold their checksums.
        storage = "f32" if path in names.bundled().values() else stored_codes.UNKNOWN
        codes = {f"{key}.{storage}": each for key, each in codes.items()}
    else:
        is_sound = about.get("checksum") == _checksum(clip, transcript, codes)
        clip = replace(clip, is_trimmed=True)
    if not is_sound:
        raise AudioError(f"{name} is damaged: save it again from its recording")
    return clip, transcript, codes
