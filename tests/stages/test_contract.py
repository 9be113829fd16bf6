"""What every registered stage must do. `.ci/run` runs this again with Numba's bounds checking on."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rtfilter
from rtfilter import Chain, RtfilterError
from rtfilter.engine.stage import WeightedStage
from rtfilter.stages import REGISTRY
from tests.stages.examples import example

RATE = 8000


@pytest.fixture(params=REGISTRY, scope="module")
def stage(request):
    return example(request.param)


def scene(rate, frames, channels=1, references=1):
    """Hum, and noise of which the reference hears a part."""
    random = np.random.default_rng(frames)
    reference = 0.05 * random.standard_normal((frames, references))
    hum = 0.2 * np.sin(2 * np.pi * 50 * np.arange(frames) / rate)[:, None]
    signal = hum + 0.5 * np.roll(reference[:, :1], 2) + 0.01 * random.standard_normal((frames, channels))
    return signal.astype(np.float32), reference.astype(np.float32)


def in_blocks(chain, signal, reference, cuts):
    pieces = zip(np.split(signal, cuts), np.split(reference, cuts), strict=True)
    return np.concatenate([chain.process(*piece) for piece in pieces])


def test_is_declared_and_documented(stage):
    module, class_name = REGISTRY[stage.name]
    assert type(stage) is getattr(rtfilter, class_name)
    assert type(stage).__module__.endswith(module)
    assert len(type(stage).__doc__) > 80
    for declared in stage.parameters().values():
        assert declared.help
        assert declared.kind in (bool, str) or np.isfinite([declared.low, declared.high]).all()


@pytest.mark.parametrize(
    ("rate", "channels", "references"), [(250, 1, 1), (1000, 3, 1), (11025, 2, 2), (48000, 2, 1), (192000, 1, 1)]
)
def test_rates_pitfall_any_rate_and_channel_count(stage, rate, channels, references):
    if stage.name == "speech" and rate < 8000:
        with pytest.raises(RtfilterError, match="hum"):
            Chain([stage], rate)
        return
    references = 1 if isinstance(stage, WeightedStage) else references  # a model has the inputs it was trained on
    signal, reference = scene(rate, max(rate // 3, 1000), channels, references)
    chain = Chain([stage], rate)
    latency = chain.latency
    whole = chain.process(signal, reference)
    assert (whole.shape, chain.latency, chain.resets) == (signal.shape, latency, 0)
    assert np.isfinite(whole).all()
    cut = in_blocks(Chain([stage], rate), signal, reference, [1, 2, *range(67, len(signal), 67)])
    np.testing.assert_allclose(cut, whole, atol=1e-6)


@settings(max_examples=5)
@given(cuts=st.lists(st.integers(0, 2 * RATE), min_size=3, max_size=30))
def test_block_cuts_do_not_matter(stage, cuts):
    pair = scene(RATE, 2 * RATE)
    whole = Chain([stage], RATE).process(*pair)
    np.testing.assert_allclose(in_blocks(Chain([stage], RATE), *pair, sorted(cuts)), whole, atol=1e-6)


def test_equal_channels_stay_equal(stage):
    signal, reference = scene(RATE, RATE)
    output = Chain([stage], RATE).process(np.tile(signal, 2), reference)
    np.testing.assert_allclose(output[:, 0], output[:, 1], atol=1e-6)


@pytest.mark.parametrize("frames", [0, 1, 79, 80, 81, 161])
def test_alignment_pitfall_short_input_keeps_its_length(stage, frames):
    signal, reference = scene(RATE, frames)
    output = rtfilter.clean(signal, RATE, [stage], reference)
    assert output.shape == signal.shape
    assert np.isfinite(output).all()


ODD_INPUT = {
    "zeros": np.zeros_like,
    "dc": np.ones_like,
    "tiny": lambda x: x * 1e-38,
    "huge": lambda x: x * 1e30,
    "clipped": np.sign,
    "muted": lambda x: x * (np.arange(len(x)) // 3000 % 2)[:, None],
}


@pytest.mark.parametrize("kind", ODD_INPUT)
def test_numerics_pitfall_odd_input_gives_finite_output(stage, kind):
    signal, reference = map(ODD_INPUT[kind], scene(RATE, 3 * RATE // 2))
    chain = Chain([stage], RATE)
    for output in chain.process(signal, reference), rtfilter.clean(signal, RATE, [stage], reference):
        assert np.isfinite(output).all()
        assert signal.any() or not output.any()
    assert chain.readings()["resets"] == chain.resets
    assert kind not in ("zeros", "muted") or chain.resets == 0


def test_numerics_pitfall_one_bad_sample_does_not_poison_what_follows(stage):
    signal, reference = scene(RATE, 2 * RATE)
    expected = Chain([stage], RATE).process(signal, reference)[-RATE // 2 :]
    signal[100], signal[2000], reference[3000] = np.nan, np.inf, np.nan
    output = Chain([stage], RATE).process(signal, reference)
    assert np.isfinite(output).all()
    assert np.std(output[-RATE // 2 :] - expected) < 0.02


def test_live_parameters_take_effect_and_keep_the_state(stage):
    signal, reference = scene(RATE, RATE)
    for name, declared in stage.parameters().items():
        if declared.live:
            value = getattr(stage, name)
            others = [not value] if declared.kind is bool else declared.choices or [(value + declared.low) / 2]
            changed = stage.replace(**{name: declared.kind(others[-1])})
            chain = Chain([stage], RATE)
            chain.change([changed])
            expected = Chain([changed], RATE).process(signal, reference)
            np.testing.assert_array_equal(chain.process(signal, reference), expected)
    chain = Chain([stage], RATE)
    first = chain.process(signal[:5001], reference[:5001])
    chain.change([stage])
    output = np.concatenate([first, chain.process(signal[5001:], reference[5001:])])
    np.testing.assert_allclose(output, Chain([stage], RATE).process(signal, reference), atol=1e-6)


def test_extreme_parameters_run_or_are_refused(stage):
    signal, reference = scene(RATE, 400)
    for name, declared in stage.parameters().items():
        for value in (declared.low, declared.high) if declared.kind in (int, float) else ():
            try:
                chain = Chain([stage.replace(**{name: (value,) if declared.many else value})], RATE)
            except RtfilterError:
                continue
            assert np.isfinite(chain.process(signal, reference)).all()


def test_weights_of_the_wrong_shape_or_range_reach_no_kernel_unchecked(stage):
    signal, reference = scene(RATE, 400)
    for name, array in getattr(stage, "weights", {}).items():
        with pytest.raises(RtfilterError, match=name):
            stage.replace(weights={**stage.weights, name: array[None, None]})
        shorter = [np.delete(array, 0, axis) for axis in range(array.ndim) if array.shape[axis]]
        for damaged in *shorter, array * 0, array * 0 - 1, array * 0 + 10**9:
            try:
                chain = Chain([stage.replace(weights={**stage.weights, name: damaged})], RATE)
            except RtfilterError:
                continue
            assert np.isfinite(chain.process(signal, reference)).all()
