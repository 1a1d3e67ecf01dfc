"""The short-time Fourier transform and its inverse, with a periodic Hann window."""

from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from vevo2.arrays import Floats

Spectrum = NDArray[np.complex64]  # [frames, bins]


def hann(size: int) -> Floats:
    return np.hanning(size + 1)[:-1].astype(np.float32)


def stft(
    samples: Floats, size: int, hop: int, pad: int, mode: Literal["reflect", "constant"]
) -> Spectrum:
    frames = sliding_window_view(np.pad(samples, pad, mode), size)[::hop]
    return np.asarray(np.fft.rfft(frames * hann(size)), np.complex64)


def power(spectrum: Spectrum) -> Floats:
    return np.asarray(np.square(spectrum.real) + np.square(spectrum.imag), np.float32)


def filtered(spectra: Floats, filters: Floats) -> Floats:
    """[frames, bins] through [bins, bands]."""
    # A matrix product would wake BLAS's threads, which then spin on the engine's cores.
    return np.asarray(np.vecdot(spectra[:, None], np.ascontiguousarray(filters.T)), np.float32)


def inverse_stft(spectrum: Spectrum, hop: int) -> Floats:
    """All of the overlapped frames: the caller cuts off the padding."""
    frames = np.fft.irfft(spectrum)
    count, size = frames.shape
    window = hann(size)
    frames *= window
    overlap = size // hop
    sums, weights = np.zeros((2, count + overlap - 1, hop), np.float32)
    for i in range(overlap):
        part = slice(i * hop, (i + 1) * hop)
        sums[i : i + count] += frames[:, part]
        weights[i : i + count] += window[part] ** 2
    return np.asarray(sums / np.maximum(weights, 1e-20), np.float32).ravel()
