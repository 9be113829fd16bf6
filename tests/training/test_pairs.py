import tracemalloc

import numpy as np
import pytest
import soxr

from benchmarks.model_scenes import distorted, hummed, stepped
from rtfilter import RtfilterError
from rtfilter.lab import signals
from rtfilter.lab.metrics import snr_db
from rtfilter.training import mix_pair, put_right, train, train_pair


@pytest.mark.parametrize("take", [stepped(5, 1), hummed(3, 1, 16000), distorted(2, 1)], ids=["steps", "hum", "noise"])
@pytest.mark.parametrize("delay", [-700, -1, 0, 2, 333])
def test_alignment_pitfall_a_shifted_pair_is_lined_up(take, delay):
    noisy, clean = take.noisy[max(-delay, 0) :], take.clean[max(delay, 0) :]
    pair = put_right(noisy, clean, take.rate, noisy)
    np.testing.assert_array_equal(pair.clean[:, 0], take.clean[abs(delay) :])
    np.testing.assert_array_equal(pair.noisy[:, 0], take.noisy[abs(delay) :])
    np.testing.assert_array_equal(pair.reference, pair.noisy)
    assert len(pair.notes) == bool(delay)


def test_a_filter_or_a_periodic_signal_is_not_taken_for_a_shift():
    clean, tone = signals.noise(1, 8000), signals.tone(1, 8000, 100)
    assert not put_right(signals.through(clean, np.array([0.4, 0.6, 0.2])), clean, 8000).notes
    assert not put_right(tone + clean, tone, 8000).notes
    assert not put_right(np.roll(clean, 1), clean, 8000, align=False).notes


def test_another_rate_and_length_are_put_right():
    noisy, clean, rate, _ = hummed(2, 1, 16000)
    pair = put_right(noisy, soxr.resample(clean, rate, 44100)[:-4410], rate, clean_rate=44100)
    assert snr_db(clean[: len(pair.clean)], pair.clean[:, 0]) > 25
    assert len(pair.noisy) == 30400
    assert "resampled from 44100" in pair.notes[0]
    assert "differ in length" in pair.notes[1]


NOISY, CLEAN, _, _ = hummed(2, 1, 8000)


@pytest.mark.parametrize(
    ("noisy", "clean", "cause"),
    [
        (NOISY, hummed(2, 2, 8000).clean, "same take"),
        (stepped(20, 1).noisy, stepped(20, 2).clean, "same take"),
        (NOISY, NOISY, "are the same"),
        (NOISY, 0 * CLEAN, "clean signal is silent"),
        (NOISY[:50], CLEAN[:50], "at least 200"),
        (np.r_[NOISY, np.nan], CLEAN, "missing"),
        (np.tile(NOISY, (2, 1)), CLEAN, "transpose"),
        (NOISY, np.column_stack([CLEAN, CLEAN]), "2 channels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_pair_beyond_repair_is_refused_with_the_cause(noisy, clean, cause):
    with pytest.raises(RtfilterError, match=cause):
        put_right(noisy, clean, 8000)


def test_mixing_keeps_the_clean_signal_and_sets_the_snr():
    pair = mix_pair(CLEAN + 5, signals.hum(0.5, 44100) + 1, 7.0, 8000, 44100)
    np.testing.assert_array_equal(pair.clean[:, 0], CLEAN + 5)
    assert snr_db(CLEAN, pair.noisy[:, 0] - 5) == pytest.approx(7, abs=0.05)
    assert "repeated" in train_pair("wiener", pair, taps=4).notes[1]
    with pytest.raises(RtfilterError, match="SNR is nan"):
        mix_pair(CLEAN, NOISY, np.nan, 8000)


def test_stereo_pitfall_every_channel_is_learned_from():
    takes = stepped(5, 1, hz=73), stepped(5, 2, hz=310)
    noisy, clean = (np.column_stack([take[part] for take in takes]) for part in (0, 1))
    assert train("wiener", noisy, clean, 2000).after.snr_db > 15


def test_memory_pitfall_a_long_pair_needs_no_more_than_a_short_one(monkeypatch):
    monkeypatch.setattr("rtfilter.training.dataset.MAX_FRAMES", 1 << 16)
    monkeypatch.setattr("rtfilter.training.pairs.ALIGNMENT_FRAMES", 1 << 15)
    peaks = []
    for repeats in 10, 10, 200:
        noisy, clean = (np.tile(part.astype(np.float32), repeats) for part in stepped(10, 1)[:2])
        tracemalloc.start()
        training = train("wiener", noisy, clean, 2000, taps=50)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]
    assert training.after.snr_db > 15
    assert "excerpts" in training.notes[0]
