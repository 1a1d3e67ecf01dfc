"""A command for each task."""

import json
import time
from typing import Annotated

from typer import Argument, Option

from vevo2.cli.flags import (
    Duration,
    ModelFlags,
    RenderFlags,
    SamplingFlags,
    Shift,
    TextFile,
    VoiceFlags,
    pitch_shift_from,
)
from vevo2.cli.inputs import read_text, read_voice
from vevo2.cli.models import export, info
from vevo2.cli.running import Run, progress_bars, report_fields

Text = Annotated[str | None, Argument(metavar="TEXT", help="Or --text-file, or standard input.")]
Source = Annotated[str, Argument(metavar="SOURCE", help="A recording, in any common format.")]
SourceText = Annotated[
    str | None, Option("--text", metavar="TEXT", help="What the source says or sings.")
]
Style = Annotated[
    str | None, Option(metavar="FILE|NAME", help="Take the style from this recording or voice.")
]
StyleText = Annotated[str | None, Option(metavar="TEXT", help="What the style's recording says.")]


def synthesize(
    *,
    text: Text = None,
    text_file: TextFile = None,
    speaker: VoiceFlags,
    style: Style = None,
    style_text: StyleText = None,
    flags: RenderFlags,
) -> None:
    """Speak a text of any length."""
    run = Run(flags, text_file, speaker.voice, style)
    words, voice = read_text(text, text_file), read_voice(speaker.voice, speaker.voice_text)
    manner = read_voice(style, style_text) if style or style_text else None
    run.perform(
        lambda model, controls: model.synthesize_stream(words, voice, style=manner, **controls),
        voice,
    )


def convert(
    *,
    source: Source,
    speaker: VoiceFlags,
    text: SourceText = None,
    text_file: TextFile = None,
    pitch_shift: Shift = "auto",
    duration: Duration = None,
    flags: RenderFlags,
) -> None:
    """Put speech or song into another voice. With the source's text, into its style too."""
    from vevo2.audio.reading import read_audio

    run, shift = Run(flags, source, text_file, speaker.voice), pitch_shift_from(pitch_shift)
    words = None if text is None and text_file is None else read_text(text, text_file)
    voice, clip = read_voice(speaker.voice, speaker.voice_text), read_audio(source)
    run.perform(
        lambda model, controls: model.convert_stream(
            clip, voice, text=words, pitch_shift=shift, duration=duration, **controls
        ),
        voice,
        shifts_pitch=True,
    )


def edit(
    *,
    source: Source,
    text: Text = None,
    source_text: Annotated[str, Option(metavar="TEXT", help="What the source says now.")],
    text_file: TextFile = None,
    duration: Duration = None,
    flags: RenderFlags,
) -> None:
    """Change a recording's words to TEXT, and keep its voice and melody."""
    from vevo2.audio.reading import read_audio

    run = Run(flags, source, text_file)
    words, clip = read_text(text, text_file), read_audio(source)
    run.perform(
        lambda model, controls: model.edit(
            clip, words, source_text=source_text, duration=duration, **controls
        )
    )


def restyle(
    *,
    source: Source,
    style: Annotated[str, Option(metavar="FILE|NAME", help="The recording or voice to imitate.")],
    style_text: StyleText = None,
    text: SourceText = None,
    text_file: TextFile = None,
    pitch_shift: Shift = "auto",
    duration: Duration = None,
    flags: RenderFlags,
) -> None:
    """Keep a recording's words, melody and voice, and take the style of another."""
    from vevo2.audio.reading import read_audio

    run, shift = Run(flags, source, text_file, style), pitch_shift_from(pitch_shift)
    words, manner = read_text(text, text_file), read_voice(style, style_text)
    clip = read_audio(source)
    run.perform(
        lambda model, controls: model.restyle(
            clip, manner, text=words, pitch_shift=shift, duration=duration, **controls
        ),
        shifts_pitch=True,
    )


def sing(
    *,
    text: Text = None,
    melody: Annotated[str, Option(metavar="FILE", help="A hummed, sung or played recording.")],
    text_file: TextFile = None,
    speaker: VoiceFlags,
    pitch_shift: Shift = "auto",
    duration: Duration = None,
    flags: RenderFlags,
) -> None:
    """Sing lyrics to a melody. Past 30 s, they need timings (LRC or SRT)."""
    from vevo2.audio.reading import read_audio

    run, shift = Run(flags, melody, text_file, speaker.voice), pitch_shift_from(pitch_shift)
    words, voice = read_text(text, text_file), read_voice(speaker.voice, speaker.voice_text)
    tune = read_audio(melody)
    run.perform(
        lambda model, controls: model.sing(
            words, tune, voice, pitch_shift=shift, duration=duration, **controls
        ),
        voice,
        shifts_pitch=True,
    )


def tokens(
    *,
    text: Text = None,
    text_file: TextFile = None,
    voice: Annotated[
        str | None,
        Option(metavar="FILE|NAME", help="Continue this voice's style; by default none."),
    ] = None,
    voice_text: StyleText = None,
    melody: Annotated[str | None, Option(metavar="FILE", help="Follow this melody.")] = None,
    sampling: SamplingFlags,
    loading: ModelFlags,
    as_json: Annotated[bool, Option("--json", help="Add the seed, counts and times.")] = False,
) -> None:
    """Print a text's content-style codes as JSON."""
    started, options, words = time.perf_counter(), sampling.options(), read_text(text, text_file)
    style = read_voice(voice, voice_text) if voice or voice_text else None
    model = loading.load()
    with progress_bars() as progress:
        codes = model.generate_content_style(words, style, melody, options, progress).tolist()
    assert model.last_report is not None
    report = {"codes": codes} | report_fields(model.last_report, started)
    print(json.dumps(report if as_json else codes))


ALL = synthesize, convert, edit, restyle, sing, tokens, export, info
