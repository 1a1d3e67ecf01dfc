"""A reference clip, with its transcript and what has been computed from it."""

import copy
import logging
import os
from dataclasses import replace
from functools import cached_property
from typing import Protocol

from vevo2.audio.clip import Clip
from vevo2.audio.cutting import best_stretch, sounding_seconds, trimmed
from vevo2.audio.mel import flow_mel
from vevo2.audio.reading import AudioSource, read_audio
from vevo2.audio.units import FRAME_RATE, WINDOW_SECONDS
from vevo2.common.arrays import Codes, Floats
from vevo2.common.files import PathLike
from vevo2.common.report import Heard
from vevo2.errors import AudioError, InputError
from vevo2.text.cleaning import check_text, clean
from vevo2.text.splitting import speaking_seconds
from vevo2.voices import names, stored_codes, voice_file
from vevo2.voices.excerpts import Excerpt, Stretch, most_spoken, named_stretch
from vevo2.voices.voice_file import Words, is_saved_voice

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


class VoiceEncoder(Protocol):
    """A loaded model."""

    def encode_voice(self, voice: "Voice") -> None: ...


def _open(audio: AudioSource, given: Words) -> tuple[Clip, Words, dict[str, Codes]]:
    """The clip, its transcript and any stored codes, from a name, a saved voice or a recording."""
    if not (isinstance(audio, str | os.PathLike) and is_saved_voice(path := names.resolve(audio))):
        return read_audio(audio), given, {}
    clip, saved, codes = voice_file.read(path, names.shown(path, str(audio)))
    if given and not saved:  # it may hold only a part of what the text covers
        raise InputError(f"{clip.name} was saved with no transcript: save it again with one")
    return clip, saved if given is None else given, codes


class Voice:
    """A voice to speak or sing in: a timbre and, from its words, a style."""

    def __init__(
        self, audio: AudioSource, transcript: Words = None, *, stretch: Stretch | None = None
    ) -> None:
        """`audio` is a recording, or a saved or bundled voice's name or file.

        With no transcript, a model listens when it first needs the style. False means timbre alone.
        """
        if transcript is not None and transcript is not False:
            check_text(transcript, "the transcript")
        clip, words, codes = _open(audio, transcript)
        named = None if stretch is None else named_stretch(clip, stretch)
        if named:  # a saved voice's words were those of its whole clip
            clip, words = named.clip, transcript
        transcript = clean(words) if words else None
        if transcript:
            check_fit(transcript, clip)
            clip = trimmed(clip)
        best = trimmed(best_stretch(clip, TIMBRE_FRAMES))
        self.timbre = replace(best, samples=best.samples.copy())
        if transcript and clip.seconds > WINDOW_SECONDS:
            log.warning(
                "%s is longer than %d s, so a stretch of it is heard in place of its transcript.",
                clip.name,
                WINDOW_SECONDS,
            )
            transcript = None
        self.transcript: str | None = transcript
        self.clip = clip if transcript else self.timbre
        self.excerpts: list[Excerpt] = []  # to listen to
        if transcript is None and words is not False:
            whole = Excerpt(self.timbre, 0, round(clip.seconds, 2), is_whole=True)
            is_long = clip.frames > TIMBRE_FRAMES
            self.excerpts = [named] if named else most_spoken(clip) if is_long else [whole]
        self.listened: dict[str, Voice] = {}  # what each Whisper made of it
        self.heard: Heard | None = None  # where its transcript came from, if it was not typed
        self.known_codes: dict[str, Codes] = {}  # by stored_codes.key_for
        for own in self.clip, self.timbre:
            for key, each in stored_codes.of_clip(codes, own).items():
                if not stored_codes.fit(each, own):
                    raise AudioError(f"{clip.name} is damaged: its codes do not fit its clip")
                self.known_codes[key] = each

    @cached_property
    def mel(self) -> Floats:
        """The flow model's prompt."""
        return flow_mel(self.timbre.samples)

    def timbre_only(self) -> "Voice":
        twin = copy.copy(self)  # which shares the codes
        twin.transcript, twin.clip, twin.excerpts, twin.listened = None, self.timbre, [], {}
        return twin

    @property
    def settled(self) -> "Voice":
        """As the latest model to listen to it has found it."""
        return next(reversed(self.listened.values()), self)

    def __repr__(self) -> str:
        return f"Voice({self.clip.name!r}, transcript={self.transcript!r})"

    def save(self, path: PathLike, model: VoiceEncoder | None = None) -> None:
        """Keeps the codes of `model`, and of every model that has used this voice."""
        if model is not None:
            model.encode_voice(self)
        own = self.settled
        words: Words = None if own.excerpts else own.transcript or False
        voice_file.write(path, own.clip, words, dict(own.known_codes))

    @classmethod
    def load(cls, name: PathLike) -> "Voice":
        """From a saved voice's file, or by the name of a saved or bundled voice."""
        if not is_saved_voice(names.resolve(name)):
            raise AudioError(f"{name} is not a saved voice")
        return cls(name)


VoiceLike = Voice | AudioSource


def as_voice(value: VoiceLike | None) -> Voice:
    """None is the default voice."""
    return value if isinstance(value, Voice) else Voice(names.DEFAULT if value is None else value)
