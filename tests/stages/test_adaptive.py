import numpy as np
import padasip
import pytest

import rtfilter
from rtfilter import LMS, NLMS, RLS, AffineProjection, Chain, LineEnhancer, SignDataLMS, SignErrorLMS, SignSignLMS
from rtfilter.lab.metrics import snr_db

RATE = 8000
PATH = np.array([0.1, 0.7, -0.4, 0.25, 0.0, -0.1, 0.05])


def system(frames, seed=0, noise=0.01):
    random = np.random.default_rng(seed)
    reference = random.standard_normal(frames).astype(np.float32)
    signal = np.convolve(reference, PATH)[:frames] + noise * random.standard_normal(frames)
    return signal.astype(np.float32), reference


def rows(reference, taps):
    """Each sample's vector u, newest first, with several references end to end."""
    padded = np.pad(reference.reshape(len(reference), -1).astype(float), ((taps - 1, 0), (0, 0)))
    return np.lib.stride_tricks.sliding_window_view(padded, taps, axis=0)[..., ::-1].reshape(len(reference), -1)


def textbook(signal, vectors, change, leakage=0.0):
    weights, errors = np.zeros(vectors.shape[1]), []
    for wanted, u in zip(signal, vectors, strict=True):
        errors.append(wanted - weights @ u)
        weights = (1 - leakage) * weights + change(errors[-1], u)
    return np.array(errors), weights


RULES = {
    LMS: lambda e, u: e * u,
    NLMS: lambda e, u: e * u / (1e-6 + u @ u),
    SignErrorLMS: lambda e, u: np.sign(e) * u,
    SignDataLMS: lambda e, u: e * np.sign(u),
    SignSignLMS: lambda e, u: np.sign(e) * np.sign(u),
}


@pytest.mark.parametrize("kind", RULES)
@pytest.mark.parametrize(("taps", "references", "leakage"), [(1, 1, 0), (32, 1, 0), (53, 1, 0.001), (20, 2, 0)])
def test_textbook_equation_from_zero_weights(kind, taps, references, leakage):
    signal, reference = system(700)
    if references == 2:
        reference = np.column_stack([reference, system(700, seed=1)[1]])
    mu = 0.3 if kind is NLMS else 0.002
    errors, weights = textbook(signal, rows(reference, taps), lambda e, u: mu * RULES[kind](e, u), leakage)
    chain = Chain([kind(taps=taps, mu=mu, leakage=leakage)], RATE)
    np.testing.assert_allclose(chain.process(signal, reference), errors, atol=1e-4, rtol=1e-4)
    np.testing.assert_allclose(chain.weights().ravel(), weights, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("stage", "peer"),
    [
        (LMS(taps=8, mu=0.02), lambda: padasip.filters.FilterLMS(8, mu=0.02, w="zeros")),
        (NLMS(taps=8, mu=0.5, eps=0.001), lambda: padasip.filters.FilterNLMS(8, mu=0.5, eps=0.001, w="zeros")),
        (SignSignLMS(taps=8, mu=0.002), lambda: padasip.filters.FilterSSLMS(8, mu=0.002, w="zeros")),
        (RLS(taps=8, forgetting=0.95, delta=0.1), lambda: padasip.filters.FilterRLS(8, mu=0.95, eps=0.1, w="zeros")),
        (AffineProjection(taps=8, order=3), lambda: padasip.filters.FilterAP(8, order=3, mu=0.1, ifc=1e-3, w="zeros")),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_agrees_with_padasip(stage, peer):
    signal, reference = system(2000)
    errors = peer().run(signal.astype(float), rows(reference, 8))[1]
    np.testing.assert_allclose(Chain([stage], RATE).process(signal, reference), errors, atol=1e-4)


@pytest.mark.parametrize("kind", [LMS, NLMS, RLS, AffineProjection])
def test_recovers_a_path_then_freezes_and_resets(kind):
    signal, reference = system(4000)
    chain = Chain([kind(taps=len(PATH))], RATE)
    chain.process(signal, reference)
    learned = chain.weights()
    np.testing.assert_allclose(learned, PATH, atol=0.01)
    curve = chain.learning_curve()
    assert curve.seconds[-1] == 0.5
    assert (
        curve.output_db[0] - 10 > curve.output_db[-10:].mean() == pytest.approx(-39, abs=1.5)
    )  # the noise, plus misadjustment

    chain.set(0, freeze=True)
    chain.process(-signal, reference)
    np.testing.assert_allclose(chain.weights(), learned, atol=1e-6)

    chain.reset()
    np.testing.assert_array_equal(chain.process(signal, reference)[-100:], signal[-100:])
    assert not chain.weights().any()


def test_nlms_stays_exact_after_a_loud_passage():
    signal, reference = system(1500)
    signal[500:] *= 1e-4
    reference[500:] *= 1e-4
    errors, _ = textbook(signal, rows(reference, 24), lambda e, u: 0.5 * e * u / (1e-12 + u @ u))
    output = Chain([NLMS(taps=24, mu=0.5, eps=1e-12)], RATE).process(signal, reference)
    np.testing.assert_allclose(output[600:], errors[600:], atol=1e-8)


def test_rls_survives_a_long_silence_and_a_tone():
    signal, reference = system(3000)
    chain = Chain([RLS(taps=8, forgetting=0.9)], RATE)
    tone = np.sin(np.arange(20000))
    for lull in np.zeros(20000), tone:
        chain.process(lull, lull)
        assert chain.process(signal, reference)[-1000:].std() < 0.02
    assert chain.resets == 0


def test_bare_lms_diverges_and_is_reset():
    signal, reference = system(2000)
    chain = Chain([LMS(taps=32, mu=0.5)], RATE)
    output = chain.process(signal, reference)
    assert chain.resets > 0
    assert 100 < np.abs(output).max() <= 1000 * np.abs(signal).max()


def test_line_enhancer_parts_a_tone_from_noise():
    noise, tone = np.random.default_rng(0).standard_normal(16000), 2**0.5 * np.sin(0.3 * np.arange(16000))
    for keep, wanted in ("rest", noise), ("tones", tone):
        output = rtfilter.clean(tone + noise, RATE, LineEnhancer(keep=keep))
        assert snr_db(wanted[8000:], output[8000:]) > 12


def talker(frames, seed=2):
    syllables = np.maximum(np.sin(2 * np.pi * 2 * np.arange(frames) / RATE), 0)
    return 2 * syllables * np.random.default_rng(seed).standard_normal(frames)


@pytest.mark.parametrize("preset", ["lms", "nlms"])
@pytest.mark.parametrize(("level", "reference_level"), [(0.1, 0.1), (1e-4, 1e-4), (0.3, 1e-3), (3000, 0.1)])
def test_presets_improve_speech_at_any_level(preset, level, reference_level):
    noise, reference = system(10 * RATE)
    voice = talker(len(noise))
    output = rtfilter.clean(level * (voice + noise), RATE, preset, reference_level * reference)
    assert snr_db(voice[-3 * RATE :], output[-3 * RATE :] / level) > 15


@pytest.mark.parametrize("preset", ["lms", "nlms"])
def test_presets_improve_speech_whose_noise_is_already_faint(preset):
    noise, reference = system(10 * RATE)
    voice = talker(len(noise)) * (np.arange(len(noise)) // RATE % 2)  # with pauses for breath
    noisy = voice + 0.05 * noise
    output = rtfilter.clean(noisy, RATE, preset, reference)
    assert snr_db(voice[-3 * RATE :], output[-3 * RATE :]) > snr_db(voice, noisy) + 6


@pytest.mark.parametrize("preset", ["lms", "nlms"])
@pytest.mark.parametrize("drop_db", [60, 100])
@pytest.mark.parametrize("quiet_s", [(0, 3), (2, 5), (2, 55)])
def test_divergence_pitfall_reference_drops_and_returns(preset, drop_db, quiet_s):
    noise, reference = system((quiet_s[1] + 3) * RATE)
    signal = 0.1 * (noise + talker(len(noise)))
    reference[quiet_s[0] * RATE : quiet_s[1] * RATE] *= 10 ** (-drop_db / 20)
    output = rtfilter.clean(signal, RATE, preset, reference)
    assert (output.reshape(-1, RATE).var(1) < 2 * signal.reshape(-1, RATE).var(1)).all()
    assert np.abs(output).max() < 2 * np.abs(signal).max()


@pytest.mark.parametrize("preset", ["lms", "nlms"])
def test_self_reference_pitfall_keeps_the_voice(preset):
    voice = talker(2 * RATE)
    chain = Chain(preset, RATE)
    assert snr_db(voice, chain.process(voice, 0.8 * voice + 0.003 * system(len(voice))[1])) > 40
    assert "copy" in chain.readings()["notice"]


def test_two_offsets_are_not_taken_for_a_copy():
    noise, reference = system(RATE)
    chain = Chain("nlms", RATE)
    chain.process(noise + 2000, reference + 500)
    assert "notice" not in chain.readings()


def test_textbook_pitfall_one_channel_gets_a_way_forward():
    with pytest.raises(rtfilter.RtfilterError, match=r"needs a reference.*ale"):
        rtfilter.clean(np.zeros(100), RATE, "nlms")
