"""The partitioned weights of the reference canceller, and what is done to them in the time domain."""

import numpy as np

from rtfilter.engine.arrays import constant, zeros
from rtfilter.engine.jit import inlined
from rtfilter.engine.simd import LANES
from rtfilter.engine.struct import Struct
from rtfilter.stages.reference_spectra import PAIR, Frame, Layout, band_of, pair_at, set_band, set_pair

# A cell is one band of one partition: the filter's weights, then the scout's, then the variance of the former.
SCOUT, VARIANCE, CELL = PAIR, 2 * PAIR, 2 * PAIR + LANES


class Weights(Struct):
    def __init__(self, layout: Layout, frame: Frame) -> None:
        self._layout = layout
        self.frame = frame
        self.cells = zeros((layout.references, layout.bands, layout.partitions, CELL))
        self.starts = zeros(layout.references, np.intp)  # the lag of each first partition, in blocks
        self.taps = zeros((layout.partitions + 2, layout.block))
        self.ramp = constant((np.arange(layout.block) + 0.5) / layout.block)
        self.spectrum = zeros((2, layout.width))

    @inlined
    def cell(self, reference: int, band: int, partition: int) -> int:
        return ((reference * self.cells.shape[1] + band) * self.cells.shape[2] + partition) * CELL

    def move(self, reference: int, start: int) -> None:
        """Makes the filter cover other lags, and keeps what it knows of those that it still covers."""
        _, bands, partitions, _ = self.cells.shape
        later, self.starts[reference] = start - self.starts[reference], start
        for band in range(bands):
            cells = self.cells[reference, band]
            for step in range(partitions):
                target = step if later > 0 else partitions - 1 - step
                for i in range(CELL):
                    cells[target, i] = cells[target + later, i] if 0 <= target + later < partitions else 0

    def constrain(self, reference: int) -> None:
        """Limits each partition to a block of taps.

        What it holds beyond them acts, for part of each block, as taps of its two neighbours. Handing that part over
        leaves the prediction nearly as it was, and lets a drifting path cross from one partition to the next.
        """
        cells, taps, spectrum, ramp, block = self.cells, self.taps, self.spectrum, self.ramp, self.frame.block
        _, bands, partitions, _ = cells.shape
        for i in range(block):
            taps[0, i] = taps[1, i] = 0
        for partition in range(partitions):
            for band in range(bands):
                set_band(spectrum, band, pair_at(cells, self.cell(reference, band, partition)))
            samples = self.frame.synthesise(spectrum)
            before, own, after, spill = taps[partition], taps[partition + 1], taps[partition + 2], samples[block:]
            for i in range(block):
                own[i] += samples[i]
            for i in range(block):
                before[i] += spill[i] * ramp[i]
                after[i] = spill[i] - spill[i] * ramp[i]
        for partition in range(partitions):
            self.frame.analyse(taps[partition + 1], 0, spectrum)
            for band in range(bands):
                set_pair(cells, self.cell(reference, band, partition), band_of(spectrum, band))

    def _taps(self) -> np.ndarray:
        layout = self._layout
        spectra = self.cells[..., :LANES] + 1j * self.cells[..., LANES:PAIR]
        spectra = spectra.swapaxes(1, 2).reshape(layout.references, layout.partitions, -1)
        return np.fft.irfft(spectra, 2 * layout.block)[..., : layout.block].reshape(layout.references, -1)

    def response(self) -> np.ndarray:
        """In Python: (references, taps) from lag 0, with zeros where the filter does not reach."""
        layout = self._layout
        response = np.zeros((layout.references, layout.lags * layout.block), np.float32)
        for row, taps, start in zip(response, self._taps(), self.starts * layout.block, strict=True):
            row[start : start + taps.size] = taps
        return response[:, layout.lead :]

    def delay(self, samples: float) -> None:
        """In Python: shifts the filter in time."""
        layout, taps = self._layout, self._taps()
        size = 2 * taps.shape[1]
        taps = np.fft.irfft(np.fft.rfft(taps, size) * np.exp(-2j * np.pi * np.fft.rfftfreq(size) * samples))
        spectra = np.fft.rfft(taps[:, : size // 2].reshape(layout.references, -1, layout.block), 2 * layout.block)
        spectra = np.pad(spectra, ((0, 0), (0, 0), (0, layout.width - layout.block - 1)))
        spectra = spectra.reshape(layout.references, layout.partitions, layout.bands, LANES).swapaxes(1, 2)
        self.cells[..., :LANES], self.cells[..., LANES:PAIR] = spectra.real, spectra.imag
