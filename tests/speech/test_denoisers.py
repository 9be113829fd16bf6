"""What `speech` and `spectral` both promise."""

import numpy as np
import pytest

import rtfilter
from rtfilter.lab import signals
from rtfilter.lab.metrics import snr_db
from tests.speech.scenes import RATE, change_db, noisy_speech, streamed


@pytest.fixture(params=["Speech", "Spectral"])
def kind(request):
    return getattr(rtfilter, request.param)


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 44100, 47999, 48000, 96000, 192000])
def test_rates_pitfall_noise_falls_at_every_rate(kind, rate):
    clean, noisy = noisy_speech(2, rate)
    assert snr_db(clean, rtfilter.clean(noisy, rate, kind())) > snr_db(clean, noisy) + 3


def test_alignment_pitfall_no_lag_and_lengths_around_a_hop(kind):
    clean, noisy = noisy_speech()
    for cleaned in rtfilter.clean(noisy, RATE, kind()), streamed(noisy, RATE, kind()):
        assert max(range(-3, 4), key=lambda lag: clean @ np.roll(cleaned, lag)) == 0
    hop = rtfilter.Chain(kind(), RATE).latency // 2
    for frames in 0, 1, hop - 1, hop, hop + 1, 2 * hop - 1, 2 * hop, 2 * hop + 1:
        assert rtfilter.clean(noisy[:frames], RATE, kind()).shape == (frames,)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_too_much_pitfall_a_limit_of_zero_returns_the_input_exactly(kind, dtype):
    noisy = noisy_speech()[1].astype(dtype)
    np.testing.assert_array_equal(rtfilter.clean(noisy, RATE, kind(limit_db=0)), noisy)


@pytest.mark.parametrize("limit_db", [3, 10])
def test_too_much_pitfall_noise_falls_by_the_limit_at_most(kind, limit_db):
    noise = signals.noise(3, RATE, level=0.02)
    assert -limit_db <= change_db(noise, rtfilter.clean(noise, RATE, kind(limit_db=limit_db))) < -0.7 * limit_db


def test_the_limit_changes_live_and_nothing_is_forgotten(kind):
    first, second = np.split(noisy_speech()[1], 2)
    changed, steady = rtfilter.Chain(kind(limit_db=0), RATE), rtfilter.Chain(kind(limit_db=20), RATE)
    changed.process(first), steady.process(first)
    changed.set(0, limit_db=20)
    np.testing.assert_allclose(changed.process(second)[RATE // 4 :], steady.process(second)[RATE // 4 :], atol=1e-6)


@pytest.mark.parametrize("pan", [(1, 0.3), (0, 1), (1, -1)])
def test_stereo_pitfall_the_image_stays_wherever_the_voice_is(kind, pan):
    clean, noisy = noisy_speech()
    cleaned = rtfilter.clean(np.outer(noisy, pan), RATE, kind())
    np.testing.assert_allclose(cleaned[:, 0] * pan[1], cleaned[:, 1] * pan[0], atol=1e-6)
    assert snr_db(np.outer(clean, pan), cleaned) > snr_db(clean, rtfilter.clean(noisy, RATE, kind())) - 0.5


def test_stereo_pitfall_the_image_does_not_wander_in_unrelated_noise(kind):
    clean = np.outer(noisy_speech()[0], [1, 0.5])
    noise = np.stack([signals.noise(4, RATE, seed=seed, level=0.02) for seed in (1, 2)], axis=1)
    cleaned = rtfilter.clean(clean + noise, RATE, kind())
    pieces = zip(np.split(clean, 20), np.split(cleaned, 20), strict=True)
    balances = [change_db(*after.T) for before, after in pieces if signals.rms(before) > 0.7 * signals.rms(clean)]
    np.testing.assert_allclose(balances, -6.02, atol=0.5)
    assert len(balances) > 5


@pytest.mark.parametrize("run", [rtfilter.clean, streamed])
@pytest.mark.parametrize("floor", [0, 1e-3])
def test_cut_words_pitfall_onsets_and_quiet_endings_stay(kind, run, floor):
    words = signals.speech(3, RATE, seed=2)
    loud = np.flatnonzero(np.abs(words) > 0.2 * np.abs(words).max())
    words, edge = words[loud[0] : loud[-1]].copy(), RATE // 20
    words[-6 * edge :] *= np.geomspace(1, 0.1, 6 * edge)
    x = np.pad(words, RATE)
    cleaned = run(x + signals.noise(len(x) / RATE, RATE, level=floor), RATE, kind())[RATE:-RATE]
    assert abs(change_db(words[:edge], cleaned[:edge])) < 3
    assert abs(change_db(words[-edge:], cleaned[-edge:])) < 3


@pytest.mark.parametrize("run", [rtfilter.clean, streamed])
@pytest.mark.parametrize("scale", [1e-8, 1e-4, 3e-3, 50, 32768, 2.0**31])
def test_units_and_level_do_not_matter(kind, run, scale):
    clean, noisy = noisy_speech()
    slack_db = 2 if run is streamed else 1  # a stream takes two seconds to tell a quiet take from a pause
    assert snr_db(clean, run(noisy * scale, RATE, kind()) / scale) > snr_db(clean, run(noisy, RATE, kind())) - slack_db


@pytest.mark.parametrize("event", ["silence", "clipping", "minutes", "wild sample"])
def test_it_is_as_good_after_rough_input_as_before(kind, event):
    clean, noisy = noisy_speech()
    between = {
        "silence": np.zeros(10 * RATE),
        "clipping": np.concatenate([np.clip(100 * noisy, -1, 1), noisy, noisy]),
        "minutes": np.tile(noisy, 30),
        "wild sample": np.where(np.arange(len(noisy)) == len(noisy) - RATE // 2, 1e9, noisy),
    }[event]
    cleaned = streamed(np.concatenate([noisy, between, noisy]), RATE, kind())
    assert snr_db(clean, cleaned[-len(clean) :]) > snr_db(clean, cleaned[: len(clean)]) - 1
