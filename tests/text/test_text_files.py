"""Texts in the encodings that people's programs save."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vevo2
from support import SENTENCES, run_vevo2
from vevo2.text.cleaning import MOST_CHARACTERS
from vevo2.text.text_file import decoded, read_text_file


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize(
    "text", ["The shop opens at nine.\n", "Café 好 😀\n\nराम", "a" * 250_000 + "é."], ids=len
)
def test_unicode_needs_no_notice(tmp_path, caplog, text, encoding):
    (tmp_path / "a.txt").write_text(text, encoding, newline="\r\n")
    assert read_text_file(str(tmp_path / "a.txt")) == text
    assert not caplog.messages


@given(st.text("ab .\n+-~{}\x1béÃ©’好あ😀\u0301\x85"))
def test_utf_8_is_never_taken_for_another_encoding(text):
    assert decoded(text.encode(), "it") == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("The café doesn’t open until nine.", "cp1252"),
        ("A naïve idea costs £5 – or “€6”…\n", "cp1252"),
        ("Grüße aus Köln.", "cp1252"),
        ("\n".join(f"“{sentence}”" for sentence in SENTENCES), "cp1252"),
        ("Un café très chaud, s’il vous plaît.", "mac-roman"),
        ("Привет, как дела?", "cp1251"),
        ("今天天气很好，我们走吧。", "gbk"),
        ("今天天氣很好，我們走吧。", "big5"),
        ("今日はいい天気ですね。", "shift-jis"),
        ("오늘 날씨가 좋네요.", "euc-kr"),
        ("The shop opens at nine.", "utf-16-le"),
    ],
    ids=lambda value: value[:12],
)
def test_a_guessed_encoding_is_named(caplog, text, encoding):
    assert decoded(text.encode(encoding), "a.txt") == text
    (notice,) = caplog.messages
    named = notice.removeprefix("a.txt is read as ").partition(",")[0]
    assert text.encode(encoding).decode(named) == text


def test_the_notice_reaches_the_command_line():
    def codes(encoding):
        text = "It’s a café.".encode(encoding)
        return run_vevo2(
            "tokens", "--model", "mini", "--seed", 0, "--max-new-tokens", 5, stdin=text
        )

    guessed, plain = codes("cp1252"), codes("utf-8")
    assert b"standard input is read as Windows-1252" in guessed.stderr
    assert (guessed.returncode, guessed.stdout) == (0, plain.stdout)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (bytes(range(256)), "is not text"),
        ("Hello.".encode("utf-16")[:-1], "is not text"),
        ("好".encode() * 2 * MOST_CHARACTERS, "limit"),
    ],
    ids=range(3),
)
def test_an_unusable_file(tmp_path, content, message):
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(vevo2.InputError, match=f"a.txt .*{message}"):
        read_text_file(str(tmp_path / "a.txt"))
