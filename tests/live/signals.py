"""What the live tests send, and how they judge what comes back."""

import contextlib
import subprocess
import sys

import numpy as np
import soundfile

from tests.sound_servers import RATE

VOICE_HZ, HUM_HZ = 1234.0, (50, 150, 250)  # the wanted tone lies between harmonics
LONG_S = 90  # outlasts a test on a busy machine


def tones(frequencies, seconds=LONG_S, rate=RATE, amplitude=0.1):
    """Whole hertz only."""
    second = amplitude * np.sin(2 * np.pi * np.outer(np.arange(rate), np.atleast_1d(frequencies)) / rate).sum(axis=1)
    return np.tile(second.astype(np.float32), seconds)


def hummy(rate=RATE):
    return tones([VOICE_HZ, *HUM_HZ], rate=rate)


def level_db(samples, hz, rate=RATE):
    """A tone's level against `tones`' amplitude: the median over short frames, which a dropout does not sway."""
    size = rate // 10
    frames = np.lib.stride_tricks.sliding_window_view(np.ravel(samples), size)[:: size // 2]
    probe = np.hanning(size) * np.exp(2j * np.pi * hz * np.arange(size) / rate)
    return 20 * np.log10(np.median(np.abs(frames @ probe)) * 4 / size / 0.1 + 1e-12)


def hum_is_gone(samples, rate=RATE):
    return level_db(samples, VOICE_HZ, rate) > -4 and all(level_db(samples, hz, rate) < -25 for hz in HUM_HZ)


def seconds_in(path):
    try:
        return soundfile.info(path).duration
    except soundfile.LibsndfileError:
        return 0


@contextlib.contextmanager
def live_command(*arguments, **options):
    command = [sys.executable, "-m", "rtfilter", "live", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()
