import gc
import threading
import time
import weakref

import numpy as np
import pytest

from rtfilter import Chain, RtfilterError
from tests.engine.toys import Toy

RATE = 8000
TONE = np.sin(2 * np.pi * 25 * np.arange(RATE) / RATE).astype(np.float32)  # a whole number of periods


def test_latencies_add_up_and_the_reference_keeps_in_step():
    chain = Chain([Toy(delay=30), Toy(listens=True), Toy(delay=5)], RATE)
    assert chain.latency == 35
    np.testing.assert_array_equal(chain.process(TONE, TONE), np.pad(2 * TONE, (35, 0))[:RATE])


@pytest.mark.parametrize(
    ("change", "gain"),
    [
        (lambda chain: chain.set("toy", gain=-1), -1),
        (lambda chain: chain.change([Toy(delay=170, gain=0.5)]), 0.5),
        (lambda chain: chain.change([]), 1),
        (lambda chain: chain.reset(), 3),
        (lambda chain: chain.pad_latency(200), 3),
        (lambda chain: setattr(chain, "bypass", True), 1),
        (lambda chain: setattr(chain, "strength", 0.5), 2),
    ],
)
def test_live_changes_arrive_without_a_click(change, gain):
    chain = Chain([Toy(delay=50, gain=3)], RATE)
    before = chain.process(TONE[:4130])
    change(chain)
    output = np.concatenate([before, chain.process(TONE[4130:])])
    assert np.abs(np.diff(output)).max() < 4 * np.abs(np.diff(TONE)).max()
    np.testing.assert_allclose(output[-1000:], gain * np.roll(TONE, chain.latency)[-1000:], atol=1e-6)


def test_padded_chains_fade_in_line():
    chain = Chain([], RATE)
    chain.pad_latency(100)
    first = chain.process(TONE[:3000])
    chain.change([Toy(delay=70)])
    output = np.concatenate([first, chain.process(TONE[3000:])])
    np.testing.assert_allclose(output[100:], TONE[:-100], atol=1e-6)


def test_a_shared_stage_misses_no_sample_when_delay_comes_and_goes_before_it():
    counting = np.arange(1, 9001, dtype=np.float32)
    shared = Toy(delay=3)
    chain = Chain([Toy(delay=200), shared], RATE)
    chain.process(counting[:3000])
    jumps = chain.readings(1)["jumps"]
    chain.change([shared])
    chain.process(counting[3000:6000])
    assert chain.readings(0)["jumps"] == jumps
    chain.change([Toy(delay=133), shared])
    assert chain.process(counting[6000:])[-1] == 9000 - 136
    assert chain.readings(1)["jumps"] == jumps


@pytest.mark.parametrize("block", [1, 37, RATE])
def test_a_failed_stage_is_reset_while_the_dry_signal_passes(block):
    signal = TONE.copy()
    signal[1010] = 5
    chain = Chain([Toy(delay=20, gain=2, poison=4)], RATE)
    output = np.concatenate([chain.process(signal[i : i + block]) for i in range(0, RATE, block)])
    expected = np.pad(signal, (20, 0))[:RATE]
    expected[:1010] *= 2
    expected[1040 + 20 :] *= 2  # the end of that tick, and the delay to refill
    np.testing.assert_array_equal(output, expected)
    assert chain.resets == chain.readings()["resets"] == 1


@pytest.mark.parametrize("level", [1e-6, 1, 1e6])
def test_runaway_is_relative_to_the_input(level):
    for gain, runs_away in (100, False), (1e5, True):
        chain = Chain([Toy(gain=gain)], RATE)
        output = chain.process(level * TONE)
        assert (chain.resets > 0) == runs_away
        assert np.abs(output).max() <= 1000 * level


def test_samples_that_are_not_finite_repeat_the_one_before():
    output = Chain([], RATE).process([1, np.nan, 2, np.inf, -1e300, 3])
    np.testing.assert_array_equal(output, [1, 1, 2, 2, 2, 3])


def test_strided_read_only_and_empty_blocks():
    stereo = np.column_stack([TONE, -TONE])
    stereo.setflags(write=False)
    chain = Chain([Toy(gain=2)], RATE)
    for block in stereo[:0], stereo[::2], stereo[::2], np.asfortranarray(stereo), np.asfortranarray(stereo), stereo:
        np.testing.assert_array_equal(chain.process(block), 2 * block)


def test_a_refused_change_leaves_the_chain_running():
    chain = Chain([Toy(gain=2)], RATE)
    chain.process(TONE)
    for stages, cause in ([Toy(listens=True)], "needs a reference"), ([Toy(delay=99_999)], "delays by"):
        with pytest.raises(RtfilterError, match=cause):
            chain.change(stages)
    assert chain.stages == (Toy(gain=2),)
    np.testing.assert_array_equal(chain.process(TONE), 2 * TONE)


def test_blocks_that_do_not_fit_are_refused():
    chain = Chain([], RATE, references=1)
    for _ in range(2):
        chain.process(TONE)
    chain.change([Toy(listens=True)])
    chain.process(TONE, TONE)
    for block, reference, cause in [
        (TONE, None, "needs a reference"),
        (TONE, TONE[:5], "has 5 frames"),
        (np.zeros((RATE, 2)), TONE, "2 channels"),
        (TONE * 1j, TONE, "complex"),
    ]:
        with pytest.raises(RtfilterError, match=cause):
            chain.process(block, reference)


def test_programs_are_released_once_the_audio_has_moved_on():
    chain = Chain([Toy()], RATE)
    chain.process(TONE)
    chain.set(0, gain=2)
    program = weakref.ref(chain.runner.wanted())
    for gain in 3, 4, 5:
        chain.process(TONE)
        chain.set(0, gain=gain)
    gc.collect()
    assert program() is None


def test_changes_from_another_thread():
    chain, stop, outputs = Chain([Toy()], RATE, channels=1), threading.Event(), []
    ones = np.ones(500, np.float32)
    chain.process(ones)

    def play():
        while not stop.is_set():
            output = chain.process(ones)
            outputs.extend([output.min(), output.max()])

    thread = threading.Thread(target=play)
    thread.start()
    for count in range(200):
        chain.change([Toy(gain=1 + count % 2, delay=count % 7)])
    heard = len(outputs)
    while thread.is_alive() and len(outputs) < heard + 6:  # time for the fade under way, and for the last one
        time.sleep(0.001)
    stop.set()
    thread.join()
    assert (min(outputs), max(outputs)) == pytest.approx((1, 2))
