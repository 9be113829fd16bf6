"""Short-time spectra for the denoisers: sine windows at half overlap, and one set of gains for all channels."""

from typing import Any

import numpy as np

from rtfilter.engine.arrays import constant, copy, zeros
from rtfilter.engine.block import Block
from rtfilter.engine.fft import RealFFT
from rtfilter.engine.parameters import parameter
from rtfilter.engine.simd import LANES, load, padded, peak, store
from rtfilter.engine.stage import Settings, State
from rtfilter.engine.struct import Struct

MAX_LIMIT_DB = 100.0


def limit_parameter(default: float) -> Any:
    about = "The most that any frequency is turned down. 0 returns the input exactly."
    return parameter(default, about, low=0, high=MAX_LIMIT_DB, unit="dB", live=True)


def sine_window(hop: int) -> np.ndarray:
    """Two hops long. Its squares add up to one, so it serves both to cut frames and to join them."""
    return np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop))


class Frames(Struct):
    """Cuts a stream into frames of two hops, and puts it together again two hops late.

    Only what the gains remove goes through the inverse transform, and is taken from the input. So where nothing is
    removed, the input comes back bit for bit. Spectra have at least `least_bins` bins, and zeros past their own.
    """

    def __init__(self, channels: int, hop: int, limit_db: float, least_bins: int = 0) -> None:
        bins = padded(max(hop + 1, least_bins))
        self.hop, self.filled = hop, 0
        self.settings = Settings(depth=1 - 10 ** (-limit_db / 20))
        self.fft, self.window = RealFFT(2 * hop), constant(sine_window(hop))
        self.input = zeros((channels, 2 * hop))  # the last whole hop, then the one that is arriving
        self.output, self.overlap = zeros((channels, hop)), zeros((channels, hop))
        self.real, self.imag = zeros((channels, bins)), zeros((channels, bins))
        self.power = zeros(bins)
        self.gain_real, self.gain_imag = zeros(bins), zeros(bins)
        self.samples, self.removed_real, self.removed_imag = zeros(2 * hop), zeros(bins), zeros(bins)

    def exchange(self, block: Block, start: int) -> int:
        """Swaps the block's samples for finished ones, up to the end of the hop, and returns where it stopped."""
        end = min(block.frames, start + self.hop - self.filled)
        for channel in range(block.channels):
            piece = block.signal_rows[channel, start:end]
            copy(piece, self.input[channel, self.hop + self.filled :])
            copy(self.output[channel, self.filled : self.filled + piece.size], piece)
        self.filled += end - start
        return end

    def analyse(self) -> Any:
        """Transforms the frame, and returns its largest sample."""
        loudest, samples, window = np.float32(0), self.samples, self.window
        for channel in range(self.input.shape[0]):
            frame = self.input[channel]
            loudest = max(loudest, peak(frame))
            for i in range(frame.size):
                samples[i] = frame[i] * window[i]
            self.fft.forward(samples, self.real[channel], self.imag[channel])
        return loudest

    def measure(self, scale: float) -> None:
        """Sets `power` to that of the spectra times `scale`, as the mean over the channels."""
        real, imag, power = self.real, self.imag, self.power
        share = 1 / real.shape[0]
        for i in range(0, power.size, LANES):
            a, b = load(real, i) * scale, load(imag, i) * scale
            total = a * a + b * b
            for at in range(power.size + i, real.size, power.size):
                a, b = load(real, at) * scale, load(imag, at) * scale
                total += a * a + b * b
            store(power, i, total * share)

    def synthesise(self) -> None:
        """Applies the gains, which finishes the frame's first hop."""
        hop, depth, samples, window = self.hop, self.settings.depth, self.samples, self.window
        removed_real, removed_imag = self.removed_real, self.removed_imag
        gain_real, gain_imag = self.gain_real, self.gain_imag
        for channel in range(self.input.shape[0]):
            real, imag = self.real[channel], self.imag[channel]
            for i in range(0, real.size, LANES):
                a, b = load(real, i), load(imag, i)
                c, d = (1.0 - load(gain_real, i)) * depth, -load(gain_imag, i) * depth
                store(removed_real, i, a * c - b * d)
                store(removed_imag, i, a * d + b * c)
            self.fft.inverse(removed_real, removed_imag, samples)
            frame, output, overlap = self.input[channel], self.output[channel], self.overlap[channel]
            for i in range(hop):
                output[i] = frame[i] - (overlap[i] + samples[i] * window[i])
            later, falling = samples[hop:], window[hop:]
            for i in range(hop):
                overlap[i] = later[i] * falling[i]
            copy(frame[hop:], frame)
        self.filled = 0


class FramedState(State):
    """A denoiser that works on `Frames`."""

    def __init__(self, frames: Frames) -> None:
        self.frames = frames
        self.latency = 2 * frames.hop

    def choose_gains(self, loudest: float) -> None:
        """Sets the frames' gains from their spectra. `loudest` is the largest sample, and 0 in digital silence."""
        raise NotImplementedError

    def process(self, block: Block) -> None:
        frames, start = self.frames, 0
        while start < block.frames:
            start = frames.exchange(block, start)
            if frames.filled == frames.hop:
                self.choose_gains(frames.analyse())
                frames.synthesise()
