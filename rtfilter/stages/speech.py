"""The neural speech denoiser."""

import functools
import math
from importlib import resources

import numpy as np

from rtfilter.engine.arrays import zeros
from rtfilter.engine.block import Format
from rtfilter.engine.parameters import parameter
from rtfilter.engine.simd import LANES, dot, load, square_root, store
from rtfilter.engine.stage import Rehearsal, WeightedStage
from rtfilter.engine.vector_math import exp, log, sigmoid
from rtfilter.errors import RtfilterError
from rtfilter.stages.framing import MAX_LIMIT_DB, FramedState, Frames, limit_parameter
from rtfilter.stages.speech_level import MEMORY_S, LevelKeeper
from rtfilter.stages.speech_network import (
    BAND_BINS,
    BANDS,
    BIN_HZ,
    BINS,
    FEATURES,
    HIGH_BANDS,
    LOW_BINS,
    OUTPUTS,
    TOKEN_BANDS,
    Layers,
    Network,
    Weights,
    weight_shapes,
)
from rtfilter.stages.speech_rumble import RumbleKeeper

MIN_RATE = 8000
HOP_S = 0.5 / BIN_HZ
# The weights were trained with these five, so none can change without them.
COMPRESSION = 0.3  # the exponent on magnitudes
MAGNITUDE_SCALE, CONTRAST_SCALE = 10.0, 0.5  # bring the features to about one; contrast is in bels
MEAN_DECAY = 0.99  # for each hop: the mean level follows in a second
POWER_FLOOR = 1e-14
GAIN_BIAS = 2.0  # an untrained network lets most of its input through

LEAD_DECAY = math.exp(-HOP_S / 0.5)  # the loudest channel is judged over half a second, so that it rarely changes
MAX_WEIGHT = 1000.0  # trained weights stay below 10; far larger ones could overflow


@functools.cache
def shipped_weights() -> Weights:
    with resources.files("rtfilter.presets").joinpath("speech.npz").open("rb") as file, np.load(file) as arrays:
        return dict(arrays)


@functools.lru_cache(maxsize=4)
def _layers(stage: "Speech") -> Layers:
    return Layers(stage.weights or shipped_weights())


class SpeechState(FramedState):
    def __init__(self, stage: "Speech", format: Format) -> None:
        super().__init__(Frames(format.channels, int(format.rate // (2 * BIN_HZ)), stage.limit_db, BINS))
        self.network, self.keeper = Network(_layers(stage.replace(limit_db=0))), LevelKeeper(HOP_S)
        self.rumble, self.keep_rumble = RumbleKeeper(self.frames.power.size, HOP_S), stage.keep_rumble
        self.energies = zeros(format.channels, np.float64)
        self.mean_level, self.mean_weight = zeros(BANDS), 0.0
        self.band_power, self.real, self.imag = zeros(BANDS), zeros(BANDS), zeros(BANDS)
        self.planes = zeros((FEATURES, BANDS))  # the network's inputs, and then its outputs, one kind after another

    def prime(self, signal: np.ndarray, reference: np.ndarray, rehearse: Rehearsal) -> None:
        self.keeper.foresee(signal, self.frames.hop)

    def choose_gains(self, loudest: float) -> None:
        if loudest > 0:  # a muted microphone would drag the mean level down, and noise would pass for speech after it
            gain = self.keeper.gain(loudest)
            self.gather_bands(gain / self.frames.hop)
            self.describe(2 * math.log(gain))
            self.network.run()
            self.spread_mask()
            if self.keep_rumble:
                self.rumble.spare(self.frames, gain, self.keeper.level)

    def gather_bands(self, scale: float) -> None:
        """The power of all channels, and the spectrum of the loudest: their sum could cancel."""
        frames, energies, lead = self.frames, self.energies, 0
        if energies.size > 1:
            for channel in range(energies.size):
                energy = min(dot(frames.input[channel], frames.input[channel]) * np.float64(scale) ** 2, 1.0)
                energies[channel] = LEAD_DECAY * energies[channel] + energy
                lead = channel if energies[channel] > energies[lead] else lead
        frames.measure(scale)
        power, real, imag = frames.power, frames.real[lead], frames.imag[lead]
        for i in range(0, LOW_BINS, LANES):
            store(self.band_power, i, load(power, i))
            store(self.real, i, load(real, i) * scale)
            store(self.imag, i, load(imag, i) * scale)
        power[frames.hop] = 0  # the network was trained without the bin at half the rate
        if frames.hop < LOW_BINS:
            self.band_power[frames.hop] = self.real[frames.hop] = 0
        for band in range(HIGH_BANDS):
            bins, total = power[LOW_BINS + band * BAND_BINS :], np.float32(0)
            for i in range(BAND_BINS):
                total += bins[i]
            self.band_power[LOW_BINS + band] = total / BAND_BINS

    def describe(self, log_power_gain: float) -> None:
        """Each band's compressed magnitude, the same with its phase, and its level above the running mean."""
        planes, features, mean_level = self.planes, self.network.features, self.mean_level
        self.mean_weight = MEAN_DECAY * self.mean_weight + 1
        for i in range(0, BANDS, LANES):
            real, imag = load(self.real, i), load(self.imag, i)
            level = log(load(self.band_power, i) + POWER_FLOOR)
            magnitude = exp(level * (COMPRESSION / 2)) * MAGNITUDE_SCALE
            stretch = magnitude / square_root(real * real + imag * imag + POWER_FLOOR)
            level = level - log_power_gain
            mean = load(mean_level, i) + (level - load(mean_level, i)) / self.mean_weight
            store(mean_level, i, mean)
            store(planes, i, magnitude)
            store(planes, BANDS + i, real * stretch)
            store(planes, 2 * BANDS + i, imag * stretch)
            store(planes, 3 * BANDS + i, (level - mean) * (CONTRAST_SCALE / math.log(10)))
        for band in range(BANDS):
            for feature in range(FEATURES):
                features[band * FEATURES + feature] = planes[feature, band]

    def spread_mask(self) -> None:
        """The network gives each band the logit of a compressed gain, and the tangent of a turn of phase."""
        planes, mask, hop = self.planes, self.network.mask, self.frames.hop
        gain_real, gain_imag = self.frames.gain_real, self.frames.gain_imag
        for token in range(mask.shape[0]):
            for band in range(TOKEN_BANDS):
                for output in range(OUTPUTS):
                    planes[output, token * TOKEN_BANDS + band] = mask[token, band * OUTPUTS + output]
        for i in range(0, BANDS, LANES):
            store(planes, i, exp(log(sigmoid(load(planes, i) + GAIN_BIAS)) * (1 / COMPRESSION)))
        for i in range(0, LOW_BINS, LANES):
            turn = load(planes, BANDS + i)
            along = load(planes, i) / square_root(1.0 + turn * turn)
            store(gain_real, i, along)
            store(gain_imag, i, along * turn)
        for band in range(HIGH_BANDS):
            bins, gain = gain_real[LOW_BINS + band * BAND_BINS :], planes[0, LOW_BINS + band]
            for i in range(BAND_BINS if band + 1 < HIGH_BANDS else bins.size):
                bins[i] = gain
        if hop <= BINS:
            gain_real[hop] = gain_imag[hop] = 0


class Speech(WeightedStage):
    """Removes noise from speech in one microphone, with a small recurrent denoising autoencoder.

    Every 10 ms it sets a gain of at most one, and a turn of phase, for each 50 Hz up to 8 kHz, and a gain for each
    1 kHz up to 24 kHz; higher frequencies follow the top band. All channels get the same gains, so a stereo image
    stays. It runs from 8 to 192 kHz, at any level, with up to 20 ms of latency. Music counts as noise: use `spectral`.
    Without `weights` it uses the shipped ones; `rtfilter train speech` makes others.
    """

    name = "speech"
    limit_db: float = limit_parameter(MAX_LIMIT_DB)
    keep_rumble: bool = parameter(False, "Leave faint sound below 125 Hz alone while the speech is otherwise clean.")

    def check(self) -> None:
        if not self.weights:
            return
        for name, shape in weight_shapes().items():
            if (largest := np.abs(self.weight(name, *shape), dtype=float).max()) > MAX_WEIGHT:
                raise RtfilterError(
                    f"the speech weights {name!r} reach {largest:g}; they must be within {MAX_WEIGHT:g}"
                )

    @property
    def look_ahead_s(self) -> float:
        return MEMORY_S

    def build(self, format: Format) -> SpeechState:
        if format.rate < MIN_RATE:
            raise RtfilterError(
                f"the sampling rate is {format.rate:g} Hz, and the speech stage needs {MIN_RATE} or more; "
                "at this rate use the preset hum or spectral"
            )
        return SpeechState(self, format)
