"""The recent spectra of the references."""

from rtfilter.engine.arrays import copy, zeros
from rtfilter.engine.jit import inlined
from rtfilter.engine.simd import LANES
from rtfilter.engine.struct import Struct
from rtfilter.stages.reference_spectra import (
    LEVEL_S,
    PAIR,
    Frame,
    Layout,
    average,
    band_of,
    phase_only,
    power,
    set_pair,
)

HANN_POWER = 3 / 8


class History(Struct):
    """Overlap-save spectra, and their phases alone. Each ring is written twice over, so that no read wraps."""

    def __init__(self, layout: Layout, frame: Frame) -> None:
        self.newest = 0
        self.decay = layout.decay(LEVEL_S)
        self.frame = frame
        self.samples = zeros((layout.references, 3 * layout.block))
        self.spectrum = zeros((2, layout.width))
        self.spectra = zeros((layout.references, layout.bands, 2 * layout.lags, PAIR))
        self.phases = zeros(self.spectra.shape)
        self.level = zeros((layout.references, layout.width))
        self.own_level = zeros(self.level.shape)  # without what leaks in from loud bins far away

    @inlined
    def index(self, reference: int, band: int, lag: int) -> int:
        """Where a band starts in `spectra` and `phases`. The block before it follows at PAIR."""
        return ((reference * self.spectra.shape[1] + band) * self.spectra.shape[2] + self.newest + lag) * PAIR

    def advance(self) -> None:
        """Makes room for a block at the end of `samples`, which the caller writes and then passes to `transform`."""
        self.newest = (self.newest or self.spectra.shape[2] // 2) - 1
        block = self.frame.block
        for reference in range(self.samples.shape[0]):
            for start in block, 2 * block:
                copy(self.samples[reference, start : start + block], self.samples[reference, start - block :])

    def transform(self, reference: int, lag: int) -> None:
        """Brings the spectrum at lag 0 or 1 into line with `samples`."""
        spectra, phases, spectrum, block = self.spectra, self.phases, self.spectrum, self.frame.block
        self.frame.analyse(self.samples[reference, (1 - lag) * block : (3 - lag) * block], 0, spectrum)
        lags = spectra.shape[2] // 2
        twin = lags if self.newest + lag < lags else -lags
        for band in range(spectra.shape[1]):
            value, index = band_of(spectrum, band), self.index(reference, band, lag)
            phase = phase_only(value)
            for place in index, index + twin * PAIR:
                set_pair(spectra, place, value)
                set_pair(phases, place, phase)

    def measure(self, reference: int) -> None:
        """Adds the spectrum transformed last to the levels."""
        level, own, spectrum, decay = self.level[reference], self.own_level[reference], self.spectrum, self.decay
        for band in range(level.size // LANES):
            average(level, band * LANES, power(band_of(spectrum, band)), decay)
        real, imag, last = spectrum[0], spectrum[1], self.frame.block
        for i in range(1, last):  # a Hann window, as three taps across the bins
            a, b = real[i] + real[i] - real[i - 1] - real[i + 1], imag[i] + imag[i] - imag[i - 1] - imag[i + 1]
            own[i] = own[i] * decay + (a * a + b * b) * ((1 - decay) / 16 / HANN_POWER)
        for end, inner in (0, 1), (last, last - 1):
            own[end] = own[end] * decay + (real[end] - real[inner]) ** 2 * ((1 - decay) / 4 / HANN_POWER)

    def rewind(self) -> None:
        """In Python: forgets the signal, and keeps its level."""
        self.samples[:] = self.spectra[:] = self.phases[:] = 0
