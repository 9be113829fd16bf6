import contextlib

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from rtfilter import LMS, NLMS, Chain, Preset, RtfilterError, load_preset, preset_files, preset_names, save_preset
from rtfilter.cli.main import main
from rtfilter.stages import REGISTRY, stage_class
from tests.stages.examples import example

NLMS_TEXT = 'format = 1\n[[stage]]\ntype = "nlms"\n'


def values(declared):
    if declared.kind is bool:
        return st.booleans()
    if declared.kind is str:
        return st.sampled_from(declared.choices)
    return (st.integers if declared.kind is int else st.floats)(declared.low, declared.high)


@st.composite
def stages(draw):
    kind = stage_class(draw(st.sampled_from(["lms", "nlms", "ale", "rls", "apa", "sign-sign"])))
    return kind(**{name: draw(values(declared)) for name, declared in kind.parameters().items()})


@given(st.lists(stages(), max_size=3), st.text())
def test_saved_presets_load_unchanged(tmp_path_factory, chosen, description):
    preset = Preset(tuple(chosen), description.replace("\r", ""))
    assert load_preset(save_preset(preset, tmp_path_factory.mktemp("saved") / "mine")) == preset


@pytest.mark.parametrize("name", REGISTRY)
def test_every_stage_survives_saving_and_renaming(name):
    save_preset([example(name)], preset_files.user_preset_path("Mine"))
    preset_files.rename_user_preset("Mine", "My other")
    assert load_preset("my other").stages == (example(name),)
    preset_files.delete_user_preset("My other")
    assert not list(preset_files.user_folder().iterdir())


@given(st.integers(0, 2**32))
def test_damaged_weights_are_refused_or_harmless(tmp_path_factory, seed):
    random, stage = np.random.default_rng(seed), example("gmdh")
    weights = save_preset([stage], tmp_path_factory.mktemp("damaged") / "net.toml").with_name("net.1.npz")
    data = bytearray(weights.read_bytes())
    data[random.integers(len(data))] ^= 1 << random.integers(8)
    weights.write_bytes(data)
    with contextlib.suppress(RtfilterError):
        assert load_preset(weights.with_name("net.toml")).stages == (stage,)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "format = 1"),
        ("format = 2", "newer"),
        ("format = 1\n[[stage]", "line 2|end of document"),
        ("format = 1\nstages = []", "unknown key 'stages'"),
        ("format = 1\nstage = 3", r"\[\[stage\]\]"),
        ('format = 1\n[[stage]]\ntype = "os.system"', "no stage 'os.system'"),
        (NLMS_TEXT + "taps = 1000000000000", "nlms.taps is 1000000000000; it must be a whole number from 1 to"),
        (NLMS_TEXT + "taps = 2.5", "whole number"),
        (NLMS_TEXT + "mu = nan", "nlms.mu is nan"),
        (NLMS_TEXT + "mu = [1]", "nlms.mu is"),
        (NLMS_TEXT + "step = 1", "no parameter 'step'"),
        ('format = 1\n[[stage]]\ntype = "gmdh"\nweights = "gone.npz"', "gone.npz are missing"),
        ('format = 1\n[[stage]]\ntype = "gmdh"\nweights = "../other.npz"', "own folder"),
        ('format = 1\n[[stage]]\ntype = "gmdh"\nweights = "pickled.npz"', "damaged"),
    ],
)
def test_damaged_presets_are_refused_in_one_line(tmp_path, text, cause):
    np.savez(tmp_path / "pickled.npz", code=np.array([print], object))
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(RtfilterError, match=cause) as error:
        load_preset(tmp_path / "bad.toml")
    assert "bad.toml" in str(error.value)
    assert "\n" not in str(error.value)


def test_a_preset_as_notepad_saves_it(tmp_path):
    (tmp_path / "typed.toml").write_bytes('\ufeffformat = 1\r\n\r\n[[stage]]\r\nType = "NLMS"\r\nMu = 1\r\n'.encode())
    assert load_preset(tmp_path / "typed").stages == (NLMS(mu=1.0),)


def test_saving_does_not_overwrite_or_leave_the_folder(tmp_path):
    path = save_preset([LMS()], tmp_path / "mine.toml")
    with pytest.raises(RtfilterError, match="exists"):
        save_preset([NLMS()], path)
    assert load_preset(path).stages == (LMS(),)
    for name in "../up", "", "a/b", "NLMS":
        with pytest.raises(RtfilterError, match="preset"):
            preset_files.user_preset_path(name)


def test_settings_reach_a_stage_by_name_or_place():
    preset = Preset((LMS(), NLMS(), NLMS())).with_settings(["LMS.taps=8", "3.mu = 0.5", "3.freeze=On"])
    assert preset.stages == (LMS(taps=8), NLMS(), NLMS(mu=0.5, freeze=True))
    for setting, cause in ("nlms.mu=1", "several"), ("hum.x=1", "no stage"), ("mu=1", "STAGE"), ("lms.mu=x", "number"):
        with pytest.raises(RtfilterError, match=cause):
            preset.with_settings([setting])


def test_shipped_presets_are_listed_and_run():
    listing = CliRunner().invoke(main, ["presets"]).output
    wanted = "voice hum hum50 hum60 speech spectral reference call lms nlms gmdh-hum50 gmdh-hum60"
    assert set(wanted.split()) == set(preset_names()) == {line.split()[0] for line in listing.splitlines()}
    signal, reference = 0.1 * np.random.default_rng(0).standard_normal((2, 4000))
    for name in preset_names():
        chain = Chain(name, 16000)
        assert chain.process(signal, reference).any()
        assert chain.resets == 0
    assert "nlms.guarded = True" in CliRunner().invoke(main, ["presets", "nlms"]).output
