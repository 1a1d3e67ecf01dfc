"""Editing: finding the changes, choosing their stretches, and keeping every other sample."""

import io

import numpy as np
import pytest
import soundfile
import soxr
from fastapi.testclient import TestClient

import vevo2
from support import RATE, VOICES, quick, tone, transcript_of
from vevo2.audio import joining
from vevo2.audio.clip import Clip
from vevo2.audio.envelope import frame_powers
from vevo2.audio.original import read_original
from vevo2.audio.reading import read_audio
from vevo2.audio.splicing import Patch, spliced
from vevo2.audio.units import HOP
from vevo2.batch.manifest import read_rows
from vevo2.batch.plan import _task_of
from vevo2.errors import CheckpointError
from vevo2.pipeline import editing
from vevo2.pipeline.passages import Timeline
from vevo2.server.access import Access
from vevo2.server.app import make_app
from vevo2.tasks import edit
from vevo2.text import changes
from vevo2.text.matching import as_typed, spread, words_of
from vevo2.text.replacements import Replacement, read_replacements
from vevo2.text.transcript import Transcript, Word, text_of

SENTENCES = "The shop opens at 9 o'clock.", "We sell grey paint.", "The shop shuts at noon."
# Each lasts 2 s, after a pause of 0.5 s.
WORDS = [
    word
    for index, text in enumerate(SENTENCES)
    for word in spread(words_of(text), 2.5 * index + 0.5, 2.5 * index + 2.5)
]
EVERY_WORD = slice(0, len(WORDS))
SOUND = np.pad(np.tile(np.pad(tone(150, 2), (RATE // 2, 0)), 3), (0, RATE // 2))


def shown(found, words=WORDS):
    return [(text_of(words[each.first : each.last]), text_of(each.new)) for each in found]


def replaced(pairs):
    return changes.changes_by(WORDS, EVERY_WORD, read_replacements(pairs))


def stereo_file(subtype="PCM_24", kind="WAV", rate=44_100):
    samples = soxr.resample(SOUND, RATE, rate)[:, None] * [1, -0.5]
    samples += np.random.default_rng(0).normal(0, 1e-4, samples.shape)
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=kind)
    return file.getvalue()


def samples_in(content):
    return soundfile.read(io.BytesIO(content))[0]


def assert_only_remade_differs(before, after, rate, remade):
    start, kept = round(remade.start * rate), len(before) - round(remade.end * rate)
    assert np.array_equal(after[:start], before[:start])
    assert np.array_equal(after[len(after) - kept :], before[len(before) - kept :])
    assert len(after) - start - kept == pytest.approx(remade.seconds * rate, abs=2)


@pytest.fixture
def given_words(monkeypatch):
    for module in edit, editing:
        monkeypatch.setattr(module, "transcribe", lambda *_: Transcript(tuple(WORDS), "en", 8))


def test_every_way_of_giving_pairs():
    wanted = [Replacement("a b", "c=d"), Replacement("e", "", 62.5)]
    pairs = [("a b", "c=d"), ("e@1:02.5", "")]
    for given in "a b = c=d\r\n\ne@62.5=", ["a b=c=d", "e@62.5s ="], pairs, dict(pairs):
        assert read_replacements(given) == wanted


@pytest.mark.parametrize("given", ["shop", "=new", {}, {"a": 1}, 5, ("old", "new"), "a=?"])
def test_bad_pairs_are_refused(given):
    with pytest.raises(vevo2.InputError, match=r"replace|side"):
        read_replacements(given)


@pytest.mark.parametrize(
    ("pair", "old", "new"),
    [
        ("at nine o'clock=at half past ten", "9 o'clock.", "half past ten."),
        ("GRAY paint=blue paint", "grey", "blue"),
        ("shop@5.7=bank", "shop", "bank"),
        ("cell@3.4=buy", "sell", "buy"),
        ("paint=paint too", "paint.", "paint too."),
        ("nine=ten", "9", "ten"),
        ("sell=sell", "sell", "sell"),
    ],
)
def test_a_pair_changes_only_the_words_that_differ(pair, old, new):
    assert shown(replaced(pair)) == [(old, new)]


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ("shop=bank", r"2 times: 'shop' at 0.7 s, 'shop' at 5.8 s.*\"shop@0.7\""),
        ("grey pain=x", r"not heard. The nearest are 'grey paint' at 3.8 s.*\"grey paint@3.8\""),
        ("ninth=tenth", "not heard"),
        ("noon@0.5=one", "not heard near 0.5 s"),
        ("sell grey=x\ngrey paint=y", "overlap"),
    ],
)
def test_an_unclear_pair_shows_how_to_choose(pairs, message):
    with pytest.raises(vevo2.InputError, match=message):
        replaced(pairs)


def test_a_way_of_writing_is_no_change():
    text = "the shop opens at nine oclock; we sell gray paint - The Shop shuts at one"
    assert shown(changes.changes_to(WORDS, EVERY_WORD, text)) == [("noon.", "one")]


def test_a_doubtful_word_is_taken_as_misheard(caplog):
    for probability, count in (0.2, 0), (0.9, 1):
        words = [Word("Hello", 0, 1, 1), Word("Katherine", 1, 2, probability)]
        assert len(changes.changes_to(words, slice(0, 2), "Hello Catherine")) == count
    assert caplog.text.count("use replace") == 1


def test_a_source_text_is_the_truth_about_its_part():
    words, covered = changes.with_source_text(WORDS, "He sells grey plants.")
    assert text_of(words) == f"{SENTENCES[0]} He sells grey plants. {SENTENCES[2]}"
    assert (words[covered][0].start, words[covered][-1].end) == (3, 5)
    assert shown(changes.changes_to(words, covered, "He sells red plants."), words) == [
        ("grey", "red")
    ]


def test_unspaced_words_are_found_by_the_character():
    heard = as_typed([Word("今天", 0, 1, 1, False), Word("天气好。", 1, 2.5, 1, False)])
    found = changes.changes_by(heard, slice(0, 5), read_replacements("好=很差"))
    assert shown(found, heard) == [("好。", "很差。")]


@pytest.mark.parametrize(
    ("pairs", "wanted"),
    [
        ("The shop opens=Now the shop opens", [("The", "Now The")]),
        ("at noon=", [("shuts at noon.", "shuts.")]),
        ("We sell grey paint=", [("We sell grey paint.", "")]),
        ("We=They\ngrey=red", [("We sell grey", "They sell red")]),
        ("o'clock=sharp\nWe=They", [("o'clock.", "sharp."), ("We", "They")]),
    ],
)
def test_changes_join_only_where_their_stretches_meet(pairs, wanted):
    assert shown(Timeline(WORDS, frame_powers(SOUND)).merged(replaced(pairs))) == wanted


def test_new_speech_meets_the_old_where_it_says_the_same(speech):
    slower = soxr.resample(speech, RATE, RATE * 1.05)
    ours, theirs = joining.meeting(speech[50 * HOP : 95 * HOP], slower, 16)
    assert theirs == pytest.approx((50 + ours) * 1.05, abs=2)


def test_a_stretch_takes_the_level_around_it():
    levelled = joining.at_level(10 * tone(220, 1), Clip(SOUND, "tones"), 50, 100)
    assert frame_powers(levelled).mean() == pytest.approx(tone(150, 1).var(), rel=0.05)


@pytest.mark.parametrize(
    ("subtype", "kind", "extension"),
    [
        ("PCM_16", "WAV", ".flac"),
        ("PCM_24", "FLAC", ".wav"),
        ("PCM_24", "WAV", ".flac"),
        ("FLOAT", "WAV", ".wav"),
    ],
)
def test_a_splice_keeps_the_rest_and_does_not_click(subtype, kind, extension):
    original, patch = (
        read_original(content := stereo_file(subtype, kind)),
        Patch(1, 2, -0.75 * SOUND[13_000:23_000]),
    )
    saved = vevo2.AudioStream(spliced(original, [patch]), vevo2.Report(0), original.form).encoded(
        extension
    )
    before, after = samples_in(content), samples_in(saved)
    assert soundfile.info(io.BytesIO(saved)).subtype == subtype
    assert_only_remade_differs(before, after, 44_100, patch)
    assert (
        np.abs(np.diff(after[40_000:70_000], axis=0)).max()
        < 1.2 * np.abs(np.diff(before[40_000:70_000], axis=0)).max()
    )
    left, right = after[46_000:60_000].T
    assert right == pytest.approx(-0.5 * left, abs=1e-3)


def test_a_pause_in_a_stretch_has_the_rooms_noise():
    patch = Patch(1, 2, np.zeros(RATE, np.float32))
    after = np.concatenate([*spliced(read_original(stereo_file()), [patch])])
    assert after[46_000:82_000].std(axis=0) == pytest.approx([1e-4, 1e-4], rel=0.1)


@pytest.mark.parametrize("extension", [".mp3", ".opus", ".aac"])
@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (37_800, 2), (192_000, 6)])
def test_a_lossy_file_takes_any_form(extension, rate, channels):
    samples = soxr.resample(tone(200, 0.5), RATE, rate)[:, None].repeat(channels, 1)
    original = read_original((samples, rate))
    saved = vevo2.AudioStream(original.blocks(), vevo2.Report(0), original.form).encoded(extension)
    read = read_audio(saved).samples
    assert 0.5 <= len(read) / RATE < 0.8
    assert np.abs(np.fft.rfft(read, RATE)).argmax() == pytest.approx(200, abs=1)


def test_a_source_that_changes_meanwhile_is_refused(tmp_path):
    (path := tmp_path / "talk.wav").write_bytes(stereo_file())
    original = read_original(path)
    path.write_bytes(stereo_file("PCM_16"))
    with pytest.raises(vevo2.AudioError, match="changed while"):
        next(original.blocks())


@pytest.mark.usefixtures("given_words")
def test_a_source_text_for_a_part_keeps_the_rest(mini):
    content = stereo_file()
    controls = quick(min_new_tokens=12, max_new_tokens=12)
    audio = mini.edit(content, "grey ink", source_text="grey paint", **controls)
    (remade,) = audio.report.remade
    assert 2.5 < remade.start < remade.end < 5.5
    assert (remade.old, remade.new) == ("paint.", "ink.")
    assert_only_remade_differs(samples_in(content), audio.samples, audio.sample_rate, remade)


@pytest.mark.usefixtures("given_words")
def test_a_misheard_part_of_a_song_does_not_pass_for_all_of_it(mini, monkeypatch):
    monkeypatch.setattr("vevo2.tasks.edit.is_sung", lambda _: True)
    with pytest.raises(vevo2.InputError, match="Moonlit harbour"):
        mini.edit(stereo_file(), "Sunny beach", source_text="Moonlit harbour", **quick())


@pytest.mark.usefixtures("given_words")
def test_the_server_edits_as_the_api_does_and_counts_the_reply(mini):
    client = TestClient(make_app(mini, Access("127.0.0.1", (), None), 1, 1), "http://127.0.0.1")
    pair, content = {"replace": "We sell grey paint="}, stereo_file()
    audio = mini.edit(content, **pair)
    assert audio.seconds == pytest.approx(5.5, abs=0.05)
    for stream_format in "", "audio":
        fields = pair | {"stream_format": stream_format}
        reply = client.post("/v1/tasks/edit", data=fields, files={"source": content})
        assert np.abs(samples_in(reply.content) - audio.samples).max() <= 2**-24
    large = {"source": stereo_file("FLOAT", rate=96_000)}
    assert client.post("/v1/tasks/edit", data=pair, files=large).status_code == 413


def test_a_row_with_replace_is_an_edit(tmp_path):
    (path := tmp_path / "rows.jsonl").write_text('{"source": "a", "replace": {"a": "b", "c": ""}}')
    (row,) = read_rows(path, tmp_path / "out", ".wav")
    assert (_task_of(row.cells), row.cells["replace"]) == ("edit", "a=b\nc=")


def test_with_no_decoder_a_source_text_must_cover_the_clip(mini, monkeypatch):
    def deaf(*_):
        raise CheckpointError("no decoder")

    monkeypatch.setattr(edit, "transcribe", deaf)
    source, text = VOICES / "ljspeech_2.wav", transcript_of("ljspeech_2")
    (remade,) = mini.edit(source, "Hello.", source_text=text, **quick()).report.remade
    assert (remade.old, remade.new) == (text, "Hello.")
    with pytest.raises(CheckpointError):
        mini.edit(source, "The bank", source_text="The shop", **quick())
