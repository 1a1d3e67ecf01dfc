"""Lyrics with timings: LRC and SRT."""

import html
import re
from dataclasses import dataclass

from vevo2.errors import InputError
from vevo2.text.cleaning import clean
from vevo2.text.splitting import speaking_seconds

_LRC_TIME = re.compile(r"\[(\d{1,3}):(\d\d?)(?:[.:,](\d{1,3}))?\]")
_LRC_OFFSET = re.compile(r"\[offset:\s*([+-]?\d{1,7})\s*\]", re.IGNORECASE)
_CLOCK = r"(?:(\d{1,2}):)?(\d\d?):(\d\d?)[,.](\d{1,3})"
_SRT_CUE = re.compile(rf"^(?:\d+\n)?{_CLOCK} ?--> ?{_CLOCK}.*$", re.MULTILINE)
_MARKUP = re.compile(r"<[^<>]*>|\{\\[^{}]*\}|[♪♫]")


@dataclass(frozen=True)
class TimedLine:
    text: str
    start: float
    end: float | None  # None: where the recording ends


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> float:
    return 3600 * int(hours or 0) + 60 * int(minutes) + float(f"{seconds}.{fraction or 0}")


def _words(text: str) -> str:
    return clean(html.unescape(_MARKUP.sub("", text)))


def _srt_lines(text: str) -> list[TimedLine]:
    cues = list(_SRT_CUE.finditer(text))
    ends = [cue.start() for cue in cues[1:]] + [len(text)]
    return [
        TimedLine(
            _words(text[cue.end() : end]), _seconds(*cue.groups()[:4]), _seconds(*cue.groups()[4:])
        )
        for cue, end in zip(cues, ends, strict=False)
    ]


def _lrc_lines(text: str) -> list[TimedLine]:
    offset = int(found.group(1)) / 1000 if (found := _LRC_OFFSET.search(text)) else 0
    stamped: dict[float, str] = {}
    for number, line in enumerate(text.splitlines(), 1):
        stamps, words = _LRC_TIME.findall(line), _words(_LRC_TIME.sub("", line))
        if not stamps and stamped and speaking_seconds(words) and not line.startswith(("[", "#")):
            raise InputError(f"line {number} of the lyrics has no time, unlike those before it")
        for stamp in stamps:  # a chorus may have several
            start = max(0, _seconds(None, *stamp) - offset)
            if words and stamped.get(start) not in (None, "", words):
                raise InputError(f"line {number} of the lyrics has the same time as another line")
            stamped[start] = words or stamped.get(start, "")
    starts = sorted(stamped)
    ends: list[float | None] = [*starts[1:], None]
    return [TimedLine(stamped[start], start, end) for start, end in zip(starts, ends, strict=False)]


def timed_lines(text: str) -> list[TimedLine] | None:
    """The lines that have words, in the order of time; None if the text has no timings."""
    text = "\n".join(" ".join(line.split()) for line in text.lstrip("\ufeff").splitlines())
    lines = _srt_lines(text) or _lrc_lines(text)
    if not lines:
        return None
    sung = sorted((line for line in lines if speaking_seconds(line.text)), key=lambda x: x.start)
    if not sung:
        raise InputError("the timed lyrics have no words in them")
    return sung
