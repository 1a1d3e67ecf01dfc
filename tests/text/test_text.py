"""Cleaning, splitting and timed lyrics."""

import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vevo2
from support import SENTENCES
from vevo2.text.cleaning import MOST_CHARACTERS, check_text, clean
from vevo2.text.lyrics import TimedLine, timed_lines
from vevo2.text.splitting import speaking_seconds, split_text


def pieces(text, limit):
    return [part.text for part in split_text(text, limit)]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Please call Dr. Smith at home.", "He is waiting for the results."],
        ["The value is 3.14 or so.", "That is near enough for our work."],
        ["It was J. R. Tolkien, e.g. in 1.", "Was it really him who wrote that?"],
        ["See No. 5 of the U.S. Army.", "Nobody has ever read it through!"],
        ['"Is it you?" she asked him.', '"It is," he said very quietly.'],
        ["今天天气很好，我们走吧。", "他说：「圆周率是三。」", "你觉得这个主意怎么样？"],
    ],
)
def test_cuts_fall_between_sentences(sentences):
    text = ("" if "。" in sentences[0] else " ").join(sentences)
    assert pieces(text, max(map(speaking_seconds, sentences)) + 0.01) == sentences


def test_a_long_sentence_is_cut_at_clauses_then_words():
    assert pieces("When the rain had stopped, we walked to the river.", 2) == [
        "When the rain had stopped,",
        "we walked to the river.",
    ]
    assert pieces("今天天气很好，我们去公园吧。", 2) == ["今天天气很好，", "我们去公园吧。"]
    assert pieces("alpha bravo delta gamma", 0.9) == ["alpha bravo", "delta gamma"]


def test_pauses_grow_from_clause_to_sentence_to_paragraph():
    parts = split_text("One two three, four five six. Seven and eight.\n\n* * *\n\nNine.", 1.2)
    assert len(parts) == 4
    assert parts[0].pause < parts[1].pause < parts[2].pause


@given(st.text('ab Z.,!?\n"1好。，…', max_size=300), st.floats(0.5, 5))
def test_parts_fit_and_lose_no_word(text, limit):
    parts = pieces(text, limit)
    assert all(0 < speaking_seconds(part) <= limit + 1e-9 for part in parts)
    assert [c for c in "".join(parts) if c.isalnum()] == [c for c in text if c.isalnum()]


def test_text_as_people_save_it():
    text = 'She said "it\'s late." ' + " ".join(SENTENCES)
    curly = text.replace('"it', "“it").replace('."', ".”").replace("'", "’")
    saved = "\ufeff" + "  \r\n".join(textwrap.wrap(curly, 40)) + "\r\n\r\n"
    assert split_text(saved, 10) == split_text(text, 10)
    assert clean("我们\n走吧\u00a0cafe\u0301") == "我们走吧 café"
    assert clean("A \x1b[1;31mred\x1b[0m car") == "A red car"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "is empty"),
        ("?!", "no words"),
        ("\x1b[0m", "no words"),
        ("\x1b[2K\u200bʼ", "no words"),
        pytest.param("a" + "\u0301\u0316" * 24_000, "combining marks", id="marks"),
        pytest.param("a" + "\u0f73\u200b" * 24_000, "combining marks", id="parted marks"),
        ("caf\udce9", "not UTF-8"),
        (b"bytes", "must be a string"),
        pytest.param("a" * (MOST_CHARACTERS + 1), "limit", id="long"),
    ],
)
def test_unusable_text(text, message):
    with pytest.raises(vevo2.InputError, match=message):
        check_text(text)


def test_a_list_of_texts_never_gives_fewer_results(mini):
    with pytest.raises(vevo2.InputError, match="text 1 has no words"):
        mini.synthesize(["Hi.", "\x1b[0m", "Bye."])


@given(st.text("a1 \x1b[m;ʼ\u200b\u0301\n", max_size=6))
def test_a_text_that_passes_the_check_has_a_part(text):
    try:
        check_text(text)
    except vevo2.InputError:
        assert not split_text(text, 10)
    else:
        assert split_text(text, 10)


def test_lrc():
    lyrics = "\ufeffMy song\r\n[ar:Me]\r\n[offset:500]\r\n[00:01.50][01:00.5]La <00:02.00>la"
    lyrics += "\r\n\r\n[00:04]\r\n[00:06.250]Lo"
    assert timed_lines(lyrics) == [
        TimedLine("La la", 1, 3.5),
        TimedLine("Lo", 5.75, 60),
        TimedLine("La la", 60, None),
    ]


def test_srt():
    lyrics = "1\r\n00:00:01,500 --> 00:00:03,000\r\n<i>La la</i>\r\nlu 2\r\n\r\n"
    lyrics += "2\r\n01:00:04.250 --> 01:00:05.000\r\n♪ Lo ♪\r\n"
    assert timed_lines(lyrics) == [TimedLine("La la lu 2", 1.5, 3), TimedLine("Lo", 3604.25, 3605)]


@pytest.mark.parametrize(
    ("lyrics", "first_end"),
    [
        ("[00:00.00]The [00:00.40]sun [00:00.90]is [00:01.40]up\n[00:02]The [00:02.50]rain", 2),
        ("[00:00][00:00.1]The sun[00:01] is up[00:01.75]\n[Chorus]\n[00:02]The [00:03]rain", 1.75),
        ("[00:00]<00:00.00>The <00:00.40>sun is up\n# a note\n[00:02]The rain", 2),
    ],
)
def test_the_times_of_words_do_not_repeat_their_line(lyrics, first_end):
    expected = [TimedLine("The sun is up", 0, first_end), TimedLine("The rain", 2, None)]
    assert timed_lines(lyrics) == expected


def test_a_title_is_named_as_not_sung(caplog):
    assert timed_lines("My song\nby me\n\n[00:01]La") == [TimedLine("La", 1, None)]
    assert "'My song / by me'" in caplog.text


SRT = """1
00:00:00,000 --> 00:00:02,000
The sun
comes up.

2
00:00:02,100 --> 00:00:02,200

3
00:00:02,500 --> 00:00:04,500
{Count} to
3
"""
VTT = """WEBVTT - a song

NOTE for the singer

verse one
00:00.000 --> 00:02.000 align:start
<v Anna>The <00:00:00.400>sun <00:00:01.000>comes up.

NOTE louder

verse two
00:00:02.500 --> 00:00:04.500
{Count} to&nbsp;3
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r\r\n", "\r", " \n\n"])
@pytest.mark.parametrize("subtitles", [SRT, SRT.replace("00:00:0", "0:0"), VTT], ids=range(3))
def test_subtitles_give_only_their_words(subtitles, line_end):
    assert timed_lines(subtitles.replace("\n", line_end)) == [
        TimedLine("The sun comes up.", 0, 2),
        TimedLine("{Count} to 3", 2.5, 4.5),
    ]


def test_plain_lyrics_have_no_timings():
    assert timed_lines("[Chorus]\nMeet me at 10:30") is None


@pytest.mark.parametrize(
    ("lyrics", "message"),
    [
        ("[00:01]La\nforgotten\n[00:05]Lo", "line 2 .* no time"),
        ("[00:01]La\n[Chorus] The rain goes down\n[00:05]Lo", "line 2 .* no time"),
        ("[ar:Me]\nforgotten\n[00:05]Lo", "line 2 .* no time"),
        ("[00:01]La\n\n[0x:05]Lo", "line 3 .* no time"),
        (SRT.replace("04,500", "04"), "line 10 .* cannot be read"),
        ("[00:01]La\n[00:01]Lo", "line 2 .* same time"),
        ("[00:01]\n[00:02]", "no words"),
    ],
)
def test_lyrics_that_would_lose_words_are_refused(lyrics, message):
    with pytest.raises(vevo2.InputError, match=message):
        timed_lines(lyrics)
