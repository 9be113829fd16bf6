import ctypes
import time

import numpy as np
import pytest

import rtfilter
from rtfilter.engine.callbacks import CEILING, Capture, Playback
from rtfilter.engine.foreign import Clock
from rtfilter.engine.jit import compiled
from rtfilter.engine.readers import Leader
from rtfilter.engine.ring import PIECE, Ring
from rtfilter.io.live import LiveSession
from tests.sound_servers import RATE, wait_for


def hold_the_gil(seconds):
    ctypes.PyDLL(None).usleep(round(seconds * 1e6))  # a PyDLL does not release it


def test_the_compiled_clock_is_pythons():
    now = compiled(Clock().now)
    now()
    assert time.perf_counter() - 1e-6 <= now() <= time.perf_counter() + 1e-6


def test_a_ring_gives_back_what_it_holds_and_says_what_is_gone():
    ring, samples = Ring(2, 1000, 5), np.arange(40000, dtype=np.float32).reshape(2, -1) + 1
    compiled(ring.push)(samples[:, :300].copy())
    rows, gone = ring.read(-100, 300)
    assert gone == 100 and not rows[:, :100].any() and np.array_equal(rows[:, 100:], samples[:, :300])
    compiled(ring.push)(samples[:, 300:].copy())
    rows, gone = ring.read(0, 20000)
    assert gone == 15000 and not rows[:, :gone].any() and np.array_equal(rows[:, gone:], samples[:, gone:])


def test_the_callback_gives_what_the_chain_gives_for_any_block_length_and_choice_of_channels():
    device = np.random.default_rng(0).normal(0, 0.1, (9000, 4)).astype(np.float32)
    chain, twin = (rtfilter.Chain([rtfilter.NLMS(taps=16)], RATE, 2, 1) for _ in range(2))
    for each in chain, twin:
        each.pad_latency(100)
    ring = Ring(4, RATE, 1)
    capture = Capture(chain.runner, ring, 4, picks=[3, 0], reference_picks=[1])
    for block in np.split(device, [0, 1, 129, 129 + 3 * PIECE + 5]):
        capture.call(block)
    rows, _ = ring.read(0, len(device))
    assert np.array_equal(rows[:2, 100:].T, device[:-100, [3, 0]])
    assert pytest.approx(twin.process(device[:, [3, 0]], device[:, 1]), abs=1e-5) == rows[2:].T


def played(samples):
    ring = Ring(1, RATE, 2)
    compiled(ring.push)(np.array([samples], np.float32))
    playback, output = Playback(Leader(ring, RATE), 1), np.empty((len(samples), 1), np.float32)
    playback.mix[:] = playback.gains[:] = 1
    playback.call(output)
    return output[:, 0]


def test_howl_output_is_limited_and_ordinary_levels_are_not_touched():
    tone = np.sin(0.05 * np.arange(RATE))
    assert played(0.9 * tone)[500:-500] == pytest.approx(0.9 * tone[500:-500], abs=1e-3)
    loud = played(tone * np.geomspace(0.1, 1e6, RATE))
    assert 0.9 < np.abs(loud).max() <= CEILING + 1e-6
    assert np.abs(played(tone * 3e38)).max() <= CEILING + 1e-6


def test_the_callbacks_run_while_python_holds_the_gil(pulseaudio):
    with LiveSession("mic", "hum") as session:
        session.monitor("spk")
        endpoints = [stream.endpoint for stream in session._watcher.streams.values()]
        wait_for(lambda: all(endpoint.calls for endpoint in endpoints))

        def frames_served_meanwhile():
            # Plain reads of memory on both sides, so nothing else in Python can run between them.
            before = [endpoint.calls for endpoint in endpoints]
            hold_the_gil(0.5)
            return [(end.calls - calls) * end.block_frames[0] for end, calls in zip(endpoints, before, strict=True)]

        assert any(min(frames_served_meanwhile()) > 0.4 * RATE for _ in range(10))
        assert not session.health().lost


def test_crackle_shows_as_dropouts_and_as_the_worst_block():
    session = LiveSession("demo", "hum")
    capture, block = session.capture, np.zeros((128, 2), np.float32)
    for _ in range(100):
        capture.call(block)
    capture.busy_s[:100], capture.busy_s[50] = 0.1 * 128 / RATE, 2.1 * 128 / RATE
    capture.call(block, status=2)  # PortAudio's flag for an input overflow
    capture.busy_s[100] = 0.1 * 128 / RATE
    health = session.health()
    assert (health.load, health.worst_load, health.dropouts) == pytest.approx((0.12, 2.1, 1), rel=0.01)
