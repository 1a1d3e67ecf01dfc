"""The public face of a loaded checkpoint."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from vevo2.audio.reading import AudioSource, read_audio
from vevo2.audio.sound import Audio, AudioStream
from vevo2.audio.units import CODE_RATE, WINDOW_SECONDS
from vevo2.checkpoint.exported import ExportedModel
from vevo2.checkpoint.sources import Folder, Source, find_model
from vevo2.common.arrays import Codes, checked_codes
from vevo2.common.files import PathLike
from vevo2.errors import AudioError, InputError
from vevo2.options import (
    Controls,
    GenerationOptions,
    Hooks,
    Oversight,
    PitchShift,
    ProgressCallback,
    Storage,
    check_pitch_shift,
    storage_by_stage,
)
from vevo2.pipeline import conversion, melody, speech
from vevo2.pipeline.lifecycle import Loaded, storage_for
from vevo2.pipeline.melody import Score
from vevo2.pipeline.pipeline import Pipeline, draw_noise
from vevo2.pipeline.utterances import Utterance, UtteranceDecoder, by_text
from vevo2.runtime.device import Device
from vevo2.runtime.job import Job
from vevo2.text.cleaning import check_text
from vevo2.voices.voice import Voice, VoiceLike, as_voice, check_fit

LONGEST_RENDER = 120  # seconds; attention's time grows with the square of the length


def load(
    model: PathLike | None = None,
    device: str = "auto",
    storage: Storage = None,
    threads: int | None = None,
    whisper: PathLike | None = None,
    context: int | None = None,
) -> "Model":
    """Opens "mini", a folder, a hub name or an exported .gguf; by default RMSnow/Vevo2.

    Each stage is downloaded and loaded when it is first used. `whisper` is a folder with
    Whisper's config.json and model.safetensors, for use offline. `context` limits the tokens of
    a prompt and its codes.
    """
    chosen, processor = storage_by_stage(storage), Device(device, threads)
    source = find_model(model)
    listener: Source | None = source.whisper() if isinstance(source, ExportedModel) else None
    if whisper is not None:
        listener = Folder(Path(whisper))
    pipeline = Pipeline(source, listener, processor, storage_for(source, processor, chosen))
    pipeline.ar = pipeline.ar.with_context(context)
    return Model(pipeline, chosen)


def _texts(text: str | Sequence[str]) -> list[str]:
    texts = list(text) if isinstance(text, list | tuple) else [text]
    for index, each in enumerate(texts):
        check_text(each, f"text {index}" if len(texts) > 1 else "the text")
    return [str(each) for each in texts]


def _voice_and_style(voice: VoiceLike | None, style: VoiceLike | None) -> tuple[Voice, Voice]:
    timbre = as_voice(voice)
    return timbre, timbre if style is None else _style(style)


def _style(style: VoiceLike) -> Voice:
    checked = as_voice(style)
    speech.check_style(checked)
    return checked


def _own_words(
    text: str, source: AudioSource, pitch_shift: PitchShift, duration: float | None
) -> Score:
    score = Score(text, read_audio(source), pitch_shift, duration)
    if not score.is_timed:
        check_fit(text, score.melody)
    return score


def _plan(
    pipeline: Pipeline,
    text: str | Sequence[str],
    style: VoiceLike | None,
    tune: AudioSource | None,
    job: Job,
) -> list[Utterance]:
    texts, manner = _texts(text), None if style is None else as_voice(style)
    if tune is None:
        return speech.plan(pipeline, texts, manner, job)
    if not isinstance(text, str):
        raise InputError("a melody goes with one text, not with a list")
    return melody.plan(pipeline, Score(text, read_audio(tune), "off", None), manner, None, job)


class Model(Loaded):
    """Made by vevo2.load(). A `voice` is a Voice, a recording, or a saved voice's name or file."""

    @overload
    def synthesize(  # type: ignore[overload-overlap]
        self,
        text: str,
        voice: VoiceLike | None = None,
        *,
        style: VoiceLike | None = None,
        **controls: Unpack[Controls],
    ) -> Audio: ...
    @overload
    def synthesize(
        self,
        text: Sequence[str],
        voice: VoiceLike | None = None,
        *,
        style: VoiceLike | None = None,
        **controls: Unpack[Controls],
    ) -> list[Audio]: ...
    def synthesize(
        self,
        text: str | Sequence[str],
        voice: VoiceLike | None = None,
        *,
        style: VoiceLike | None = None,
        **controls: Unpack[Controls],
    ) -> Audio | list[Audio]:
        """Speaks a text of any length. Each of a list of texts comes out as it would alone."""
        job, texts, pipeline = self._job(controls), _texts(text), self._pipeline
        timbre, manner = _voice_and_style(voice, style)
        prompt = pipeline.flow_prompt(timbre, job)
        spoken = UtteranceDecoder(pipeline.ar, job).speak(speech.plan(pipeline, texts, manner, job))
        results = [
            AudioStream(speech.render_parts(pipeline, parts, prompt, job), job.report).join()
            for parts in by_text(spoken)
        ]
        return results[0] if isinstance(text, str) else results

    def synthesize_stream(
        self,
        text: str,
        voice: VoiceLike | None = None,
        *,
        style: VoiceLike | None = None,
        **controls: Unpack[Controls],
    ) -> AudioStream:
        """The samples of synthesize(), a part at a time."""
        job = self._job(controls)
        check_text(text)
        chunks = speech.synthesize(self._pipeline, text, *_voice_and_style(voice, style), job)
        return AudioStream(chunks, job.report)

    def convert(
        self,
        source: AudioSource,
        voice: VoiceLike | None = None,
        *,
        text: str | None = None,
        pitch_shift: PitchShift = "auto",
        duration: float | None = None,
        **controls: Unpack[Controls],
    ) -> Audio:
        """Speech or song in another voice. With the source's `text`, in its style as well."""
        return self.convert_stream(
            source, voice, text=text, pitch_shift=pitch_shift, duration=duration, **controls
        ).join()

    def convert_stream(
        self,
        source: AudioSource,
        voice: VoiceLike | None = None,
        *,
        text: str | None = None,
        pitch_shift: PitchShift = "auto",
        duration: float | None = None,
        **controls: Unpack[Controls],
    ) -> AudioStream:
        """The samples of convert(), a window at a time."""
        job, target = self._job(controls), as_voice(voice)
        if text is not None:
            score = _own_words(text, source, pitch_shift, duration)
            return self._perform(score, _style(target), target, job)
        if duration is not None:
            raise InputError("duration needs the source's text: without it, timing is kept")
        check_pitch_shift(pitch_shift)
        chunks = conversion.convert(self._pipeline, read_audio(source), target, pitch_shift, job)
        return AudioStream(chunks, job.report)

    def edit(
        self,
        source: AudioSource,
        text: str,
        *,
        source_text: str,
        duration: float | None = None,
        **controls: Unpack[Controls],
    ) -> Audio:
        """The recording with `text` in place of its own words, which are `source_text`."""
        job, clip = self._job(controls), read_audio(source)
        if clip.seconds > WINDOW_SECONDS:
            raise AudioError(
                f"{clip.name} lasts {clip.seconds:.0f} s, and an edit takes {WINDOW_SECONDS} s "
                "at most: cut out the passage to change"
            )
        voice = _style(Voice(clip, source_text))
        return self._perform(Score(text, clip, "off", duration), voice, voice, job).join()

    def restyle(
        self,
        source: AudioSource,
        style: VoiceLike,
        *,
        text: str,
        pitch_shift: PitchShift = "auto",
        duration: float | None = None,
        **controls: Unpack[Controls],
    ) -> Audio:
        """The source's words (`text`), melody and voice, in the style of another recording."""
        job, score = self._job(controls), _own_words(text, source, pitch_shift, duration)
        if pitch_shift in ("auto", "voice"):
            score.pitch_shift = 0  # the melody is the voice's own
        return self._perform(score, _style(style), Voice(score.melody), job).join()

    def sing(
        self,
        lyrics: str,
        melody: AudioSource,
        voice: VoiceLike | None = None,
        *,
        pitch_shift: PitchShift = "auto",
        duration: float | None = None,
        **controls: Unpack[Controls],
    ) -> Audio:
        """Sings plain, LRC or SRT lyrics to a hummed, sung or played melody."""
        job, singer = self._job(controls), as_voice(voice)
        score = Score(lyrics, read_audio(melody), pitch_shift, duration)
        return self._perform(score, singer, singer, job).join()

    def _perform(self, score: Score, style: Voice, voice: Voice, job: Job) -> AudioStream:
        return AudioStream(melody.perform(self._pipeline, score, style, voice, job), job.report)

    @overload
    def generate_content_style(  # type: ignore[overload-overlap]
        self,
        text: str,
        style: VoiceLike | None = None,
        melody: AudioSource | None = None,
        options: GenerationOptions | None = None,
        progress: ProgressCallback | None = None,
        **hooks: Unpack[Oversight],
    ) -> Codes: ...
    @overload
    def generate_content_style(
        self,
        text: Sequence[str],
        style: VoiceLike | None = None,
        melody: None = None,
        options: GenerationOptions | None = None,
        progress: ProgressCallback | None = None,
        **hooks: Unpack[Oversight],
    ) -> list[Codes]: ...
    def generate_content_style(
        self,
        text: str | Sequence[str],
        style: VoiceLike | None = None,
        melody: AudioSource | None = None,
        options: GenerationOptions | None = None,
        progress: ProgressCallback | None = None,
        **hooks: Unpack[Oversight],
    ) -> Codes | list[Codes]:
        """The content-style codes for a text, or for each of a list, decoded together."""
        job = self._job({"options": options, "progress": progress, **hooks})
        pipeline = self._pipeline
        spoken = UtteranceDecoder(pipeline.ar, job).speak(_plan(pipeline, text, style, melody, job))
        results = [np.concatenate([codes for _, codes in parts]) for parts in by_text(spoken)]
        return results[0] if isinstance(text, str) else results

    def generate_content_style_stream(
        self,
        text: str,
        style: VoiceLike | None = None,
        melody: AudioSource | None = None,
        options: GenerationOptions | None = None,
        **hooks: Unpack[Hooks],
    ) -> Iterator[int]:
        """The same codes, each as soon as it is drawn. A part that fails is not tried again."""
        job, pipeline = self._job({"options": options, **hooks}), self._pipeline
        check_text(text)
        return UtteranceDecoder(pipeline.ar, job).stream(_plan(pipeline, text, style, melody, job))

    def render(
        self,
        codes: ArrayLike,
        voice: VoiceLike | None = None,
        *,
        noise: ArrayLike | None = None,
        **controls: Unpack[Controls],
    ) -> Audio:
        """Codes in a voice, in one pass. The samples are the vocoder's own."""
        job, pipeline = self._job(controls), self._pipeline
        checked = checked_codes(codes, pipeline.flow.config.codebook_size, "codes")
        most = int(LONGEST_RENDER * CODE_RATE)
        if not 0 < len(checked) <= most:
            raise InputError(f"render takes 1 to {most} codes, not {len(checked)}")
        prompt = pipeline.flow_prompt(as_voice(voice), job)
        start = draw_noise(prompt, checked, job) if noise is None else np.asarray(noise, np.float32)
        if start.shape != (shape := prompt.target_shape(checked)) or not np.isfinite(start).all():
            raise InputError(f"noise must be finite and of shape {shape}; it has {start.shape}")
        mel = pipeline.flow.generate(prompt, checked, start, job)
        return Audio(pipeline.vocoder.decode(mel, job), job.report, at_output_level=False)

    def encode_content_style(self, audio: AudioSource, **hooks: Unpack[Hooks]) -> Codes:
        """12.5 codes a second, for a recording of any length."""
        return conversion.encode(self._pipeline, read_audio(audio), self._job(hooks))

    def encode_prosody(self, audio: AudioSource, **hooks: Unpack[Hooks]) -> Codes:
        """6.25 codes a second."""
        clip = read_audio(audio)
        if clip.seconds > LONGEST_RENDER:
            raise AudioError(f"{clip.name} is longer than a melody's limit of {LONGEST_RENDER} s")
        return self._pipeline.prosody_codes(clip, self._job(hooks))

    def encode_voice(self, voice: Voice, **hooks: Unpack[Hooks]) -> None:
        """Computes now what the voice's first use would, so that Voice.save can keep it."""
        for clip in voice.clip, voice.timbre:
            self._pipeline.voice_codes(voice, clip, self._job(hooks))
