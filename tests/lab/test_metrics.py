import sys

import numpy as np
import pytest

from rtfilter import RtfilterError
from rtfilter.lab import metrics, signals

SINE, COSINE = (signals.tone(1, 1000, 10, phase=phase, level=1) for phase in (0, np.pi / 2))


def test_scores_of_an_error_that_is_a_tenth_as_large():
    output = SINE + 0.1 * COSINE
    assert metrics.snr_db(SINE, output) == pytest.approx(20)
    assert metrics.mse(SINE, output) == pytest.approx(0.01)
    assert metrics.correlation(SINE, output) == pytest.approx(1.01**-0.5)


def test_only_si_sdr_forgives_gain_and_offset():
    output = 3 * (SINE + 0.1 * COSINE) + 5
    assert metrics.si_sdr_db(SINE, output) == pytest.approx(20)
    assert metrics.snr_db(SINE, output) < 0


def test_silence_and_perfection_give_finite_scores():
    assert metrics.snr_db(SINE, SINE) == metrics.LIMIT_DB
    assert metrics.snr_db(0 * SINE, SINE) == metrics.si_sdr_db(SINE, 0 * SINE) == -metrics.LIMIT_DB
    assert metrics.correlation(SINE, 0 * SINE) == 0


def test_integers_do_not_wrap():
    assert metrics.mse(np.int16([30000]), np.int16([-30000])) == 60000**2


@pytest.mark.parametrize("output, cause", [(SINE[:, None], "shape"), (SINE[1:], "shape"), (SINE * np.nan, "NaN")])
def test_signals_that_cannot_be_compared_are_refused(output, cause):
    with pytest.raises(RtfilterError, match=cause):
        metrics.snr_db(SINE, output)


@pytest.mark.parametrize("score, package, perfect", [(metrics.pesq, "pesq", 4.64), (metrics.stoi, "pystoi", 1)])
def test_perceptual_scores_fall_with_noise_at_any_rate(score, package, perfect):
    pytest.importorskip(package)
    voice, noise = signals.speech(2, 22050), signals.noise(2, 22050)
    scores = [score(voice, signals.mix(voice, noise, snr), 22050) for snr in (200, 25, 0)]
    assert scores[0] == pytest.approx(perfect, abs=0.01)
    assert scores[0] > scores[1] > scores[2]
    with pytest.raises(RtfilterError, match="speech"):
        score(voice[:2000], voice[:2000], 22050)


@pytest.mark.parametrize("score, package", [(metrics.pesq, "pesq"), (metrics.stoi, "pystoi")])
def test_a_missing_scorer_names_the_extra(score, package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(RtfilterError, match="`score` extra"):
        score(SINE, SINE, 16000)
