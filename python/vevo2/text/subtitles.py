"""Timed text as SRT or WebVTT."""

import html
import re
from collections.abc import Iterable

FORMATS = "srt", "vtt"
WORD_JOINER = "\u2060"  # invisible


def _as_plain_text(text: str, kind: str) -> str:
    """SRT has no escapes, so what a player would take for a tag or a time is broken up."""
    text = " ".join(text.split())
    if kind == "vtt":
        text = html.escape(text, quote=False)
    return re.sub(r"[\\{<]|--(?=>)", rf"\g<0>{WORD_JOINER}", text)


def subtitles(cues: Iterable[tuple[float, float, str]], kind: str) -> str:
    """A cue is its start and its end in seconds, and its text."""
    import pysubs2  # slow to import

    file = pysubs2.SSAFile()
    for start, end, text in cues:
        first, last = round(1000 * start), round(1000 * end)
        # Players drop a cue of no length.
        file.append(pysubs2.SSAEvent(first, max(last, first + 1), _as_plain_text(text, kind)))
    return file.to_string(kind, keep_ssa_tags=True)
