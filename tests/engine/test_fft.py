import numpy as np
import pytest

from rtfilter.engine.fft import RealFFT
from rtfilter.engine.jit import compiled

SIZES = [*range(2, 132, 2), 160, 256, 320, 442, 512, 640, 882, 960, 1024, 1764, 1920, 2 * 1913, 3840, 4096, 65536]
UNTOUCHED = 7.0


def spectrum_of(fft, samples):
    real, imag = np.full((2, fft.size // 2 + 20), UNTOUCHED, np.float32)
    compiled(fft.forward)(samples, real, imag)
    bins = fft.size // 2 + 1
    assert (real[bins:] == UNTOUCHED).all() and (imag[bins:] == UNTOUCHED).all()
    return real[:bins] + 1j * imag[:bins]


def test_forward_matches_numpy_and_keeps_its_input():
    for size in SIZES:
        samples = np.random.default_rng(size).standard_normal(size, np.float32)
        kept = samples.copy()
        error = spectrum_of(RealFFT(size), samples) - np.fft.rfft(kept.astype(float))
        assert np.abs(error).max() < 3e-6 * size**0.5, size
        assert np.array_equal(samples, kept)


def test_inverse_matches_numpy_and_keeps_its_input():
    for size in SIZES:
        parts = np.random.default_rng(size).standard_normal((2, size // 2 + 1), np.float32)
        kept, samples = parts.copy(), np.full(size + 20, UNTOUCHED, np.float32)
        compiled(RealFFT(size).inverse)(*parts, samples)
        error = samples[:size] - np.fft.irfft(kept[0] + 1j * kept[1].astype(float), size)
        assert np.abs(error).max() < 3e-6 / size**0.5, size
        assert np.array_equal(parts, kept)
        assert (samples[size:] == UNTOUCHED).all()


@pytest.mark.parametrize("size", [2, 20, 442, 882, 960])
def test_an_overflow_leaves_no_trace_in_the_next_transform(size):
    samples, fft = np.random.default_rng(0).standard_normal(size, np.float32), RealFFT(size)
    before = spectrum_of(fft, samples)
    spectrum_of(fft, np.full(size, np.nan, np.float32))
    assert np.array_equal(spectrum_of(fft, samples), before)


@pytest.mark.parametrize("size", [0, 7])
def test_odd_and_empty_sizes_are_refused(size):
    with pytest.raises(ValueError, match="must be even"):
        RealFFT(size)
