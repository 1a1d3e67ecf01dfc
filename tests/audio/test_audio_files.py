"""Recordings as people have them, and results as they want them."""

import io
import signal

import av
import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import correlate

import vevo2
from support import RATE, SHARED, decibels, relative_error
from vevo2.audio import reading
from vevo2.audio.reading import read_audio

LOSSLESS = {
    "16-bit": ("WAV", "PCM_16", 24_000, 1),
    "24-bit stereo": ("WAV", "PCM_24", 44_100, 2),
    "32-bit": ("WAV", "PCM_32", 96_000, 1),
    "float, 12 channels": ("WAVEX", "FLOAT", 48_000, 12),
    "FLAC": ("FLAC", "PCM_24", 32_000, 2),
}
LOSSY = {
    "MP3": ("mp3", "libmp3lame"),
    "Ogg": ("OGG", "VORBIS"),
    "Opus": ("opus", "libopus"),
    "M4A": ("ipod", "aac"),
    "WebM": ("webm", "libopus"),
    "video": ("mp4", "aac"),
}


def write_form(path, samples, form):
    if form in LOSSLESS or form == "Ogg":
        container, subtype, rate, channels = LOSSLESS.get(form, (*LOSSY["Ogg"], 44_100, 2))
        wide = np.tile(soxr.resample(samples, RATE, rate, "VHQ")[:, None], channels)
        soundfile.write(path, wide, rate, subtype, format=container)
        return path
    with av.open(str(path), "w", LOSSY[form][0]) as output:
        video = output.add_stream("mpeg4", 1, width=16, height=16) if form == "video" else None
        sound = output.add_stream(LOSSY[form][1], 48_000, layout="mono")
        for _ in range(6 if video else 0):  # the picture outlasts the sound
            output.mux(video.encode(av.VideoFrame(16, 16, "yuv420p")))
        frame = av.AudioFrame.from_ndarray(
            soxr.resample(samples, RATE, 48_000)[None], "flt", "mono"
        )
        frame.sample_rate, frame.pts = 48_000, 0
        output.mux([*sound.encode(frame), *sound.encode(None)])
    return path


def lag_of(found, expected):
    return correlate(found, expected).argmax() - (len(expected) - 1)


@pytest.mark.parametrize("form", LOSSLESS)
def test_a_lossless_form_gives_the_same_codes(mini, speech, tmp_path, form):
    path = write_form(tmp_path / "моя запись 录音.mp3", speech, form)
    assert len(read_audio(path).samples) == len(speech)
    assert (
        np.mean(mini.encode_content_style(path) == mini.encode_content_style((speech, RATE)))
        >= 0.95
    )


def test_8_bit(speech, tmp_path):
    soundfile.write(tmp_path / "a.wav", speech, RATE, "PCM_U8")
    assert np.abs(read_audio(tmp_path / "a.wav").samples - speech).max() <= 1 / 128


@pytest.mark.parametrize("form", LOSSY)
def test_a_lossy_form_stays_aligned(speech, tmp_path, form):
    found = read_audio(write_form(tmp_path / "clip.wav", speech, form)).samples
    assert abs(lag_of(found, speech)) <= RATE // 1000
    assert abs(len(found) - len(speech)) <= RATE // 50


def test_an_mp3_with_a_tag_after_its_sound(speech, tmp_path):
    content = write_form(tmp_path / "a.mp3", speech, "MP3").read_bytes()
    tagged = content + b"LYRICSBEGIN" + b"la " * 100 + b"LYRICS200"
    assert np.array_equal(read_audio(tagged).samples, read_audio(content).samples)


def test_a_title_that_is_not_utf_8(speech, tmp_path):
    with soundfile.SoundFile(tmp_path / "a.wav", "w", RATE, 1, "FLOAT") as file:
        file.title = "Cafe"
        file.write(speech)
    content = (tmp_path / "a.wav").read_bytes()
    assert content.count(b"Cafe") == 1
    assert np.array_equal(read_audio(content.replace(b"Cafe", b"Caf\xe9")).samples, speech)


@pytest.mark.shared
def test_aac_under_a_wav_name():
    assert read_audio(SHARED / "recordings/humming.wav").seconds > 3


def test_arrays_and_bytes(speech, tmp_path):
    path, stereo = (
        write_form(tmp_path / "a.wav", speech, "16-bit"),
        np.stack([2 * speech, 0 * speech]),
    )
    whole = np.rint(speech * 32768).astype(np.int16)
    for source in path.read_bytes(), (stereo, RATE), (stereo.T, RATE), (whole, RATE):
        assert relative_error(read_audio(source).samples, speech) < 1e-3
    assert read_audio((speech, 12_000)).seconds == pytest.approx(2 * len(speech) / RATE)


def test_a_wav_from_a_pipe_has_no_length_in_its_header(speech, tmp_path):
    content = bytearray(write_form(tmp_path / "a.wav", speech, "16-bit").read_bytes())
    content[4:8] = content[40:44] = b"\xff" * 4
    assert len(read_audio(bytes(content)).samples) == len(speech)


@pytest.mark.parametrize("form", [*LOSSLESS, *LOSSY])
def test_a_cut_short_file_is_refused(speech, tmp_path, form):
    path = write_form(tmp_path / "clip", np.tile(speech, 3), form)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(vevo2.AudioError, match=f"{path} .*cut short"):
        read_audio(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot be read: No such file"),
        (b"", "is empty"),
        (b"Dear diary, " * 100, "is not audio"),
        (np.zeros(0), "holds no samples"),
        (np.zeros(RATE), "is silent"),
        (np.full(RATE, 0.3), "is silent"),
        (np.r_[np.linspace(0, 1, RATE), np.nan], "holds NaN"),
        (np.linspace(0, 1, 99), "is shorter than"),
    ],
)
def test_an_unusable_file_is_named_with_the_cause(tmp_path, content, message):
    path = tmp_path / "clip.wav"
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif content is not None:
        soundfile.write(path, content, RATE, "FLOAT")
    with pytest.raises(vevo2.AudioError, match=f"{path} {message}"):
        read_audio(path)


def test_a_playlist_opens_no_other_file(speech, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_form(tmp_path / "private.wav", speech, "16-bit")
    with pytest.raises(vevo2.AudioError, match="is not audio"):
        read_audio(b"ffconcat version 1.0\nfile private.wav\n")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.zeros(RATE), r"\(samples, rate\)"),
        ((np.zeros((2, 2, 2)), RATE), "shape"),
        ((np.ones(RATE, np.int64), RATE), "int64"),
        ((np.arange(RATE, dtype=float), RATE), "full scale is 1"),
        ((np.zeros(RATE), 0), "sample rate"),
        ((np.broadcast_to(0.0, 3 * 3600 * RATE), RATE), "limit of 2 hours"),
    ],
)
def test_an_unusable_array(source, message):
    with pytest.raises(vevo2.InputError, match=message):
        read_audio(source)


def test_a_file_past_the_limit(speech, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "LONGEST_SECONDS", 2)
    with pytest.raises(vevo2.AudioError, match="limit"):
        read_audio(write_form(tmp_path / "clip", speech, "FLAC"))


def raw(samples):
    return vevo2.Audio(samples, vevo2.Report(0), at_output_level=False)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.wav", "pcm_s16le"), ("a.FLAC", "flac"), ("a.mp3", "mp3"), ("a b.opus", "opus")],
)
def test_saving(speech, tmp_path, name, codec):
    raw(5 * speech).save(tmp_path / name)
    with av.open(str(tmp_path / name)) as container:
        assert container.streams.audio[0].codec_context.codec.canonical_name == codec
    found = read_audio(tmp_path / name).samples
    assert (len(found), lag_of(found, speech)) == (len(speech), 0)
    assert decibels(found) == pytest.approx(-25, abs=0.5)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_peak_is_turned_down_not_clipped(tmp_path):
    click = np.zeros(RATE, np.float32)
    click[100:102] = 1, 0.5
    raw(click).save(tmp_path / "a.wav")
    assert soundfile.read(tmp_path / "a.wav")[0][100:102] == pytest.approx([0.891, 0.446], abs=1e-3)


def test_a_failure_midway_keeps_the_old_file(speech, tmp_path):
    def chunks():
        yield speech
        raise KeyboardInterrupt

    (tmp_path / "a.wav").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        vevo2.AudioStream(chunks(), vevo2.Report(0)).save(tmp_path / "a.wav")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_saving_keeps_a_link_and_a_private_files_mode(speech, tmp_path):
    (tmp_path / "real.wav").touch(0o600)
    (tmp_path / "link.wav").symlink_to("real.wav")
    raw(speech).save(tmp_path / "link.wav")
    assert (tmp_path / "link.wav").is_symlink()
    assert (tmp_path / "real.wav").stat().st_mode & 0o777 == 0o600
    assert len(read_audio(tmp_path / "real.wav").samples) == len(speech)


class Interrupted(io.BytesIO):
    """Gets a Ctrl-C while FFmpeg reads or writes its second 40 kB."""

    def _interrupt(self):
        if self.tell() > 40_000 and not hasattr(self, "has_interrupted"):
            self.has_interrupted = True
            signal.raise_signal(signal.SIGINT)

    def read(self, *size):
        self._interrupt()
        return super().read(*size)

    def write(self, content):
        self._interrupt()
        return super().write(content)


def test_ctrl_c_inside_ffmpeg_is_not_swallowed(speech, capfd):
    audio = raw(np.tile(speech, 8))
    with pytest.raises(KeyboardInterrupt):
        audio.as_stream().write(Interrupted())
    with pytest.raises(KeyboardInterrupt):
        reading.read_file(Interrupted(audio.as_stream().encoded(".mp3")), "a.mp3")
    assert capfd.readouterr().err == ""
