import numpy as np
import pytest

import rtfilter
from rtfilter.lab import signals
from rtfilter.lab.metrics import snr_db
from rtfilter.stages.speech import shipped_weights
from tests.speech.scenes import RATE, change_db, noisy_speech, streamed


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 48000])
def test_matches_the_pytorch_model(rate):
    torch = pytest.importorskip("torch")
    from rtfilter.training.speech_model import Denoiser

    noisy = noisy_speech(2, rate)[1].astype(np.float32)
    with torch.no_grad():
        expected = Denoiser(shipped_weights())(torch.from_numpy(noisy)[None], rate // 100)[0].numpy()
    assert snr_db(expected, rtfilter.clean(noisy, rate, "speech")) > 80
    assert snr_db(expected, streamed(noisy, rate, "speech")) > 80


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 44100, 47999, 192000])
def test_latency_is_20_ms_at_most(rate):
    assert rtfilter.Chain("speech", rate).latency <= 0.02 * rate


def test_the_band_above_24_khz_follows_the_top_band():
    rate, probes_hz = 96000, (23500, 30000, 47000)
    probes = [signals.tone(2, rate, hz, level=1e-3) for hz in probes_hz]
    cleaned = rtfilter.clean(noisy_speech(2, rate)[0] + sum(probes), rate, rtfilter.Speech(limit_db=40))
    gains = [cleaned @ probe / (probe @ probe) for probe in probes]
    np.testing.assert_allclose(gains[1:], gains[0], rtol=0.02)
    assert 0.01 < gains[0] < 0.9


def test_clean_speech_passes():
    clean = noisy_speech()[0]
    assert snr_db(clean, rtfilter.clean(clean, RATE)) > 18  # recorded voices pass more closely than this made-up one


@pytest.mark.parametrize(("hiss_snr_db", "least_db", "most_db"), [(60, -1, 1), (10, -60, -10)])
def test_voice_leaves_faint_rumble_only_in_a_clean_take(hiss_snr_db, least_db, most_db):
    clean = rtfilter.clean(noisy_speech(seed=3)[0], RATE, "speech")  # less what the network finds unlike a voice
    noisy = signals.mix(clean, signals.noise(4, RATE), hiss_snr_db)
    rumble = signals.at_snr(clean, signals.tone(4, RATE, 23), 20)
    cleaned = rtfilter.clean(noisy + rumble, RATE)
    assert least_db < 20 * np.log10(abs(cleaned @ rumble) / (rumble @ rumble)) < most_db


def test_machine_noise_alone_goes():
    noise = signals.car_noise(4, RATE, level=0.03)
    assert change_db(noise[RATE:], rtfilter.clean(noise, RATE, "speech")[RATE:]) < -30


def test_voice_beats_either_of_its_stages_under_buzz():
    clean, noisy = noisy_speech(6, snr_db=10)
    noisy = noisy + signals.at_snr(clean, signals.hum(6, RATE, harmonics=40, slope=0.5), 0)
    hum, speech, voice = (snr_db(clean, rtfilter.clean(noisy, RATE, preset)) for preset in ("hum", "speech", None))
    assert voice > max(hum, speech) + 2


def test_a_rate_below_8_khz_is_refused_with_a_way_forward():
    with pytest.raises(rtfilter.RtfilterError, match=r"7999 Hz.*hum or spectral"):
        rtfilter.clean(np.zeros(100), 7999, "speech")


def test_a_saved_preset_needs_no_copy_of_the_shipped_weights(tmp_path):
    rtfilter.save_preset("voice", tmp_path / "mine")
    assert [path.name for path in tmp_path.iterdir()] == ["mine.toml"]


def test_other_weights_are_used():
    open_wide = {**shipped_weights(), "head.weight": np.zeros((8, 32)), "head.bias": np.tile([30, 0], 4)}
    noise = signals.noise(1, RATE, slope=1)
    assert snr_db(noise, rtfilter.clean(noise, RATE, rtfilter.Speech(weights=open_wide))) > 30


@pytest.mark.parametrize(
    ("bias", "message"), [(None, "lacks"), (np.zeros(7), "shape"), (np.full(8, 1e30), "must be within")]
)
def test_unfit_weights_are_refused(bias, message):
    weights = {name: values for name, values in {**shipped_weights(), "head.bias": bias}.items() if values is not None}
    with pytest.raises(rtfilter.RtfilterError, match=message):
        rtfilter.Speech(weights=weights)
