import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtfilter.errors import RtfilterError
from rtfilter.io.file_cleaning import clean_file
from rtfilter.io.signal_files import open_signal, read_signal
from tests.files.recordings import level_db, mains, rewrite

RATE = 500
NOISE = np.random.default_rng(0).integers(-9999, 9999, 200)


def table(folder, text, name="in.csv"):
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder / name


def spell(values, rate, *, separator, decimal, ending, mark, title, header, units, blanks, quoted, padding, footer):
    """One table, as some program or person might save it."""

    def line(*cells):
        return separator.join(f'"{cell}"' if quoted else padding + cell for cell in cells)

    lines = [*title, *([line("time", "lead", "counts", "note")] if header else [])]
    lines += [line("s", "mV", "-", "-")] if header and units else []
    for row, (lead, counts) in enumerate(values):
        numbers = (f"{row / rate:.5f}", "NaN" if np.isnan(lead) else f"{lead:.3f}", f"{counts:.0f}")
        lines.append(line(*(number.replace(".", decimal) for number in numbers), "beat" if row % 9 else "rest"))
        lines += ["", separator * 3] if row in blanks else []
    return mark + ending.join([*lines, *footer]) + ending


@settings(max_examples=120)
@given(
    seed=st.integers(0, 1000),
    rate=st.sampled_from([250, 360, 512, 1000, 2048]),
    marks=st.sampled_from(
        [(",", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ","), (" ", "."), (" ", ","), ("|", ".")]
    ),
    style=st.fixed_dictionaries(
        {
            "ending": st.sampled_from(["\n", "\r\n", "\r"]),
            "mark": st.sampled_from(["", "\ufeff"]),
            "title": st.sampled_from(
                [[], ["Ward 3, bed 12; 2024-03-04", ""], ['# by a 5" logger, v2'], ["Gain", "1000"]]
            ),
            "header": st.booleans(),
            "units": st.booleans(),
            "blanks": st.sets(st.integers(0, 60), max_size=3),
            "quoted": st.booleans(),
            "padding": st.sampled_from(["", " "]),
            "footer": st.sampled_from([[], ["", "End of export"]]),
        }
    ),
)
def test_any_spelling_of_a_table_reads_alike_and_comes_back_in_its_own(tmp_path_factory, seed, rate, marks, style):
    folder, random = tmp_path_factory.mktemp("table"), np.random.default_rng(seed)
    values = np.column_stack([random.normal(0, 2, 60).round(3), random.integers(8_000_000, 8_388_000, 60)])
    values[random.integers(0, 60, 3), 0] = np.nan
    style |= {"separator": marks[0], "decimal": marks[1]}
    source = table(folder, spell(values, rate, **style))
    samples, found = read_signal(source)
    np.testing.assert_array_equal(samples, values)
    assert found == rate
    rewrite(source, folder / "out.csv", lambda block: block + np.array([0.0013, 2.2]))
    assert (folder / "out.csv").read_bytes().decode() == spell(
        (values + np.array([0.001, 2])).round(3) + 0.0, rate, **style
    )


def test_hum_is_the_default_and_offset_counts_and_other_columns_come_back(tmp_path):
    rate, random = 8000, np.random.default_rng(1)  # a rate at which audio would get the speech model
    clean = 8_000_000 + random.normal(0, 3, 3 * rate).round()
    noisy = clean + 900 * mains(len(clean), rate, 60)
    rows = [f'{n},{n / 8:.3f},{x:.0f},{n // 5000},{n % 256},"a, ""b"""' for n, x in enumerate(noisy)]
    source = table(tmp_path, "\n".join(["n,Time (ms),ECG,phase,frame,remark", *rows]))
    summary = clean_file(source, tmp_path / "out.csv")
    assert (summary.stages, summary.rate) == (("hum",), rate)
    assert summary.hum_hz == pytest.approx(60, abs=0.1)
    header, *lines = (line.split(",") for line in (tmp_path / "out.csv").read_text().splitlines())
    assert header == ["n", "Time (ms)", "ECG", "phase", "frame", "remark"]
    assert level_db([int(cells.pop(2)) for cells in lines] - clean) < level_db(noisy - clean) - 35
    assert lines == [cells[:2] + cells[3:] for cells in (row.split(",") for row in rows)]


@pytest.mark.parametrize("dropped", [False, True])
def test_missing_samples_stay_missing_and_do_not_spread(tmp_path, dropped):
    clean = np.random.default_rng(2).normal(0, 0.02, 12 * RATE)
    noisy, missing = clean + mains(len(clean), RATE), np.zeros(len(clean), bool)
    missing[[1000, 2000, *range(4000, 4123)]] = True
    rows = (
        f"{n / RATE},{'' if missing[n] else f'{x:.4f}'}\n" for n, x in enumerate(noisy) if not (dropped and missing[n])
    )
    clean_file(table(tmp_path, "t,x\n" + "".join(rows)), tmp_path / "out.csv")
    result = read_signal(tmp_path / "out.csv")[0][:, 0]
    np.testing.assert_array_equal(np.isnan(result), missing)
    for after_gap in slice(1001, 1100), slice(4123 + RATE // 10, 4400):  # the canceller needs a moment after a long one
        assert level_db((result - clean)[after_gap]) < -40


@pytest.mark.parametrize(
    ("header", "stamp"),
    [
        ("time_ms", lambda n: 2 * n),
        ("Timestamp", lambda n: f"{1.7e9 + n / RATE:.3f}"),
        ("timeMicros", lambda n: 2000 * n),
        ("x", lambda n: n / RATE),
        (
            "when",
            lambda n: (datetime.datetime(2024, 3, 4, 23, 59, 59, 900000) + datetime.timedelta(0, n / RATE)).isoformat(),
        ),
        ("when", lambda n: f"4 Mar 2024 12:00:{n / RATE:06.3f}"),
        ("'Elapsed time'", lambda n: f"'0:{n / RATE:06.3f}'"),
    ],
)
def test_the_rate_comes_from_any_kind_of_time_column(tmp_path, header, stamp):
    source = table(tmp_path, f"{header},ecg\n" + "".join(f"{stamp(n)},{x}\n" for n, x in enumerate(NOISE)))
    samples, rate = read_signal(source)
    assert (rate, samples[:, 0].tolist(), samples.shape[1]) == (RATE, NOISE.tolist(), 1)


def test_jittering_time_stamps_give_the_mean_rate_and_no_gaps(tmp_path):
    times = np.arange(5000) // 10 * 10 / RATE  # packets of ten samples
    source = table(tmp_path, "time,ecg\n" + "".join(f"{t:.3f},{NOISE[n % 200]}\n" for n, t in enumerate(times)))
    with open_signal(source) as signal:
        assert (signal.frames, signal.rate) == (5000, pytest.approx(RATE, abs=1))
        assert "unevenly" in signal.notices[0]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (" 2.07200000e+03\n-1.50000000e-01\n", " 2.07233333e+03\n 1.83333333e-01\n".replace("\n ", "\n")),
        ("0.14464\n-21.777\n", "0.47797\n-21.444\n"),
        ("1.2e-05\n104.25\n", "0.33335\n104.58\n"),
        ("Wert\n0,05\n1,25\n", "Wert\n0,38\n1,58\n"),
        ("Wert;µV\n1;5\n".encode("latin-1"), "Wert;µV\n1;5\n".encode("latin-1")),
        ('x,note\n0.5,"two\nlines"\n0.1,\n', 'x,note\n0.8,"two\nlines"\n0.4,\n'),
        ('x\n0.5\n""\n0.1\n', 'x\n0.8\n""\n0.4\n'),
        ("0,1\n0.5,0.25\n", "0,1\n0.8,0.58\n"),
    ],
)
def test_numbers_are_written_as_their_column_has_them(tmp_path, before, after):
    rewrite(table(tmp_path, before), tmp_path / "out.csv", lambda block: block + 1 / 3, rate=RATE)
    assert (tmp_path / "out.csv").read_bytes() == (after.encode() if isinstance(after, str) else after)


def test_a_lead_that_is_plugged_in_late_is_still_a_signal(tmp_path):
    rows = (f"{NOISE[n % 200]},{NOISE[n % 199] if n > 5000 else ''}\n" for n in range(6000))
    assert read_signal(table(tmp_path, "a,b\n" + "".join(rows)), RATE)[0].shape == (6000, 2)


def test_columns_can_be_chosen_and_a_reference_column_is_left_out(tmp_path):
    source = table(tmp_path, "Title\n" + "t;a;b;c\n" + "".join(f"{n / RATE};{x};{-x};7\n" for n, x in enumerate(NOISE)))
    assert read_signal(source, columns=["B", "4"])[0][0].tolist() == [-NOISE[0], 7]
    rewrite(source, tmp_path / "out.csv", lambda block: block, channels=[1])
    assert (tmp_path / "out.csv").read_text().startswith(f"Title\nt;b;c\n0.0;{-NOISE[0]};7\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ecg\n1\n5\n2\n", "--rate"),
        ("time,ecg\n0,1\n4,5\n8,2\n", "unit of its column 'time'"),
        ("12,5\n17,25\n", "--decimal"),
        ("t;x\n0;987\n1;1.024\n", "thousands"),
        ('t,x\n0,"1,173.60"\n0.001,2\n', "line 2 .* '1,173.60'"),
        ("t,x\n0,#REF!\n0.001,2\n0.002,1\n", "line 2 .* '#REF!'"),
        ("t,x\n#DIV/0!,1\n0.001,2\n0.002,1\n", "line 2 .* '#DIV/0!'"),
        ("t,x\n0,1\nlost,2\n0.002,1\n", "line 3 .* 'lost'"),
        ("t,x,y\n0,1 mV,1\n0.001,2 mV,5\n", "line 2 .* '1 mV'"),
        ('t,x,note\n0,1,"open\n0.001,2,\n', "quote"),
        ("t,x\n", "no rows"),
        ("t,x\n0,1\n".encode("utf-16"), "UTF-8"),
        ("1.5," * 2000, "give each sample a row"),
        ("1.5," * 50000, "each sample a row"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_table_that_is_faulty_or_ambiguous_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(RtfilterError, match=cause):
        read_signal(table(tmp_path, text))


def test_the_decimal_mark_settles_an_ambiguous_table(tmp_path):
    for decimal, expected in (",", [[12.5], [17.25]]), (".", [[12, 5], [17, 25]]):
        with open_signal(table(tmp_path, "12,5\n17,25\n"), RATE, decimal=decimal) as signal:
            assert signal.read().tolist() == expected


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "<i2", "<u2", "<i4", "<i8"])
@pytest.mark.parametrize("shape", [(600,), (200, 3)])
def test_npy_keeps_its_type_and_shape(tmp_path, dtype, shape):
    array = np.asfortranarray(np.random.default_rng(3).integers(0, 30000, shape).astype(dtype))
    np.save(tmp_path / "in.npy", array)
    rewrite(tmp_path / "in.npy", tmp_path / "out.npy", lambda block: block + 2, rate=RATE)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), (array + 2).astype(dtype), strict=True)


def test_npy_with_a_time_column_and_counts_that_would_wrap(tmp_path):
    np.save(tmp_path / "timed.npy", np.column_stack([np.arange(200) / RATE, NOISE]))
    assert read_signal(tmp_path / "timed.npy")[1] == RATE
    np.save(tmp_path / "in.npy", np.array([5, 250], np.uint8))
    assert rewrite(tmp_path / "in.npy", tmp_path / "out.npy", lambda block: block + 10, rate=RATE).clipped == 1
    assert np.load(tmp_path / "out.npy").tolist() == [15, 255]


@pytest.mark.parametrize(
    ("array", "cause"),
    [(np.zeros((2, 500)), "transpose"), (np.zeros(5, complex), "real numbers"), (np.array([{}]), "not an NPY file of")],
)
def test_npy_of_the_wrong_kind_is_refused(tmp_path, array, cause):
    np.save(tmp_path / "in.npy", array)
    with pytest.raises(RtfilterError, match=cause):
        read_signal(tmp_path / "in.npy", RATE)


@pytest.mark.parametrize(("suffix", "most"), [("edf", (1 << 15) - 1), ("bdf", (1 << 23) - 1)])
def test_edf_keeps_its_header_annotations_and_slow_signals(tmp_path, suffix, most):
    highlevel = pytest.importorskip("pyedflib.highlevel")
    random, source, target = np.random.default_rng(4), tmp_path / f"in.{suffix}", tmp_path / f"out.{suffix}"
    clean = random.normal(100, 3, 6 * RATE)
    signals = [clean + 150 * mains(len(clean), RATE), random.normal(0, 9, 6 * 25), random.normal(0, 9, 6 * RATE)]
    headers = [
        highlevel.make_signal_header(name, "uV", rate, -500, 700, -most, most)
        for name, rate in (("ECG", RATE), ("Breath", 25), ("EMG", RATE))
    ]
    highlevel.write_edf(str(source), signals, headers, {"annotations": [[1.5, -1, "Cough"]], "patientname": "X"})
    before = highlevel.read_edf(str(source))
    assert "Breath" in clean_file(source, target).notices[0]
    after = highlevel.read_edf(str(target))
    assert after[1:] == before[1:]
    assert level_db(after[0][0] - clean) < level_db(signals[0] - clean) - 30
    np.testing.assert_array_equal(after[0][1], before[0][1])
    rewrite(source, target, lambda block: block, channels=[1])
    kept = highlevel.read_edf(str(target))
    assert (kept[1], kept[2]["annotations"]) == (before[1][1:], before[2]["annotations"])
    np.testing.assert_array_equal(kept[0][1], before[0][2])


@pytest.mark.parametrize("format", ["212", "16"])
def test_wfdb_keeps_its_format_units_and_missing_samples(tmp_path, format):
    wfdb = pytest.importorskip("wfdb")
    samples = np.random.default_rng(5).integers(-300, 300, (23001, 3)) / 200
    samples[7, 1] = np.nan
    fields = {"units": ["mV"] * 3, "sig_name": ["I", "II", "V5"], "fmt": [format] * 3, "comments": ["69 M"]}
    wfdb.wrsamp("in", 360, p_signal=samples, adc_gain=[200] * 3, baseline=[1024] * 3, write_dir=tmp_path, **fields)
    rewrite(tmp_path / "in.hea", tmp_path / "out.hea", lambda block: block + 0.5)
    written = wfdb.read_record(tmp_path / "out", layout="uniform").signals.values
    np.testing.assert_allclose(written, samples + 0.5, atol=1e-9)
    record = wfdb.rdheader(tmp_path / "out")
    assert (record.fs, {name: getattr(record, name) for name in fields}) == (360, fields)
    assert record.checksum[0] % 65536 == round(np.sum(written[:, 0] * 200 + 1024)) % 65536
    (tmp_path / "in.dat").write_bytes(bytes(100))
    with pytest.raises(RtfilterError, match="truncated"):
        read_signal(tmp_path / "in.hea")
