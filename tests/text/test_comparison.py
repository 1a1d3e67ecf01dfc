"""Written words against heard ones."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vevo2.text.comparison import differences, word_count, word_errors


@pytest.mark.parametrize(
    ("written", "heard"),
    [
        ("“Don’t,” she said — twice.", "don't she said, twice"),
        ("A well-known café, ice cream", "a well known cafe icecream"),
        ("Mr. Smith & Dr. Jones", "mister Smith and doctor Jones"),
        ("one hundred and five and six", "105 and 6"),
        ("three thousand two hundred and fifty dollars", "$3,250"),
        ("two million forty thousand and one", "2,040,001"),
        ("in nineteen ninety-nine, or twenty twenty", "in 1999 or 2020"),
        ("a nineteen nineties film", "a 1990s film"),
        ("at nine o'clock or at nine oh five", "at 9:00 or at 9.05"),
        ("the twenty-first, the thirtieth, the sixth", "the 21st, the 30th, the 6th"),
        ("three point five percent", "3.5%"),
        ("a hundred men and a thousand", "100 men and 1,000"),
        ("call five five five", "call 555"),
        ("今天，天气很好。", "今天天气 很好"),
        ("二零二四年有三百六十六天和一百零五人", "2024年有366天和105人"),
        ("十二个和两万三千个", "12个和23000个"),
    ],
)
def test_what_cannot_be_heard_makes_no_difference(written, heard):
    assert differences(written, heard) == differences(heard, written) == []


@pytest.mark.parametrize(
    ("written", "heard", "named", "errors"),
    [
        ("Well, you see, it rains.", "It rains.", ['"Well, you see" was not heard'], 3),
        ("It rains.", "It it rains, yes.", ['"It" was added', '"yes" was added'], 2),
        ("Pay fifteen now.", "Pay 50 now.", ['"fifteen" was heard as "50"'], 1),
        ("Take twenty-one.", "Take 20.", ['"twenty-one" was heard as "20"'], 1),
        ("今天天气很好", "今天很好", ['"天气" was not heard'], 2),
        ("Hello there.", "", ['"Hello there" was not heard'], 2),
    ],
)
def test_differences_are_named_as_written(written, heard, named, errors):
    found = differences(written, heard)
    assert (list(map(str, found)), word_errors(found)) == (named, errors)


@given(st.text("ab 019.-十零百点", max_size=30))
def test_a_text_equals_itself_and_silence_lacks_all_of_it(text):
    assert differences(text, text) == []
    assert word_errors(differences(text, "")) == word_count(text)
