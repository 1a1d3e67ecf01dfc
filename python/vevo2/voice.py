"""A reference clip, with its transcript and what has been computed from it."""

import json
import logging
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from vevo2 import voice_names
from vevo2.arrays import Codes, Floats
from vevo2.audio.clip import Clip
from vevo2.audio.cutting import best_stretch, sounding_seconds
from vevo2.audio.mel import flow_mel
from vevo2.audio.reading import AudioSource, checked_clip, read_audio
from vevo2.audio.units import FRAME_RATE, WINDOW_SECONDS
from vevo2.errors import AudioError, InputError, one_line
from vevo2.files import PathLike, writing_to
from vevo2.text.cleaning import check_text, clean
from vevo2.text.splitting import speaking_seconds

if TYPE_CHECKING:
    from vevo2.model import Model

FORMAT, FORMAT_VERSION = "vevo2-voice", 1
TIMBRE_FRAMES = 15 * FRAME_RATE  # every frame more slows each step of the flow model
FASTEST_PACE = 3  # times an ordinary speaker's
SLOWEST_PACE = 1 / 6  # a slow song's

log = logging.getLogger("vevo2")


def check_fit(transcript: str, clip: Clip) -> None:
    """The model speaks whatever a transcript holds beyond its clip, and skips what it lacks."""
    written, heard = speaking_seconds(transcript), sounding_seconds(clip)
    if written > FASTEST_PACE * clip.seconds:
        raise InputError(
            f"the transcript is far too long for {clip.name}: it takes about {written:.0f} s "
            f"to say, and the clip lasts {clip.seconds:.1f} s"
        )
    if written < SLOWEST_PACE * (heard - 2):
        raise InputError(
            f"the transcript is far too short for {clip.name}: it takes about {written:.1f} s "
            f"to say, and the clip has {heard:.0f} s of sound"
        )


class Voice:
    """A voice to speak or sing in. With a transcript it gives style as well as timbre."""

    def __init__(self, audio: AudioSource, transcript: str | None = None) -> None:
        if transcript is not None:
            check_text(transcript, "the transcript")
            transcript = clean(transcript)
        clip = read_audio(audio)
        if transcript:
            check_fit(transcript, clip)
        stretch = best_stretch(clip, TIMBRE_FRAMES)
        self.timbre = Clip(stretch.samples.copy(), clip.name)
        if transcript and clip.seconds > WINDOW_SECONDS:
            log.warning(
                "%s is longer than %d s, so it gives timbre only: its transcript is not used.",
                clip.name,
                WINDOW_SECONDS,
            )
            transcript = None
        self.transcript = transcript
        self.clip = clip if transcript else self.timbre
        # By the tokenizer's fingerprint and the clip's digest.
        self.known_codes: dict[str, Codes] = {}

    @cached_property
    def mel(self) -> Floats:
        """The flow model's prompt."""
        return flow_mel(self.timbre.samples)

    def __repr__(self) -> str:
        return f"Voice({self.clip.name!r}, transcript={self.transcript!r})"

    def save(self, path: PathLike, model: "Model | None" = None) -> None:
        """Keeps the codes of `model`, and of every model that has used this voice."""
        if model is not None:
            model.encode_voice(self)
        tensors = {f"codes.{key}": codes for key, codes in self.known_codes.items()}
        about = {"version": FORMAT_VERSION, "transcript": self.transcript}
        content = safetensors.numpy.save(
            {"samples": self.clip.samples, **tensors}, {FORMAT: json.dumps(about)}
        )
        with writing_to(path) as file:
            file.write(content)

    @classmethod
    def load(cls, name: PathLike) -> "Voice":
        """From a saved voice's file, or by the name of a saved or bundled voice."""
        return read_saved(voice_names.resolve(name), str(name))


def read_saved(path: Path, name: str) -> Voice:
    """`name` stands for the voice in later messages."""
    try:
        with safe_open(path, "numpy") as file:
            about = json.loads(file.metadata()[FORMAT])
            if about["version"] > FORMAT_VERSION:
                raise AudioError(f"{path} was saved by a newer vevo2: upgrade to open it")
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        samples, transcript = tensors.pop("samples"), about["transcript"]
    except (OSError, SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise AudioError(f"{path} is not a whole saved voice: {one_line(error)}") from error
    voice = Voice(checked_clip(np.asarray(samples, np.float32).ravel(), name), transcript)
    voice.known_codes = {key.removeprefix("codes."): codes for key, codes in tensors.items()}
    return voice


VoiceLike = Voice | AudioSource


def is_saved_voice(path: Path) -> bool:
    try:
        if not path.is_file():  # looking into a pipe would take its first bytes
            return False
        with path.open("rb") as file:
            return f'"{FORMAT}"'.encode() in file.read(64)
    except OSError:
        return False  # reading it as audio gives the cause


def as_voice(value: VoiceLike | None, transcript: str | None = None) -> Voice:
    """A Voice, a recording, a saved voice's file or a voice's name. None is the default voice."""
    if isinstance(value, Voice):
        return value
    if value is None:
        value = voice_names.DEFAULT
    if not (isinstance(value, str | Path) and is_saved_voice(voice_names.resolve(value))):
        return Voice(value, transcript)
    return with_transcript(Voice.load(value), transcript)


def with_transcript(saved: Voice, transcript: str | None) -> Voice:
    if transcript is None:
        return saved
    if saved.transcript is None:  # it may hold only a part of what the text covers
        raise InputError(f"{saved.clip.name} was saved with no transcript: save it again with one")
    retold = Voice(saved.clip, transcript)
    retold.known_codes = saved.known_codes
    return retold
