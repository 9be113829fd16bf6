"""The noise's spectrum: tracked as the stream goes, or measured from a recording."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rtfilter.engine.arrays import constant, zeros
from rtfilter.engine.simd import LANES, load, maximum, minimum, select_greater, splat, store, total
from rtfilter.engine.struct import Struct
from rtfilter.engine.vector_math import exp, log, sigmoid
from rtfilter.stages.framing import sine_window
from rtfilter.stages.spectral_trust import Hiss, Trust

MIN_POWER, MAX_POWER = 1e-30, 1e30  # leaves float32 room for the factors below
MAX_RATIO = 1e8  # of a bin's power to the noise: beyond it the gain is one
TRACKING_S = 0.3  # how fast the estimate follows bins that hold only noise
TRACKING_BIAS = 1.8  # the noise's own peaks and gusts are taken for signal, so the estimate falls short
PRESENT_SNR = 10**1.5  # what a bin that holds signal is taken to have
PRESENCE_S, STUCK = 0.15, 0.99  # a bin that seems to hold signal for five times this long may be noise that has risen
# What such a bin counts for: little if it is one of few, as in a held note, and more if the whole spectrum has risen.
CREEP, CREEP_TOGETHER = 0.005, 0.3
MAX_STEP = 1e4  # times the estimate, the most that one frame counts for: a wild sample must not linger
OPENING_S = 0.06  # of a stream, taken to be noise where nothing better is known
TONE_REACH = 4  # bins to either side: a peak that falls off within them is a tone
TONE_HEADROOM = 3.0  # over the floor around it, which is a minimum and so lies below the mean
LOWEST_TONE_HZ = 60.0  # a peak below this is rumble
QUIET_SHARE = 0.15  # of an opening's frames, taken to be the pauses
GAP_FRAMES, GAP_BIAS = 8, 4.0  # a bin's least mean over this many frames lies up to this factor below its noise


def frame_powers(samples: np.ndarray, hop: int) -> np.ndarray:
    """(frames, bins) as `Frames.measure(1 / hop)` gives them, without frames that are silent or have gaps."""
    if len(samples) < 2 * hop:
        return np.zeros((0, hop + 1))
    window = (sine_window(hop) / hop).astype(samples.dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        spectra = (np.fft.rfft(sliding_window_view(channel, 2 * hop)[::hop] * window) for channel in samples.T)
        power = np.asarray(sum(spectrum.real**2 + spectrum.imag**2 for spectrum in spectra)) / samples.shape[1]
    loudest = power.max(axis=1)
    return power[(loudest > 0) & (loudest < MAX_POWER)]


class NoiseTracker(Struct):
    """Averages each bin as far as it is unlikely to hold signal (Gerkmann and Hendriks, 2012).

    Where `profile` is above zero, it stands instead. Working arrays have a vector of margin on either side.
    """

    def __init__(self, profile: np.ndarray, hz: np.ndarray, hop_s: float, keep_tones: bool) -> None:
        bins = profile.size
        self.frames_seen, self.opening_frames = 0, math.ceil(OPENING_S / hop_s)
        self.step, self.presence_step = 1 - math.exp(-hop_s / TRACKING_S), 1 - math.exp(-hop_s / PRESENCE_S)
        self.stuck_share = 0.0
        self.profile = constant(profile)
        tones = keep_tones & (np.arange(bins) / (2 * hop_s) >= LOWEST_TONE_HZ)
        self.ceiling = constant(np.where(tones, 0, MAX_POWER))
        self.tracked, self.presence, self.ratio, self.floor = (zeros(bins + 2 * LANES) for _ in range(4))
        self.tracked[:LANES], self.tracked[LANES:] = MAX_POWER, MIN_POWER
        self.noise = zeros(bins)
        self.keep_tones, self.trust, self.hiss = keep_tones, Trust(hz, hop_s), Hiss(hz, hop_s)

    def foresee(self, powers: np.ndarray) -> None:
        """Starts from the quietest of these frames, so that a recording may begin in the middle of a word."""
        if len(powers):
            powers = np.maximum(powers, MIN_POWER)
            quietest = np.argsort(np.sqrt(np.sqrt(powers)).sum(axis=1))[: math.ceil(QUIET_SHARE * len(powers))]
            runs = sliding_window_view(powers, min(GAP_FRAMES, len(powers)), axis=0)
            gaps = runs[:: GAP_FRAMES // 2].mean(axis=2).min(axis=0)  # music has no pauses, but its notes change
            self.tracked[LANES : LANES + len(gaps)] = np.minimum(powers[quietest].mean(axis=0), GAP_BIAS * gaps)
            self.frames_seen = self.opening_frames
            self.trust.foresee(powers)

    def skip(self) -> None:
        """For a frame of digital silence, which says nothing about the noise. What follows it may well be a word."""
        self.frames_seen = self.opening_frames

    def update(self, power: np.ndarray) -> None:
        """Sets `noise` for a frame whose power lies from MIN_POWER to MAX_POWER."""
        tracked, ratio, presence = self.tracked, self.ratio, self.presence
        if self.frames_seen < self.opening_frames:
            self.frames_seen += 1
            for i in range(0, power.size, LANES):
                old = load(tracked, LANES + i)
                store(tracked, LANES + i, maximum(old + (load(power, i) - old) / self.frames_seen, MIN_POWER))
        for i in range(0, power.size, LANES):
            store(ratio, LANES + i, minimum(load(power, i) / load(tracked, LANES + i), MAX_STEP))
        creep, stuck = CREEP + CREEP_TOGETHER * self.stuck_share**2, splat(0)
        for i in range(LANES, LANES + power.size, LANES):
            nearby = load(ratio, i) * 0.5 + (load(ratio, i - 1) + load(ratio, i + 1)) * 0.25
            absent = sigmoid(math.log(1 + PRESENT_SNR) - nearby * (PRESENT_SNR / (1 + PRESENT_SNR)))
            present = load(presence, i) + (1.0 - absent - load(presence, i)) * self.presence_step
            store(presence, i, present)
            absent = select_greater(present, STUCK, maximum(absent, creep), absent)
            stuck += select_greater(present, STUCK, 1.0, 0.0)
            store(tracked, i, load(tracked, i) * (1.0 + (load(ratio, i) - 1.0) * absent * self.step))
        self.stuck_share = total(stuck) / power.size
        self.leave_out_tones()
        if self.keep_tones:
            trust, hiss = self.trust.update(power), self.hiss.update(power)
            if trust < 1:
                self.leave_out_music(1 - trust, hiss)
        for i in range(0, power.size, LANES):
            known = load(self.profile, i)
            store(self.noise, i, select_greater(known, 0.0, known, load(self.noise, i)))

    def leave_out_tones(self) -> None:
        """A held note looks like noise to the tracker. A sliding minimum, then maximum, cuts such narrow peaks off."""
        tracked, floor, noise = self.tracked, self.floor, self.noise
        for i in range(LANES, LANES + noise.size, LANES):
            least = load(tracked, i)
            for reach in range(1, TONE_REACH + 1):
                least = minimum(least, minimum(load(tracked, i - reach), load(tracked, i + reach)))
            store(floor, i, least * TONE_HEADROOM)
        for i in range(0, noise.size, LANES):
            most = maximum(load(floor, LANES + i), load(self.ceiling, i))
            for reach in range(1, TONE_REACH + 1):
                most = maximum(most, maximum(load(floor, LANES + i - reach), load(floor, LANES + i + reach)))
            store(noise, i, minimum(load(tracked, LANES + i), most) * TRACKING_BIAS)

    def leave_out_music(self, doubt: float, hiss: float) -> None:
        """Brings the noise down to the hiss, in dB, as far as it is in doubt."""
        noise, log_hiss = self.noise, math.log(hiss)
        for i in range(0, noise.size, LANES):
            level = log(load(noise, i))
            store(noise, i, exp(level - maximum(level - log_hiss, 0.0) * doubt))
