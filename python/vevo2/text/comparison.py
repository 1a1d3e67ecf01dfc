"""Compares written words with heard ones, apart from what cannot be heard."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache

from vevo2.common.report import Difference
from vevo2.text.cleaning import UNSPACED, clean
from vevo2.text.transcript import comparable

_WORD = re.compile(rf"[{UNSPACED}]|[^\s\-‐–—/{UNSPACED}]+")
_SPOKEN = {"mr": "mister", "mrs": "missus", "dr": "doctor", "ok": "okay", "&": "and"}
_AMERICAN = {
    r"(?<=\w{3})our(?=s?$|ed|ing|ite|able|hood|ful)": "or",
    r"(?<=\w\w[tb])re(?=s?$)": "er",
    r"(?<=\w{3}[iy])s(?=e[ds]?$|ing|ation)": "z",
    r"(?<=\w{3}e)ll(?=ed|ing|er)": "l",
    r"(?<=\w{3})ence$": "ense",
    r"(?<=gram)me|(?<=log)ue": "",
    "^grey": "gray",
}
_NUMERALS = {
    word: value
    for values, words in (
        (range(10), "zero one two three four five six seven eight nine"),
        (range(1, 10), "first second third fourth fifth sixth seventh eighth ninth"),
        (range(10, 15), "ten eleven twelve thirteen fourteen"),
        (range(15, 20), "fifteen sixteen seventeen eighteen nineteen"),
        (range(20, 100, 10), "twenty thirty forty fifty sixty seventy eighty ninety"),
        ((12, 100, 10**3, 10**6, 10**9), "twelfth hundred thousand million billion"),
        (range(11), "零 一 二 三 四 五 六 七 八 九 十"),
        ((0, 2, 100, 10**3, 10**4, 10**8), "〇 两 百 千 万 亿"),
    )
    for value, word in zip(values, words.split(), strict=True)
}
# Beside digits, a sign or nothing stands for these: 105, 3.5, $20, 9:00.
_WITHIN_A_NUMBER = {"and", "point", "点"}
_AFTER_A_NUMBER = {"percent", "dollar", "dollars", "cents", "pounds", "euros", "oclock"}
_KINDS = {
    "th": r"(st|(?<!thousa)nd|rd|th)\W*$",
    "dollars": r"\$|dollar",
    "pounds": "£|pound",
    "euros": "€|euro",
    "percent": "%|percent",
}


@dataclass(frozen=True)
class _Unit:
    """A word, a character of an unspaced script, or a whole number."""

    key: str
    start: int  # in the text
    end: int


@lru_cache(2**14)
def _key(word: str) -> str:
    word = re.sub(r"(?<=\d)[.:]00(?!\d)", "", word)
    bare = "".join(filter(str.isalnum, unicodedata.normalize("NFD", comparable(word))))
    for british, american in _AMERICAN.items():
        bare = re.sub(british, american, bare)
    return _SPOKEN.get(bare or word, bare)


@lru_cache(2**14)
def _value(key: str) -> int | None:
    if digits := re.fullmatch(r"(\d{1,30})(?:st|nd|rd|th|s)?", key):
        return int(digits[1])
    return _NUMERALS.get(key, _NUMERALS.get(re.sub("th$", "", re.sub("ie(th|s)$", "y", key))))


def _digits(keys: Iterable[str]) -> str:
    """What does not add up is put side by side, as in "nineteen ninety" or "nine thirty"."""
    numbers: list[list[int]] = []  # each as terms to add, the largest first
    for key in keys:
        value = 0 if key == "oh" else _value(key)
        if value is None:
            continue
        terms = numbers[-1] if numbers else [0]
        if key == "零" and terms[-1] >= 100:  # it marks a gap: 一百零五
            continue
        if terms[-1] and key in _NUMERALS and (value >= 100 or key == "十"):
            smaller = sum(term for term in terms if term < value)
            terms[:] = [*(term for term in terms if term >= value), (smaller or 1) * value]
        elif value and terms[-1] >= 10 and terms[-1] % 10 ** len(str(value)) == 0:
            terms.append(value)
        else:
            numbers.append([value])
    return "".join(str(sum(terms)) for terms in numbers)


def _units(text: str) -> Iterator[_Unit]:
    found = (_Unit(_key(match[0]), *match.span()) for match in _WORD.finditer(text))
    words, first = [word for word in found if word.key], 0
    keys = [word.key for word in words]

    def is_numeral(at: int) -> bool:
        if keys[at : at + 1] == ["a"]:  # as in "a hundred"
            return at + 1 < len(keys) and _NUMERALS.get(keys[at + 1], 0) >= 100
        return at < len(keys) and _value(keys[at]) is not None

    while first < len(words):
        last = first + 1
        while is_numeral(first) and last < len(words):
            joins = keys[last] in (*_WITHIN_A_NUMBER, "oh") and is_numeral(last + 1)
            if not (joins or is_numeral(last) or keys[last] in _AFTER_A_NUMBER):
                break
            last += 1
        key = _digits(keys[first:last]) if is_numeral(first) else keys[first]
        yield _Unit(key, words[first].start, words[last - 1].end)
        first = last


def spelling(text: str) -> str:
    """The same for any way of writing the same words. "first" and "$1" are not "one"."""

    def spelt(unit: _Unit) -> str:
        if not unit.key.isdigit():
            return unit.key
        written = text[unit.start : unit.end].casefold()
        return unit.key + "".join(k for k, sign in _KINDS.items() if re.search(sign, written))

    return "".join(map(spelt, _units(text)))


def word_count(text: str) -> int:
    return sum(1 for _ in _units(clean(text)))


def differences(written: str, heard: str) -> list[Difference]:
    """Case, punctuation, spaces and the way of writing a number make no difference."""
    texts = clean(written), clean(heard)
    ours, theirs = (list(_units(text)) for text in texts)
    matcher = SequenceMatcher(None, [u.key for u in ours], [u.key for u in theirs], autojunk=False)
    found = []
    for _, first, last, start, end in matcher.get_opcodes():
        sides = ours[first:last], theirs[start:end]
        if len({"".join(unit.key for unit in side) for side in sides}) > 1:
            shown = [
                text[side[0].start : side[-1].end].strip(',.;:!?"') if side else ""
                for text, side in zip(texts, sides, strict=True)
            ]
            found.append(Difference(shown[0], shown[1], max(map(len, sides))))
    return found


def word_errors(found: Iterable[Difference]) -> int:
    return sum(difference.words for difference in found)
