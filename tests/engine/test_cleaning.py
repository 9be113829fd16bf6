import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtfilter import Cleaner, RtfilterError, clean
from rtfilter.preset_files import default_preset
from tests.engine.toys import Toy

RATE = 1000
NOISE = np.random.default_rng(0).standard_normal((3000, 2))


@pytest.mark.parametrize("frames", [0, 1, 15, 16, 17, 49, 50, 51, 3000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_alignment_pitfall_length_lag_and_type_are_kept(frames, dtype):
    for x in NOISE[:frames].astype(dtype), NOISE[:frames, 0].astype(dtype):
        output = clean(x, RATE, [Toy(delay=50)])
        assert output.dtype == dtype
        np.testing.assert_array_equal(output, x)


def test_a_large_offset_and_fine_detail_survive():
    x = 8_000_000 + 0.01 * NOISE[:, 0]
    np.testing.assert_allclose(clean(x, RATE, [Toy(gain=0.5)]) - x, (x[:RATE].mean() - x) / 2, atol=1e-7)


def test_integers_keep_their_units_and_do_not_wrap():
    x = np.array([30000, -30000, 7], np.int16)
    np.testing.assert_array_equal(clean(x, RATE, [Toy(gain=2)]), [60000, -60000, 14])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_numerics_pitfall_missing_samples_stay_missing_and_do_not_spread(dtype):
    x = NOISE.astype(dtype)
    x[[0, 700], 0], x[1500, 1] = np.nan, np.inf
    np.testing.assert_allclose(clean(x, RATE, [Toy(delay=9, gain=0.5)]), x / 2, atol=1e-6)


@given(st.lists(st.integers(0, len(NOISE)), max_size=8))
def test_pieces_of_any_length_give_the_whole_result(cuts):
    x, stages = NOISE + 100, [Toy(delay=77, gain=0.5)]
    pieces = Cleaner(stages, RATE, 2).stream((piece, None) for piece in np.split(x, sorted(cuts)))
    original, cleaned = map(np.concatenate, zip(*pieces, strict=True))
    np.testing.assert_array_equal(original, x)
    np.testing.assert_array_equal(cleaned, clean(x, RATE, stages))


@pytest.mark.parametrize("shape", [(2, 48000), (1, 48000), (2, 40), (100, 2, 2), ()])
def test_shapes_pitfall_names_the_layout(shape):
    with pytest.raises(RtfilterError, match=r"\(frames, channels\)"):
        clean(np.zeros(shape), RATE, [])


@pytest.mark.parametrize("rate", [0, 249, 192_001, float("nan"), "48000", None])
def test_rates_out_of_range_are_refused(rate):
    with pytest.raises(RtfilterError, match="from 250 to 192000 Hz"):
        clean(NOISE, rate)


def test_the_default_preset_suits_the_input():
    assert [default_preset(8000), default_preset(7999), default_preset(8000, True)] == ["voice", "hum", "reference"]
