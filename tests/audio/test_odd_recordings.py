"""Recordings that were wired, paused, joined, trimmed or damaged."""

import io
import struct

import av
import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import correlate

import vevo2
from support import RATE, SHARED, decibels, relative_error
from vevo2.audio.reading import read_audio

# The container, its encoder and its options.
FORMS = {
    "wav": ("wav", "pcm_s16le", {}),
    "w64": ("w64", "pcm_s16le", {}),
    "aiff": ("aiff", "pcm_s16be", {}),
    "caf": ("caf", "pcm_s16le", {}),
    "flac": ("flac", "flac", {}),
    "mp3": ("mp3", "libmp3lame", {}),
    "untagged mp3": ("mp3", "libmp3lame", {"id3v2_version": "0"}),
    "bare mp3": ("mp3", "libmp3lame", {"id3v2_version": "0", "write_xing": "0"}),
    "opus": ("opus", "libopus", {}),
    "webm": ("webm", "libopus", {}),
    "mkv": ("matroska", "flac", {}),
    "mp4": ("mp4", "aac", {}),
    "ts": ("mpegts", "aac", {}),
    "avi": ("avi", "pcm_s16le", {}),
}


def encoded(samples, form, rate=48_000, clock=lambda time: time, picture_at=None):
    """`clock` moves each packet's time."""
    file, wide = io.BytesIO(), soxr.resample(samples, RATE, rate)
    if form == "vorbis":
        soundfile.write(file, wide, rate, "VORBIS", format="OGG")
        return file.getvalue()
    container, encoder, options = FORMS[form]
    with av.open(file, "w", container, container_options=options) as output:
        sound = output.add_stream(encoder, rate, layout="mono" if wide.ndim == 1 else "stereo")
        if picture_at is not None:
            video = output.add_stream("mpeg4", 25, width=16, height=16)
            picture = av.VideoFrame(16, 16, "yuv420p")
            picture.pts = 25 * picture_at
            output.mux([*video.encode(picture), *video.encode(None)])
        frame = av.AudioFrame.from_ndarray(wide.reshape(1, -1), "flt", sound.cctx.layout)
        frame.sample_rate, frame.pts = rate, 0
        for packet in (*sound.encode(frame), *sound.encode(None)):
            if packet.pts is not None:
                time = float(packet.pts * packet.time_base)
                packet.pts = packet.dts = round(clock(time) / packet.time_base)
            output.mux(packet)
    return file.getvalue()


def seconds_until(part, found):
    return (correlate(found, part).argmax() - (len(part) - 1)) / RATE


def with_hole(content, share, size=4096):
    at = int(share * len(content))
    return content[:at] + bytes(size) + content[at + size :]


@pytest.mark.parametrize("gains", [(1, -1), (-1, 0.8), (0, 1, -1, 0, 1, 0)])
def test_opposite_channels_do_not_cancel(speech, gains):
    found = read_audio((np.outer(speech, gains), RATE)).samples
    expected = speech * np.mean(np.abs(gains)) * np.sign(next(filter(None, gains)))
    assert relative_error(found, expected) < 1e-5


@pytest.mark.parametrize("form", ["wav", "mp4", "opus"])
def test_opposite_channels_in_a_file(speech, form):
    found = read_audio(encoded(np.outer(speech, np.float32([1, -1])), form)).samples
    assert decibels(found) == pytest.approx(decibels(speech), abs=0.5)


def test_only_the_take_that_was_wired_wrongly_is_turned_over(speech):
    take = np.pad(speech, (0, -len(speech) % RATE + RATE))
    left, right = np.tile(take, 3), np.concatenate([take, -take, take])
    assert relative_error(read_audio((np.stack([left, right]), RATE)).samples, left) < 0.01


def test_wide_stereo_is_only_averaged(speech):
    side = np.random.default_rng(0).normal(0, speech.std() / 3, len(speech)).astype(np.float32)
    side *= np.abs(speech) / speech.std()
    for channels in (speech + side, speech - side), (speech, speech[::-1]):
        found = read_audio((np.stack(channels), RATE)).samples
        assert np.array_equal(found, np.mean(channels, axis=0))


@pytest.mark.parametrize("form", ["webm", "mkv", "mp4", "ts"])
def test_a_gap_in_the_timestamps_is_silent(speech, form, caplog):
    found = read_audio(encoded(speech, form, clock=lambda t: t + 2 * (t > 1))).samples
    assert seconds_until(speech[-2 * RATE :], found) == pytest.approx(len(speech) / RATE, abs=0.03)
    assert not found[int(1.2 * RATE) : int(2.9 * RATE)].any()
    (notice,) = caplog.messages
    assert "lacks 2.00 s of sound, first at 1." in notice


def test_short_dropouts_add_up_and_jitter_does_not(speech):
    plain = read_audio(encoded(speech, "webm"))
    dropping = read_audio(encoded(speech, "webm", clock=lambda t: t + 0.04 * int(5 * t)))
    assert dropping.seconds == pytest.approx(1.2 * plain.seconds, abs=0.15)
    shaky = read_audio(encoded(speech, "webm", clock=lambda t: t + 0.05 * np.sin(9 * t) ** 2))
    assert np.array_equal(shaky.samples, plain.samples)


def test_a_broadcasts_clock_may_be_reset(speech):
    found = read_audio(encoded(speech, "ts", clock=lambda t: t + 9000 * (t > 1)))
    assert found.seconds == read_audio(encoded(speech, "ts")).seconds


@pytest.mark.parametrize(
    ("form", "picture_at", "sound_at"),
    [("mp4", 0, 2), ("mkv", 0, 0.06), ("mkv", 9000, 9002), ("ts", 500, 501.5), ("mkv", 2, 0)],
)
def test_sound_stays_in_step_with_the_picture(speech, form, picture_at, sound_at, caplog):
    content = encoded(speech, form, clock=lambda t: t + sound_at, picture_at=picture_at)
    found = read_audio(content).samples
    assert seconds_until(speech, found) == pytest.approx(max(0, sound_at - picture_at), abs=0.002)
    assert not caplog.messages


@pytest.mark.parametrize("form", ["webm", "mkv", "mp4", "opus", "ts"])
def test_a_clock_may_start_late(speech, form):
    found = read_audio(encoded(speech, form, clock=lambda t: t + 9000))
    assert found.seconds == pytest.approx(len(speech) / RATE, abs=0.06)


@pytest.mark.parametrize("form", ["opus", "vorbis", "webm", "flac", "mp3", "bare mp3", "mp4"])
def test_a_hole_never_passes_unnoticed(speech, form, caplog):
    content = encoded(np.tile(speech, 2), form)
    whole = read_audio(content).seconds
    for share in 0.1, 0.3, 0.5, 0.7, 0.85:
        caplog.clear()
        try:
            found = read_audio(with_hole(content, share))
        except vevo2.AudioError as error:
            assert "damaged" in str(error)
        else:
            assert found.seconds == pytest.approx(whole, abs=0.06)
            assert "silence stands in" in caplog.text


@pytest.mark.parametrize("riff_is_right", [False, True])
@pytest.mark.parametrize("stated", [0, 2, 9000])
def test_a_wav_that_holds_more_than_it_states_is_read_whole(speech, stated, riff_is_right):
    content = encoded(speech, "wav")
    wrong, data = bytearray(content), content.index(b"data")
    struct.pack_into("<I", wrong, data + 4, stated)
    if not riff_is_right:
        struct.pack_into("<I", wrong, 4, data + stated)
    assert np.array_equal(read_audio(wrong).samples, read_audio(content).samples)


def test_an_aiff_that_holds_more_than_it_states_is_refused(speech):
    wrong = bytearray(encoded(speech, "aiff"))
    struct.pack_into(">I", wrong, wrong.index(b"SSND") + 4, 48_008)
    with pytest.raises(vevo2.AudioError, match="more than its header states"):
        read_audio(wrong)


def test_what_follows_the_sound_is_not_sound(speech, caplog):
    picture = np.random.default_rng(0).bytes(1 << 16)
    id3 = b"ID3\4\0\0\0\4\0\0" + picture
    ape = b"APETAGEX" + struct.pack("<IIII8x", 2000, len(picture), 1, 0xA0000000) + picture
    short = b"TAG" + bytes(125)
    chunk = b"_PMX" + struct.pack("<I", len(picture)) + picture
    for form, ending in ("wav", chunk), ("wav", id3), ("mp3", id3), ("mp3", ape), ("opus", short):
        content = encoded(speech, form)
        assert np.array_equal(read_audio(content + ending).samples, read_audio(content).samples)
    tagged = id3 + encoded(speech, "untagged mp3")
    assert len(read_audio(10 * tagged).samples) == 10 * len(speech)
    assert not caplog.messages


@pytest.mark.parametrize("form", ["caf", "w64", "aiff", "avi", "flac", "mp3"])
@pytest.mark.parametrize("before", [0, 1])
def test_a_cut_is_seen_even_in_the_last_of_joined_files(speech, form, before):
    content = encoded(speech, form)
    with pytest.raises(vevo2.AudioError, match="cut short"):
        read_audio(before * content + content[: len(content) * 3 // 5])


@pytest.mark.parametrize("form", [*FORMS, "vorbis"])
def test_joined_files_give_every_recording(speech, form):
    rates = (24_000, 48_000, 16_000) if form != "ts" else (48_000,) * 3
    parts = [encoded(speech[n * RATE // 2 :], form, rate) for n, rate in enumerate(rates)]
    found, each = read_audio(b"".join(parts)), [read_audio(part) for part in parts]
    slack = 0.4 if form == "untagged mp3" else 0.001  # no tag shows where to drop the padding
    assert found.seconds == pytest.approx(sum(clip.seconds for clip in each), abs=slack)
    ending = found.samples[-len(each[-1].samples) :]
    assert abs(seconds_until(each[-1].samples, ending)) <= slack


@pytest.mark.parametrize("kept", [slice(0, 20), slice(10, None), slice(10, 30)])
def test_a_flac_trimmed_by_a_stream_copy_gives_its_sound(speech, kept, caplog):
    content = encoded(speech, "flac", RATE)
    with av.open(io.BytesIO(content)) as container:
        packets = [packet for packet in container.demux() if packet.size]
    trimmed = content[: packets[0].pos] + b"".join(map(bytes, packets[kept]))
    first, last = packets[kept][0], packets[kept][-1]
    expected = read_audio(content).samples[first.pts : last.pts + last.duration]
    assert np.array_equal(read_audio(trimmed).samples, expected)
    assert "stream copy" in caplog.text


@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "right"),
    [
        ("opposite_channels.m4a", 4.65),
        ("gap.webm", 12.84),
        ("late_sound.mp4", 10.84),
        ("late_clock.webm", 7.84),
        ("hole.opus", "is damaged"),
        ("short_header.wav", 7.84),
        ("cut.caf", "is cut short"),
        ("joined.mp3", 12.48),
        ("chained.ogg", 12.48),
        ("trimmed.flac", 3.07),
    ],
)
def test_files_from_other_tools(name, right):
    if isinstance(right, str):
        with pytest.raises(vevo2.AudioError, match=right):
            read_audio(SHARED / "inputs" / name)
        return
    found, clean = (read_audio(SHARED / "inputs" / each) for each in (name, "clean.flac"))
    assert found.seconds == pytest.approx(right, abs=0.02)
    assert decibels(found.samples) == pytest.approx(decibels(clean.samples), abs=3)
    if name == "late_sound.mp4":
        assert seconds_until(clean.samples, found.samples) == pytest.approx(3, abs=0.002)
