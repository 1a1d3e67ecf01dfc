"""The flow model's mel and Whisper's."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vevo2.audio import units
from vevo2.audio.spectrum import filtered, power, stft
from vevo2.common.arrays import Floats

WHISPER_RATE = 16_000
WHISPER_MELS = 80
WHISPER_FFT_SIZE = 400
WHISPER_HOP = 160


@cache
def _slaney_filters(rate: int, size: int, count: int) -> Floats:
    """[bins, count] triangles of equal area, up to half the rate."""
    # The scale is linear up to 1 kHz, which is mel 15, and logarithmic above.
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(rate / 2 / 1000) / log_step, count + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * log_step))
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    hertz = np.fft.rfftfreq(size, 1 / rate)[:, None]
    triangles = np.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre))
    return np.asarray(triangles.clip(0) * 2 / (high - low), np.float32)


def flow_mel(samples: Floats) -> Floats:
    pad = (units.FFT_SIZE - units.HOP) // 2
    magnitude = np.sqrt(power(stft(samples, units.FFT_SIZE, units.HOP, pad, "reflect")) + 1e-9)
    mel = filtered(magnitude, _slaney_filters(units.SAMPLE_RATE, units.FFT_SIZE, units.MELS))
    normalised = (np.log(mel.clip(1e-5)) - units.MEL_MEAN) / units.MEL_VARIANCE**0.5
    return np.asarray(normalised, np.float32)


def to_whisper_rate(samples: Floats) -> Floats:
    """With the short windowed sinc that the tokenizer was trained behind, which is not soxr's."""
    reach = 10
    # Every three input samples give two output samples.
    u = 1.98 * (np.arange(-reach, reach + 3)[:, None] / 3 - np.arange(2) / 2)
    taps = np.where(np.abs(u) < 6, 0.66 * np.sinc(u) * np.cos(np.pi * u / 12) ** 2, 0)
    windows = sliding_window_view(np.pad(samples, (reach, reach + 3)), len(taps))[::3]
    resampled = np.einsum("wt,tp->wp", windows, taps.astype(np.float32)).ravel()
    return np.asarray(resampled[: -(-2 * len(samples) // 3)], np.float32)


def whisper_mel(samples: Floats) -> Floats:
    """[3000, 80]: the clip, padded to Whisper's whole window."""
    window = units.WINDOW_SECONDS * WHISPER_RATE
    heard = to_whisper_rate(samples)[:window]
    # The frames that see only padding are known without a transform.
    heard = np.pad(heard, (0, min(2 * WHISPER_FFT_SIZE, window - len(heard))))
    spectrum = stft(heard, WHISPER_FFT_SIZE, WHISPER_HOP, WHISPER_FFT_SIZE // 2, "reflect")[:-1]
    mel = np.zeros((window // WHISPER_HOP, WHISPER_MELS), np.float32)
    filters = _slaney_filters(WHISPER_RATE, WHISPER_FFT_SIZE, WHISPER_MELS)
    mel[: len(spectrum)] = filtered(power(spectrum), filters)
    log_mel = np.log10(mel.clip(1e-10))
    return np.asarray((log_mel.clip(log_mel.max() - 8) + 4) / 4, np.float32)
