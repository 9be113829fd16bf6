"""`speech`, `spectral` and `voice`, beside RNNoise, DeepFilterNet3, WebRTC, noisereduce and ffmpeg's afftdn."""

import functools
from collections.abc import Iterator

import numpy as np

import rtfilter
from benchmarks.denoising_peers import AFFTDN, DEEPFILTERNET, NOISEREDUCE, RNNOISE, WEBRTC, Peer
from benchmarks.timing import Comparison, best_seconds, streaming_seconds
from rtfilter.engine.jit import compiled
from rtfilter.engine.simd import LANES, load, total
from rtfilter.lab import signals
from rtfilter.stages.speech_network import BLOCKS, INNER, PAIRS, TOKENS, weight_shapes

RATE, LONG_S, SHORT_S = 48000, 10.007, 1.003
PEAK_ROUNDS, PEAK_CHAINS = 5_000_000, 8  # independent chains that keep two units of four cycles busy


@functools.cache
def _noisy(seconds: float, rate: int, channels: int) -> np.ndarray:
    noises = [signals.noise(seconds, rate, slope=1, seed=channel) for channel in range(channels)]
    speech = signals.speech(seconds, rate)
    return np.stack([signals.mix(speech, noise, 5) for noise in noises], axis=1, dtype=np.float32)


@functools.cache
def _theirs(peer: Peer, seconds: float, rate: int, channels: int) -> float | None:
    """The peers take one channel at a time."""
    rows = _noisy(seconds, rate, channels).T.copy()
    return sum(peer.seconds(row, rate) for row in rows) if peer.installed else None


def _compare(
    preset: str, peer: Peer, target: float | None, how: int | str | None, shape: tuple[float, int, int]
) -> Comparison:
    """`how` is a block size, None for the whole array, or "clean". `shape` is (seconds, rate, channels)."""
    (seconds, rate, channels), x = shape, _noisy(*shape)
    if isinstance(how, str):
        ours, way = best_seconds(lambda: rtfilter.clean(x, rate, preset)), ", `clean`"
    else:
        ours, way = streaming_seconds(preset, rate, x, block=how), f", blocks of {how}" if how else ""
    what = f"{preset}, {seconds:.0f} s {'mono' if channels == 1 else 'stereo'} at {rate / 1000:g} kHz{way}"
    return Comparison(what, ours, peer.name, _theirs(peer, *shape), target)


def _multiply_adds() -> int:
    """In the network's matrix products, for one frame."""
    count = BLOCKS * PAIRS * PAIRS * INNER  # the mixes across tokens
    for name, shape in weight_shapes().items():
        if "weight" in name:
            count += shape[0] * shape[1] * (PAIRS if name.startswith(("blocks", "down", "up")) else TOKENS)
    return count


def _only_multiply_add(x: np.ndarray) -> float:
    a, b, c, d, e, f, g, h = (
        load(x, 0),
        load(x, 1),
        load(x, 2),
        load(x, 3),
        load(x, 4),
        load(x, 5),
        load(x, 6),
        load(x, 7),
    )
    for _ in range(PEAK_ROUNDS):
        a, b, c, d, e, f, g, h = a * a + a, b * b + b, c * c + c, d * d + d, e * e + e, f * f + f, g * g + g, h * h + h
    return total(a + b + c + d + e + f + g + h)


def _beside_the_peak() -> Comparison:
    """The whole stage, beside the time that its multiply-adds alone would take if they never left the registers."""
    each = best_seconds(lambda: compiled(_only_multiply_add)(np.zeros(2 * LANES, np.float32)))
    each /= PEAK_ROUNDS * PEAK_CHAINS * LANES
    ours = streaming_seconds("speech", RATE, _noisy(LONG_S, RATE, 1))
    return Comparison("speech, 10 s mono at 48 kHz", ours, "the CPU's peak", each * _multiply_adds() * 100 * LONG_S)


def comparisons() -> Iterator[Comparison]:
    long = LONG_S, RATE, 1
    for preset, peer, target in ("speech", RNNOISE, 5), ("spectral", NOISEREDUCE, 10):
        for how in None, 480, 64, "clean":
            yield _compare(preset, peer, target, how, long)
        yield _compare(preset, peer, target, "clean", (SHORT_S, RATE, 1))
        yield _compare(preset, peer, target, None, (LONG_S, RATE, 2))
        yield _compare(preset, peer, target, None, (LONG_S, 44100, 1))
    yield _compare("speech", DEEPFILTERNET, 10, 480, long)
    yield _beside_the_peak()
    yield _compare("voice", RNNOISE, None, 480, long)
    yield _compare("spectral", AFFTDN, 2, None, long)
    yield _compare("spectral", WEBRTC, 2, 160, (LONG_S, 16000, 1))
