"""Signals and files for the tests of this folder."""

import shutil

import av
import numpy as np
import pytest
from click.testing import CliRunner

from rtfilter.cli.main import main
from rtfilter.io.signal_files import open_signal, write_signal
from rtfilter.io.source import Output

NOTHING = []  # a chain with no stages, whose output is its input
PICTURE = bytes.fromhex(  # a PNG of one pixel
    "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c489"
    "0000000d4944415478da63fccfc0500f000485018084a98c210000000049454e44ae426082"
)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def chirps(frames, rate, channels=1):
    """Lossy codecs keep these, and any shift or swap of channels shows."""
    t = np.arange(frames)[:, None] / rate
    return 0.3 * np.sin(2 * np.pi * (200 + 90 * np.arange(channels) + 40 * t) * t)


def mains(frames, rate, hz=50.0):
    return np.sin(2 * np.pi * hz * np.arange(frames) / rate)


def hummed(seconds, rate, seed=0):
    """Quiet noise, and the same under hum."""
    clean = 0.003 * np.random.default_rng(seed).standard_normal(round(seconds * rate))
    return clean, clean + 0.2 * mains(len(clean), rate)


def level_db(samples):
    return 10 * np.log10(np.nanmean(np.square(samples)) + 1e-30)


def rtfilter(*arguments, **keywords):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False, **keywords)


def rewrite(source, target, change, channels=None, **options):
    """Writes a recording again with `change` applied to each block."""
    with open_signal(source, **options) as recording:
        output = Output(recording, target, channels or list(range(recording.channels)), overwrite=True)
        with write_signal(output) as write:
            for block in recording.blocks(1000):
                write(change(block[:, output.channels]))
    return output


def add_sound(container, stream, samples, rate, start=0):
    frame = av.AudioFrame.from_ndarray(samples.astype(np.float32).reshape(1, -1), "flt", stream.layout.name)
    frame.sample_rate, frame.pts = rate, start
    container.mux(stream.encode(frame))


def encode(path, codec, samples, rate, format=None, **settings):
    with av.open(str(path), "w", format) as container:
        layout = {1: "mono", 2: "stereo", 6: "5.1"}[samples.shape[1]]
        stream = container.add_stream(codec, rate, layout=layout, **settings)
        add_sound(container, stream, samples, rate)
        container.mux(stream.encode(None))
    return path
