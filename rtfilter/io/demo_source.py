"""A made-up microphone, so that there is something to clean on any machine."""

import functools
import threading
import time

import numpy as np

from rtfilter.engine.callbacks import Endpoint
from rtfilter.io.devices import DEMO
from rtfilter.io.streams import Stream
from rtfilter.lab import signals

LOOP_S, MAINS_HZ = 12, 50  # whole cycles, so that the hum has no seam
VOICE, HUM, NOISE = 0.06, 0.12, 0.008  # RMS
VOICE_FADE_S = 0.05
ECHOES = {0.0002: 0.8, 0.0004: 0.35, 0.0006: -0.15}  # seconds: gain, on the noise's way from reference to microphone
BLOCK_S = 0.01
MAX_BACKLOG_S = 2.0  # after a longer sleep of the machine, the demo goes on instead of catching up


@functools.lru_cache(maxsize=1)
def demo_loop(rate: float) -> np.ndarray:
    """(frames, 2) float32: a voice with hum and noise, and a reference that hears the hum and noise alone."""
    t = signals.times(LOOP_S, rate)
    voice = signals.speech(LOOP_S, rate, level=VOICE) * np.minimum(np.minimum(t, LOOP_S - t) / VOICE_FADE_S, 1)
    hum = signals.hum(LOOP_S, rate, MAINS_HZ, wander_hz=0, level=HUM)
    reference = hum + signals.noise(LOOP_S, rate, slope=0.5, level=NOISE)
    heard = sum(gain * np.roll(reference, round(delay_s * rate)) for delay_s, gain in ECHOES.items())
    return np.column_stack([voice + heard, reference]).astype(np.float32)


class DemoStream(Stream):
    """Feeds the same compiled callback as a device would, from a Python thread."""

    def __init__(self, endpoint: Endpoint, rate: float, block: int | None = None) -> None:
        super().__init__("input", DEMO, endpoint, rate, block)
        self._closing = threading.Event()

    @property
    def active(self) -> bool:
        return self._stream is not None

    def open(self) -> None:
        self.endpoint.callback()  # compiled before the clock starts
        self._closing.clear()
        self._stream = threading.Thread(target=self._run, args=[demo_loop(self.rate)], name="demo", daemon=True)
        self._stream.start()

    def _run(self, loop: np.ndarray) -> None:
        block, sent, due = self.block or max(round(BLOCK_S * self.rate), 1), 0, time.perf_counter()
        while not self._closing.wait(due + block / self.rate - time.perf_counter()):
            due = max(due, time.perf_counter() - MAX_BACKLOG_S)
            frames = block * max(int((time.perf_counter() - due) * self.rate / block), 1)
            self.endpoint.call(loop.take(np.arange(sent, sent + frames), axis=0, mode="wrap"))
            sent, due = (sent + frames) % len(loop), due + frames / self.rate

    def close(self) -> None:
        if self._stream:
            self._closing.set()
            self._stream.join()
            self._stream = None
