"""The reference canceller for one channel, a block at a time."""

import math

import numpy as np

from rtfilter.engine.arrays import copy, zeros
from rtfilter.engine.simd import dot, peak
from rtfilter.engine.struct import Struct
from rtfilter.stages.reference_bass import Bass
from rtfilter.stages.reference_crosstalk import Crosstalk
from rtfilter.stages.reference_history import History
from rtfilter.stages.reference_path import Path
from rtfilter.stages.reference_spectra import TINY, Frame, Layout

EMPHASIS_HZ = 700.0  # most noise falls from about here, and its low end would leak into every bin
LEAST_POLE = 0.76  # at low rates, where slow waves would otherwise make the errors of many blocks alike
OFFSET_S, OFFSET_SAMPLES = 2.0, 8192
MOST_SAMPLE = 1e12  # so that the power of a spectrum fits in float32
GLITCH, PEAK_S = 20.0, 30.0  # times the recent peak; one such sample would spoil every average for a long time
CLICK_SHARE = 0.1  # of a lone sample, which counts as a peak: so clicks that recur get through in the end
MOST_LOUDER = 1.8  # in power: just under 3 dB
GUARD_S, GUARD_SAMPLES = 0.03, 64  # shorter, and the talker could cancel the noise by chance and trip the guard
COHERENCE_S, COHERENCE_SAMPLES = 2.0, 512


class Emphasis(Struct):
    """Prepares an input for learning: takes out its offset and glitches, and tilts its spectrum up."""

    def __init__(self, layout: Layout) -> None:
        self.pole = max(math.exp(-2 * math.pi * EMPHASIS_HZ / layout.rate), LEAST_POLE)
        self.least_share = 1 - layout.decay(OFFSET_S, OFFSET_SAMPLES)
        self.blocks = 0
        self.peak, self.peak_decay = np.float32(0), layout.decay(PEAK_S)
        self.offset = np.float64(0)
        self.centred = zeros(layout.block + 1)  # after the last sample of the block before

    def apply(self, samples: np.ndarray, target: np.ndarray) -> None:
        centred, earlier, pole, half = self.centred[1:], self.centred, self.pole, samples.size // 2
        earlier[0], offset = earlier[samples.size], np.float32(self.offset)
        for i in range(samples.size):
            centred[i] = samples[i] - offset
        first, second = peak(centred[:half]), peak(centred[half:])
        self.peak = max(self.peak * self.peak_decay, min(first, second) if half else second)  # a glitch is in one half
        most, summed = np.float32(min(GLITCH * self.peak, MOST_SAMPLE)), np.float32(0)
        self.peak = max(self.peak, min(max(first, second), most) * CLICK_SHARE)
        for i in range(samples.size):
            centred[i] = min(max(centred[i], -most), most)
            summed += centred[i]
        self.blocks += 1
        step = summed / samples.size * max(1 / self.blocks, self.least_share)
        self.offset += step
        for i in range(samples.size):
            centred[i] -= np.float32(step)
        for i in range(samples.size):
            target[i] = centred[i] - pole * earlier[i]


class Canceller(Struct):
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.frame = Frame(layout)
        self.history, self.path = History(layout, self.frame), Path(layout, self.frame)
        self.bass = Bass(layout, self.frame)
        self.crosstalk = [Crosstalk(layout, self.frame, index) for index in range(layout.references)]
        self.emphasis, self.reference_emphasis = Emphasis(layout), [Emphasis(layout) for _ in self.crosstalk]
        self.tilted, self.noise, self.errors = zeros(layout.block), zeros(layout.block), zeros(2 * layout.block)
        self.last_noise = 0.0
        self.guard_decay, self.headroom = layout.decay(GUARD_S, GUARD_SAMPLES), np.float64(0)
        self.coherence_decay = layout.decay(COHERENCE_S, COHERENCE_SAMPLES)
        self.energy_in = self.energy_out = np.float64(0)

    def run(self, signal: np.ndarray, references: np.ndarray, output: np.ndarray, cancel: bool, adapt: bool) -> None:
        history, path, block = self.history, self.path, signal.size
        self.emphasis.apply(signal, self.tilted)
        history.advance()
        for index in range(references.shape[0]):
            self.reference_emphasis[index].apply(references[index], history.samples[index, 2 * block :])
            history.transform(index, 0)
            history.measure(index)
        if not cancel:
            copy(signal, output)
            return
        copy(self.errors[block:], self.errors)
        for attempt in range(2):  # the second only after the talker has been taken out of a reference
            path.predict(history)
            error, tilted, prediction = self.errors[block:], self.tilted, path.prediction
            for i in range(block):
                error[i] = tilted[i] - prediction[i]
            if attempt or not self.remove_crosstalk():
                break
        self.subtract(signal, output)
        if adapt:
            path.learn(history, self.tilted)
            if self.bass.needed:
                self.bass.learn(history, self.errors, path)
            if path.evidence.trust:
                for crosstalk in self.crosstalk:
                    crosstalk.learn(history, self.errors, path)

    def remove_crosstalk(self) -> bool:
        changed = False
        for crosstalk in self.crosstalk:
            changed |= crosstalk.remove(self.history, self.errors)
        return changed

    def subtract(self, signal: np.ndarray, output: np.ndarray) -> None:
        """Undoes the emphasis of the prediction, and takes away as much of it as leaves the output hardly louder."""
        noise, prediction, pole, last = self.noise, self.path.prediction, self.emphasis.pole, self.last_noise
        for i in range(noise.size):
            noise[i] = last = prediction[i] + pole * last
        self.last_noise = last
        centred = self.emphasis.centred[1:]
        before, shared, own = (
            np.float64(dot(centred, centred)),
            np.float64(dot(centred, noise)),
            np.float64(dot(noise, noise)),
        )
        headroom, share = (
            self.headroom * self.guard_decay + (MOST_LOUDER - 1) * before,
            np.float64(self.path.evidence.trust),
        )
        if share * (share * own - 2 * shared) > headroom:
            share = (shared + math.sqrt(shared * shared + own * headroom)) / own
        added = share * (share * own - 2 * shared)
        self.headroom = np.float64(max(headroom - max(added, 0), 0))
        self.energy_in = self.energy_in * self.coherence_decay + before
        self.energy_out = self.energy_out * self.coherence_decay + before + added
        for i in range(noise.size):
            output[i] = signal[i] - np.float32(share) * noise[i]

    def coherence(self) -> float:
        """In Python: the share of the signal's recent power that was taken out."""
        return float(np.clip((self.energy_in - self.energy_out) / (self.energy_in + TINY), 0, 1))

    def rewind(self, frames: int) -> None:
        """In Python: goes back so many frames to the start of the stream, and keeps what was learned."""
        if drifted := self.path.drift.rewind(frames // self._layout.block):
            self.path.weights.delay(-drifted)
        self.history.rewind()
        self.bass.rewind()
        self.errors[:] = 0
        self.last_noise, self.headroom = 0.0, np.float64(0)
        for emphasis in self.emphasis, *self.reference_emphasis:
            emphasis.centred[:] = 0
