"""A second file that runs beside a recording as its reference."""

from collections.abc import Iterator

import numpy as np

from rtfilter.io.source import Source, skip_frames

LENGTH_TOLERANCE_S = 0.05  # codecs pad by about this much


class _Resampled(Source):
    def __init__(self, source: Source, rate: float) -> None:
        super().__init__(source.path)
        self._source, self.rate, self.channels = source, rate, source.channels

    def _decode(self, start: int) -> Iterator[np.ndarray]:
        return skip_frames(self._all(), start)

    def _all(self) -> Iterator[np.ndarray]:
        import soxr

        stream = soxr.ResampleStream(self._source.rate, self.rate, self.channels, "float64", "VHQ")
        for block in self._source.blocks(min(self._source.block_frames, round(self._source.rate) + 1)):
            yield stream.resample_chunk(np.nan_to_num(block.astype(float), posinf=0, neginf=0))
        yield stream.resample_chunk(np.zeros((0, self.channels)), last=True)


class ReferenceFile:
    """Gives the reference at the recording's rate and for its length. Both start together."""

    def __init__(self, reference: Source, recording: Source) -> None:
        self._reference, self._recording, self._name = reference, recording, reference.path.name
        self.channels, self._missing = reference.channels, 0
        if reference.rate != recording.rate:
            self._reference = _Resampled(reference, recording.rate)
            recording.notice(f"the reference is resampled from {reference.rate:g} to {recording.rate:g} Hz")

    def read(self, start: int, frames: int) -> np.ndarray:
        samples = np.zeros((0, self.channels)) if self._missing else self._reference.read(start, frames)
        if len(samples) == frames:
            return samples
        self._missing += frames - len(samples)
        return np.pad(samples, ((0, frames - len(samples)), (0, 0)))

    def compare_lengths(self, frames: int) -> None:
        """Adds a notice, once the recording's `frames` have been read."""
        rate = self._recording.rate
        tolerance = round(LENGTH_TOLERANCE_S * rate)
        if self._missing > tolerance:
            self._recording.notice(
                f"the reference {self._name} ends {self._missing / rate:.2f} s early; no noise is cancelled after that"
            )
        elif not self._missing and len(self._reference.read(frames, tolerance + 1)) > tolerance:
            self._recording.notice(f"the reference {self._name} is longer than the recording; its end is not used")
