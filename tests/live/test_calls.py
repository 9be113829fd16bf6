import os
import signal

import numpy as np
import pytest

from rtfilter.errors import RtfilterError
from rtfilter.io import devices, portaudio
from rtfilter.io.live import LiveSession
from rtfilter.io.virtual_microphone import LABEL, SINK, SOURCE, VirtualMicrophone, find_loopback
from rtfilter.lab import signals
from tests.live.signals import LONG_S, hum_is_gone, hummy, level_db, live_command, tones
from tests.sound_servers import RATE, wait_for


def own_devices(server):
    return [name for name in server.names("sources") if name.startswith("rtfilter")]


def test_virtual_mic_gives_another_program_the_cleaned_sound_and_survives_a_kill(sound_server):
    sound_server.play(hummy())
    with live_command("--preset", "hum", "--virtual-mic", start_new_session=True) as process:
        assert LABEL in process.stderr.readline()
        assert f"Description: {LABEL}" in sound_server.pactl("list", "sources")
        wait_for(lambda: hum_is_gone(sound_server.record(SOURCE, 0.5)), "the hum to go")
        assert not sound_server.record("spk.monitor", 0.1).any()
        assert sound_server.defaults() == ("mic", "spk")
        with pytest.raises(RtfilterError, match="another rtfilter"):
            VirtualMicrophone().create([])
        os.killpg(process.pid, signal.SIGKILL)
    wait_for(lambda: not own_devices(sound_server), "the janitor")


def test_virtual_mic_can_be_set_up_and_removed_again_and_again_even_over_leftovers(sound_server):
    sound_server.pactl("load-module", "module-null-sink", f"sink_name={SINK}")
    with LiveSession("mic", []) as session:
        for on in True, True, False, False, True:
            session.set_virtual_microphone(on)
            assert session.virtual_microphone == (LABEL if on else None)
            wait_for(lambda on=on: sorted(own_devices(sound_server)) == [f"{SINK}.monitor", SOURCE] * on)
    wait_for(lambda: not own_devices(sound_server))


def test_virtual_mic_stays_the_same_device_when_the_next_session_takes_it_over(sound_server):
    def identity():
        return next(
            line for line in sound_server.pactl("list", "short", "sources").splitlines() if SOURCE in line
        ).split()[0]

    sound_server.play(tones(700))
    with LiveSession("spk.monitor", []) as first:
        first.set_virtual_microphone(True)
        before, microphone = identity(), first.hand_over_virtual_microphone()
    with LiveSession("mic", []) as second:
        second.set_virtual_microphone(microphone)
        wait_for(lambda: level_db(sound_server.record(SOURCE, 0.2), 700) > -4)
        assert identity() == before
    wait_for(lambda: not own_devices(sound_server))


def test_virtual_mic_as_the_default_never_becomes_our_own_input(sound_server):
    sound_server.play(tones(700))
    with LiveSession(None, []) as session:
        session.set_virtual_microphone(True)
        sound_server.pactl("set-default-source", SOURCE)
        wait_for(lambda: sound_server.defaults()[0] == SOURCE)
        sound_server.play(tones(3000))  # only the real microphone can hear it
        wait_for(lambda: level_db(sound_server.record(SOURCE, 0.2), 3000) > -4)
        assert not session.health().lost
        assert devices.default_device("input").name == "mic"
        assert LABEL not in [device.label for device in devices.input_devices()]
        with pytest.raises(RtfilterError, match="would loop"):
            LiveSession(LABEL, [])


def test_the_call_preset_takes_out_the_echo_of_what_the_speakers_play(sound_server):
    # A room whose microphone hears the speakers at once: the hardest case for lining up two streams.
    sound_server.pactl("load-module", "module-remap-source", "source_name=room", "master=spk.monitor")
    wait_for(lambda: "room" in sound_server.names("sources"))
    with LiveSession("room", "call") as session:
        assert session.reference.name == "spk.monitor"
        sound_server.play(signals.noise(LONG_S / 3, RATE, slope=1), "spk")

        def echo_is_gone():
            """Judged at the canceller, since the speech stage after it would take noise out anyway."""
            _, input_db, output_db = (values[-30:] for values in session.chain.learning_curve("reference"))
            return len(input_db) and np.median(input_db) > -40 and np.median(input_db - output_db) > 20

        wait_for(echo_is_gone)


def entries(host, *names):
    return [
        {
            "name": name,
            "index": index,
            "host": {"name": host, "default_input_device": 0, "default_output_device": 0},
            "max_input_channels": 2,
            "max_output_channels": 2,
            "default_samplerate": 48000.0,
        }
        for index, name in enumerate(names)
    ]


@pytest.mark.parametrize(
    ("platform", "listing", "feed", "microphone", "speakers"),
    [
        (
            "win32",
            entries("MME", "Realtek", "CABLE Input (VB-Audio Virtual C")
            + entries(devices.WASAPI, "Realtek", "Stereo Mix (Realtek)", "CABLE Input (VB-Audio Virtual Cable)"),
            "CABLE Input (VB-Audio Virtual Cable)",
            "CABLE Output",
            "Stereo Mix (Realtek)",
        ),
        ("darwin", entries("Core Audio", "MacBook Pro", "BlackHole 2ch"), *["BlackHole 2ch"] * 3),
    ],
)
def test_windows_and_macos_use_an_installed_loopback_device(monkeypatch, platform, listing, feed, microphone, speakers):
    monkeypatch.setattr("sys.platform", platform)
    monkeypatch.setattr(portaudio, "listing", lambda: listing)
    virtual = VirtualMicrophone()
    device = virtual.create([devices.default_device("input")])
    assert (device.name, virtual.label, devices.speakers_source().name) == (feed, microphone, speakers)
    with pytest.raises(RtfilterError, match="would loop"):
        virtual.create([devices.Device("", "", "input", f"{microphone} (as an input)", 2, RATE)])


@pytest.mark.parametrize(("platform", "driver"), [("win32", "VB-CABLE"), ("darwin", "brew install blackhole")])
def test_without_a_loopback_device_the_error_says_how_to_get_one(platform, driver):
    with pytest.raises(RtfilterError, match=driver):
        find_loopback([], [], platform)
