"""An edit's pairs of old and new words, as Python gives them and as lines of OLD=NEW."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from vevo2.errors import InputError
from vevo2.text.cleaning import check_text

Replacements = str | Mapping[str, str] | Iterable[tuple[str, str] | str]

_TIMED = re.compile(r"(.*\S)@((?:\d{1,4}:){0,2}\d{1,5}(?:\.\d+)?)s?\s*", re.DOTALL)


@dataclass(frozen=True)
class Replacement:
    old: str
    new: str
    near: float | None = None  # seconds: of several places, the one that is meant


def with_time(text: str) -> tuple[str, float | None]:
    """Words, and the time after them, as in "nine@62.5" or "nine@1:02.5"."""
    if not (found := _TIMED.fullmatch(text)):
        return text, None
    return found[1], sum(float(x) * 60**i for i, x in enumerate(reversed(found[2].split(":"))))


def _replacement(item: object) -> Replacement:
    match item.split("=", 1) if isinstance(item, str) else item:
        case [str(timed), str(new)]:
            old, near = with_time(timed)
            check_text(old, f"the old side of {item!r:.80}")
            if new.strip():
                check_text(new, f"the new side of {item!r:.80}")
            return Replacement(old.strip(), new.strip(), near)
    raise InputError(f"replace takes OLD=NEW, or pairs of strings, not {item!r:.80}")


def read_replacements(given: object) -> list[Replacement]:
    if isinstance(given, str):
        given = filter(str.strip, given.splitlines())
    elif isinstance(given, Mapping):
        given = given.items()
    if not (found := [*map(_replacement, given if isinstance(given, Iterable) else [given])]):
        raise InputError("replace is empty")
    return found
