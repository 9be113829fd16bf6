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
    hann,
    phase_floor,
    phase_only,
    power,
    set_pair,
)

HANN_POWER = 3 / 8


class History(Struct):
    """Overlap-save spectra, and the phases of windowed ones. Each ring is written twice over, so that no read wraps."""

    def __init__(self, layout: Layout, frame: Frame) -> None:
        self.newest = 0
        self.decay = layout.decay(LEVEL_S)
        self.frame, self.window = frame, hann(2 * layout.block)
        self.samples = zeros((layout.references, 3 * layout.block))
        self.spectrum, self.windowed = zeros((2, layout.width)), zeros((2, layout.width))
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
        """Brings the spectra at lag 0 or 1 into line with `samples`."""
        spectra, phases, block = self.spectra, self.phases, self.frame.block
        samples = self.samples[reference, (1 - lag) * block : (3 - lag) * block]
        self.frame.analyse(samples, 0, self.spectrum)
        self.frame.analyse_windowed(samples, self.window, self.windowed)
        lags, floor = spectra.shape[2] // 2, phase_floor(self.windowed)
        twin = lags if self.newest + lag < lags else -lags
        for band in range(spectra.shape[1]):
            index, phase = self.index(reference, band, lag), phase_only(band_of(self.windowed, band), floor)
            for place in index, index + twin * PAIR:
                set_pair(spectra, place, band_of(self.spectrum, band))
                set_pair(phases, place, phase)

    def measure(self, reference: int) -> None:
        """Adds the spectra transformed last to the levels."""
        for band in range(self.spectra.shape[1]):
            average(self.level[reference], band * LANES, power(band_of(self.spectrum, band)), self.decay)
            own = power(band_of(self.windowed, band)) / HANN_POWER
            average(self.own_level[reference], band * LANES, own, self.decay)

    def rewind(self) -> None:
        """In Python: forgets the signal, and keeps its level."""
        self.samples[:] = self.spectra[:] = self.phases[:] = 0
