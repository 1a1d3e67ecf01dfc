"""A transcript as a file."""

import html
import json

import pysubs2
import pytest

from vevo2 import OutputError, Transcript, Word
from vevo2.text.subtitles import WORD_JOINER

WORDS = Word("Hello", 0.5, 1, 0.9), Word("café.", 1, 1.5, 0.8), Word("Bye.", 3601, 3601, 0.7)
HEARD = Transcript(WORDS, "en", 3602)


@pytest.mark.parametrize("kind", ["srt", "VTT"])
def test_subtitles_have_a_cue_for_each_sentence(tmp_path, kind):
    HEARD.save(path := tmp_path / f"a.{kind}")
    file = pysubs2.load(path)
    assert file.format == kind.lower()
    cues = [(cue.start, cue.end, cue.text) for cue in file]
    assert cues == [(500, 1500, "Hello café."), (3_601_000, 3_601_001, "Bye.")]


@pytest.mark.parametrize("kind", ["srt", "vtt"])
def test_heard_text_does_not_become_markup(kind):
    text = r"a <i>b</i> {\an8} {c} C:\New\here --> R&D"
    content = Transcript((Word(text, 0, 1, 1),), "en", 1).formatted(kind)
    line = content.strip().splitlines()[-1]
    assert not [mark for mark in ("<i", "</", "{\\", "\\N", "-->") if mark in line]
    assert (html.unescape(line) if kind == "vtt" else line).replace(WORD_JOINER, "") == text


def test_text_and_json(tmp_path):
    for name in "a.txt", "a.json":
        HEARD.save(tmp_path / name)
    assert (tmp_path / "a.txt").read_bytes() == "Hello café. Bye.\n".encode()
    saved = json.loads((tmp_path / "a.json").read_bytes())
    assert tuple(Word(**word) for word in saved.pop("words")) == WORDS
    assert saved == {"text": "Hello café. Bye.", "language": "en", "seconds": 3602}


def test_no_words_make_empty_files():
    nothing = Transcript((), None, 1)
    assert [nothing.formatted(kind) for kind in ("txt", "srt", "vtt")] == ["", "", "WEBVTT\n\n"]


def test_an_unknown_extension_writes_nothing(tmp_path):
    with pytest.raises(OutputError, match=r"must end in one of \.txt, \.srt, \.vtt, \.json"):
        HEARD.save(tmp_path / "a.doc")
    assert not list(tmp_path.iterdir())
