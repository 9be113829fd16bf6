"""The classical spectral denoiser."""

import math

import numpy as np
from numpy.typing import ArrayLike

from rtfilter.engine.arrays import constant, zeros
from rtfilter.engine.block import MAX_CHANNELS, Format
from rtfilter.engine.fft import fast_length
from rtfilter.engine.jit import inlined
from rtfilter.engine.parameters import parameter
from rtfilter.engine.simd import LANES, Vector, load, maximum, minimum, splat, square_root, store
from rtfilter.engine.stage import Rehearsal, Settings, WeightedStage
from rtfilter.engine.units import full_scale
from rtfilter.engine.vector_math import exp, log
from rtfilter.errors import RtfilterError
from rtfilter.stages.framing import FramedState, Frames, limit_parameter
from rtfilter.stages.spectral_floor import WordFloor
from rtfilter.stages.spectral_noise import MAX_POWER, MAX_RATIO, MIN_POWER, NoiseTracker, frame_powers

SNR_MEMORY_S = 0.39  # of the decision-directed estimate: longer gives less musical noise, and duller onsets
# A least SNR keeps what is left of the noise an even hiss. It is this at the usual limit, and less at higher ones.
USUAL_LIMIT_DB, USUAL_MIN_SNR = 25.0, 0.002
USUAL_WORD_FLOOR = 0.5  # the least gain under a faint voice, likewise
REACH = 16  # bins to either side whose SNR has a say: a lone peak, which would sound as musical noise, is outvoted
SURE_SNR = 100.0  # a bin that stands this high is a partial whatever its neighbours say
LOG_BIAS = 0.8  # about what the mean of a noisy power's logarithm lies below the logarithm of its mean
# v exp(E1(v)) = v + AT_ZERO exp(-FALL v) to 0.5%, where E1 is the exponential integral.
AT_ZERO, FALL = math.exp(-np.euler_gamma), 0.82
LOOK_AHEAD_S = 4.0  # long enough to hold a pause
MAX_PROFILE_S = 60.0  # more would not change the mean
_SAYS = constant(np.hanning(2 * REACH + 3)[1:-1] / (REACH + 1))


@inlined
def _amplitude_gain_squared(snr: Vector, ratio: Vector) -> Vector:
    wiener = snr / (1.0 + snr)
    return minimum(wiener * (wiener + exp(wiener * ratio * -FALL) * AT_ZERO / ratio), 1.0)


class SpectralState(FramedState):
    def __init__(self, stage: "Spectral", format: Format) -> None:
        hop = stage.hop(format.rate)
        super().__init__(Frames(format.channels, hop, stage.limit_db))
        bins, hop_s = self.frames.power.size, hop / format.rate
        hz, profile = np.arange(hop + 1) / (2 * hop_s), np.zeros(bins)
        if stage.weights:
            power = np.clip(stage.weights["noise_density"] / hop_s, MIN_POWER, MAX_POWER)
            profile[: hop + 1] = np.interp(hz, stage.weights["frequency_hz"], power, right=0)
        self.tracker = NoiseTracker(profile, hz, hop_s, stage.keep_tones)
        margin, deeper = 10 ** (stage.sensitivity_db / 10), 10 ** (max(stage.limit_db - USUAL_LIMIT_DB, 0) / 10)
        word_floor = 0.0 if stage.weights else USUAL_WORD_FLOOR / math.sqrt(deeper)
        self.settings = Settings(margin=margin, min_snr=USUAL_MIN_SNR / margin / deeper, word_floor=word_floor)
        self.floor = WordFloor(hz, hop_s)
        self.snr_memory = math.exp(-hop_s / SNR_MEMORY_S)
        self.kept_power, self.ratio, self.snr = zeros(bins), zeros(bins), zeros(bins)
        self.log_snr, self.says = zeros(REACH + bins + REACH), _SAYS

    def prime(self, signal: np.ndarray, reference: np.ndarray, rehearse: Rehearsal) -> None:
        self.tracker.foresee(frame_powers(signal, self.frames.hop))

    def choose_gains(self, loudest: float) -> None:
        if loudest == 0:
            self.tracker.skip()
            return
        frames, power = self.frames, self.frames.power
        frames.measure(1 / frames.hop)
        for i in range(0, power.size, LANES):
            store(power, i, minimum(maximum(load(power, i), MIN_POWER), MAX_POWER))
        self.tracker.update(power)
        self.judge_bins()
        self.blend_with_neighbours()
        self.floor.lift(frames.gain_real, self.ratio, self.tracker.noise, self.settings.word_floor)

    def judge_bins(self) -> None:
        """Each bin's SNR from this frame alone, and with the power that the last frame kept (decision-directed)."""
        power, noise, kept = self.frames.power, self.tracker.noise, self.kept_power
        margin, min_snr, memory = self.settings.margin, self.settings.min_snr, self.snr_memory
        for i in range(0, power.size, LANES):
            per_noise = 1.0 / (load(noise, i) * margin)
            ratio = minimum(maximum(load(power, i) * per_noise, 1 / MAX_RATIO), MAX_RATIO)
            snr = load(kept, i) * per_noise * memory + maximum(ratio - 1.0, 0.0) * (1 - memory)
            snr = minimum(maximum(snr, min_snr), MAX_RATIO)
            store(kept, i, _amplitude_gain_squared(snr, ratio) * load(power, i))
            store(self.ratio, i, ratio)
            store(self.snr, i, snr)
            store(self.log_snr, REACH + i, log(maximum(ratio - 1.0, min_snr)))

    def blend_with_neighbours(self) -> None:
        """The SNR through time lags at onsets, and the SNR across bins blurs harmonics. Gains take the mean in dB."""
        log_snr, says, gains, top = self.log_snr, self.says, self.frames.gain_real, REACH + self.frames.hop
        for i in range(1, REACH + 1):
            log_snr[REACH - i], log_snr[top + i] = log_snr[REACH + i], log_snr[top - i]
        for i in range(0, gains.size, LANES):
            around = splat(LOG_BIAS)
            for j in range(2 * REACH + 1):
                around += load(log_snr, i + j) * says[j]
            own = load(self.snr, i)
            snr = square_root(own * exp(around)) + own * own / (own + SURE_SNR)
            store(gains, i, square_root(_amplitude_gain_squared(snr, load(self.ratio, i))))


class Spectral(WeightedStage):
    """Removes steady noise from music or speech by classical means: no network, and nothing learned beforehand.

    Each frequency gets the log-spectral amplitude gain, `W exp(E1(W P / N) / 2)`, where `P` is its power, `N` the
    noise's, and `W` the Wiener gain (Ephraim and Malah, 1985), from an SNR that is smoothed through time and across
    frequency. `N` is tracked all the time (Gerkmann and Hendriks, 2012), unless `with_profile` has measured it.
    Under music, where the tracker would follow the notes, only a flat hiss is removed. All channels get the same
    gains. It runs at any rate and level, with about `window_ms` of latency.
    """

    name = "spectral"
    limit_db: float = limit_parameter(USUAL_LIMIT_DB)
    sensitivity_db: float = parameter(
        2.0, "How far above its estimate the noise is taken to be.", low=-6, high=18, unit="dB", live=True
    )
    window_ms: float = parameter(
        40.0,
        "The length of a frame, and the latency. Longer ones tell notes apart, and shorter ones keep attacks sharp.",
        low=8,
        high=200,
        unit="ms",
        logarithmic=True,
    )
    keep_tones: bool = parameter(True, "Take steady tones and dense chords for music, unless they are in the profile.")

    def check(self) -> None:
        if self.weights:
            hz = self.weight("frequency_hz", None).astype(float)
            density = self.weight("noise_density", len(hz))
            if len(hz) < 2 or (np.diff(hz) <= 0).any() or (density < 0).any():
                raise RtfilterError("the noise profile must have two or more rising frequencies, and no negative power")

    def hop(self, rate: float) -> int:
        """Half a frame, in samples, rounded up to a length that transforms quickly."""
        return fast_length(round(self.window_ms / 2000 * rate))

    def with_profile(self, noise: ArrayLike, rate: float) -> "Spectral":
        """A copy that removes this noise, a stretch with nothing else in it, as (frames,) or (frames, channels).

        It must be in the units of the signal; as in `clean`, integer audio is scaled to +-1. The copy runs at any rate,
        and tracks the noise at frequencies that the profile does not reach.
        """
        samples = np.asarray(noise)
        samples = samples[:, None] if samples.ndim == 1 else samples
        if samples.dtype.kind not in "fiu" or samples.ndim != 2 or not 1 <= samples.shape[1] <= MAX_CHANNELS:
            raise RtfilterError(
                f"the noise is {samples.dtype} of shape {samples.shape}; it must be numbers, (frames,) or "
                "(frames, channels)"
            )
        hop = self.hop(Format(rate).rate)
        samples = samples[: round(MAX_PROFILE_S * rate)] / np.float64(full_scale(samples))
        samples[~np.isfinite(samples)] = np.nan
        samples -= np.nansum(samples, axis=0) / np.maximum((~np.isnan(samples)).sum(axis=0), 1)  # an offset is no noise
        powers = frame_powers(samples, hop)
        if len(powers) < 2:
            raise RtfilterError(
                f"the noise for the profile is silent or too short ({len(samples) / rate:.3g} s); "
                f"give at least {3 * hop / rate:.2g} s of the noise alone, and better a second"
            )
        hz = np.linspace(0, rate / 2, hop + 1)
        return self.replace(weights={"frequency_hz": hz, "noise_density": powers.mean(axis=0) * hop / rate})

    @property
    def look_ahead_s(self) -> float:
        return LOOK_AHEAD_S

    def build(self, format: Format) -> SpectralState:
        return SpectralState(self, format)
