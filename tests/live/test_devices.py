import json
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from rtfilter.cli.main import main
from rtfilter.errors import RtfilterError
from rtfilter.io import devices, diagnosis, portaudio
from rtfilter.io.live import LiveSession
from tests.live.signals import LONG_S, level_db, live_command, seconds_in, tones
from tests.sound_servers import PATIENCE_S, RATE, wait_for


def hears(session, hz):
    return level_db(session.recent(round(session.rate / 4))[0][:, 0], hz, round(session.rate)) > -4


def test_devices_are_listed_and_found_by_the_names_that_the_desktop_shows(sound_server):
    sound_server.add_microphone("bluez.1", "Kopfhörer Mikrofon", rate=16000)
    listed = json.loads(CliRunner().invoke(main, ["devices", "--json"]).output)
    assert [device["label"] for device in listed["inputs"][:2]] == ["Test microphone", "Kopfhörer Mikrofon"]
    assert listed["outputs"][0]["label"] == "Test speakers"
    assert "* Test microphone" in CliRunner().invoke(main, ["devices"]).output
    headset = devices.find_device("KOPFH", "input")
    assert (headset.name, headset.channels) == ("bluez.1", 1)
    assert devices.find_device("bluez.1_feed", "output").rate == 16000
    assert devices.find_device(headset.key, "input") == headset
    assert {devices.find_device(name, "input").name for name in (None, "pulse", "default", "test")} == {"mic"}
    with pytest.raises(RtfilterError, match="fits several inputs"):
        devices.find_device("o", "input")
    with pytest.raises(RtfilterError, match=r"no input 'webcam'.*Test microphone"):
        devices.find_device("webcam", "input")


def test_devices_a_lost_one_ends_the_take_whole_and_nothing_switches_until_it_returns(sound_server, tmp_path):
    sound_server.add_microphone("usb", "USB microphone")
    sound_server.play(tones(700), "usb")
    sound_server.play(tones(3000), "mic")
    with LiveSession("usb", []) as session:
        wait_for(lambda: hears(session, 700))
        session.start_recording(tmp_path / "take.wav")
        wait_for(lambda: session.take.seconds > 0.3)
        sound_server.unplug("usb")
        wait_for(lambda: session.take.finished)
        assert "USB microphone" in session.take.problem and "USB microphone" in session.health().notice
        with pytest.raises(RtfilterError, match="is gone"):
            session.start_recording(tmp_path / "second.wav")
        take = soundfile.read(session.take.path)[0]
        assert len(take) == round(session.take.seconds * RATE) == soundfile.info(session.take.raw_path).frames
        assert np.abs(np.diff(take)).max() < 0.02 or level_db(take[-RATE // 10 :], 3000) < -40
        frames = session.frames
        sound_server.add_microphone("usb", "USB microphone")
        wait_for(lambda: not session.health().lost and session.frames > frames + RATE // 4)
        wait_for(lambda: hears(session, 700) and level_db(session.recent(RATE // 4)[0], 3000) < -40)


def test_devices_a_lost_output_is_not_replaced_by_the_speakers(sound_server):
    sound_server.add_speakers("phones", "Headphones")
    sound_server.play(tones(700))
    with LiveSession("mic", []) as session:
        session.monitor("phones")
        wait_for(lambda: level_db(sound_server.record("phones.monitor", 0.2), 700) > -4)
        sound_server.unplug("phones")
        wait_for(lambda: "monitor" in session.health().lost)
        assert level_db(sound_server.record("spk.monitor", 0.3), 700) < -60
        sound_server.add_speakers("phones", "Headphones")
        wait_for(lambda: level_db(sound_server.record("phones.monitor", 0.2), 700) > -4)


def test_devices_come_back_after_the_sound_server_restarts(sound_server):
    with LiveSession("mic", []) as session:
        session.set_virtual_microphone(True)
        wait_for(lambda: session.frames)
        sound_server.stop()
        wait_for(lambda: len(session.health().lost) == 2)
        sound_server.start()
        sound_server.play(tones(700))
        wait_for(lambda: not session.health().lost)
        wait_for(lambda: level_db(sound_server.record("rtfilter_clean_microphone", 0.2), 700) > -4)


def test_devices_a_jack_server_that_stops_ends_the_take_whole_and_nothing_hangs(jack, tmp_path):
    take = tmp_path / "take.wav"
    with live_command("--input", "system", "--output", "system", "--preset", "hum", "--record", take) as process:
        wait_for(lambda: seconds_in(take))
        jack.stop()
        assert process.wait(PATIENCE_S) == 1
        assert f"system was disconnected; {take} holds {seconds_in(take):.1f} s" in process.stderr.read()


def test_devices_can_be_rescanned_after_an_unused_jack_server_has_stopped(jack):
    script = "from rtfilter.io import devices; print(devices.input_devices()[0].name); input(); devices.rescan()"
    process = jack.spawn(sys.executable, "-uc", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"system\n"
    jack.processes[0].terminate()
    jack.processes[0].wait()
    process.communicate(b"\n", PATIENCE_S)
    assert process.returncode == 0


def test_creeping_delay_a_stall_is_counted_and_costs_the_take_nothing(pulseaudio, tmp_path):
    take, ramp = tmp_path / "take.wav", np.arange(RATE * LONG_S, dtype=np.float32) / 2**23
    pulseaudio.add_microphone("usb", "USB microphone")
    pulseaudio.play(ramp, "usb")
    with live_command("-i", "usb", "-o", "spk", "-p", "hum", "--record", take) as process:
        wait_for(lambda: seconds_in(take) > 0.5)
        process.send_signal(signal.SIGSTOP)
        before = seconds_in(take)
        time.sleep(1)
        process.send_signal(signal.SIGCONT)
        wait_for(lambda: seconds_in(take) > before + 2)
        process.terminate()
        assert re.search(r"dropouts [1-9]", process.stderr.read())
    counts = soundfile.read(tmp_path / "take.raw.wav")[0] * 2**23
    assert np.diff(counts[counts > 0]).max() < RATE / 10  # far less than the stall, should the player itself skip


def test_devices_that_only_portaudio_lists_are_rescanned_in_place_and_found_again_after_a_loss(jack):
    with LiveSession("system", []) as session:
        session.monitor("system")
        for interrupt in session.rescan, session._inputs[-1].close:
            interrupt()
            wait_for(lambda frames=session.frames: session.frames > frames + RATE // 4 and not session.health().lost)
            assert len(jack.ports("PortAudio")) == 3  # one input and two outputs


def test_bluetooth_a_16_khz_mono_microphone_plays_on_a_48_khz_output(pulseaudio):
    pulseaudio.add_microphone("headset", "Headset", rate=16000)
    pulseaudio.play(tones(700, rate=16000), "headset", 16000)
    with LiveSession("headset", "hum") as session:
        assert session.rate == 16000
        session.monitor("spk")
        wait_for(lambda: abs(level_db(pulseaudio.record("spk.monitor", 0.3), 700)) < 0.5)


def test_channels_and_the_reference_channel_are_the_ones_named(pulseaudio):
    pulseaudio.play(np.column_stack([tones(700), tones([700, 3000])]))
    with LiveSession("mic", "nlms", reference=1) as session:
        assert session.channels == (2,)

        def only_the_reference_is_gone():
            cleaned = session.recent(RATE // 4)[1]
            return level_db(cleaned, 3000) > -3 and level_db(cleaned, 700) < -20

        wait_for(only_the_reference_is_gone)


def test_the_numbered_channels_of_an_audio_interface_are_not_mixed(pipewire):
    layout = "aux0,aux1,aux2,aux3"
    pipewire.add_speakers("desk", "Mixing desk", channels=4, options=f"channel_map={layout}")
    sound = np.column_stack([tones(hz, 30) for hz in (500, 1000, 1500, 2000)])
    pipewire.play(sound, "desk", options=[f"--channel-map={layout}"])
    with LiveSession("desk.monitor", [], channels=[3]) as session:
        wait_for(lambda: hears(session, 1500) and level_db(session.recent(RATE // 4)[0], 500) < -40)


def test_howl_nothing_plays_unasked_and_the_monitor_plays_what_is_chosen(pulseaudio):
    pulseaudio.play(np.column_stack([tones([700, 3000]), tones(700)]))

    def speakers_play(*wanted):
        sound = pulseaudio.record("spk.monitor", 0.2)
        return all(level_db(sound, hz) > -3 if hz in wanted else level_db(sound, hz) < -15 for hz in (700, 3000))

    with LiveSession("mic", "nlms", reference=2) as session:
        wait_for(lambda: hears(session, 700))
        assert not pulseaudio.record("spk.monitor", 0.2).any()
        session.monitor("default")
        for session.listen, wanted in ("output", [3000]), ("removed", [700]), ("input", [700, 3000]):
            wait_for(lambda wanted=wanted: speakers_play(*wanted), session.listen)
        session.monitor(None)
        wait_for(speakers_play)


def test_howl_an_output_that_feeds_the_input_is_refused(pulseaudio):
    with pytest.raises(RtfilterError, match="would loop"):
        LiveSession("spk.monitor", []).monitor("spk")


def test_silence_for_two_seconds_brings_a_hint_about_mute_and_permission():
    session, second = LiveSession("demo", []), np.zeros((RATE, 2), np.float32)
    second[:, 1] = 0.1  # the reference does not count
    session.capture.call(second)
    assert not session.health().notice
    session.capture.call(second)
    assert "muted" in session.health().notice and "permission" in session.health().notice
    session.capture.call(second + 1e-9)
    assert not session.health().silent


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "there is no sound input"),
        ("-i demo -o default", "there is no sound output"),
        ("-i demo --channel 3", "has no channel 3"),
        ("-i demo --channel 2 --reference-channel 2", "named twice"),
        ("-i demo --channel 2 -p nlms", "needs a reference"),
        ("-i demo --reference speakers", "no input carries what the speakers play"),
        ("-i demo --rate 1000000", "from 250 to 192000"),
        ("-i demo --record take.mp3", "takes are WAV"),
        ("-i demo --seconds nan", "above 0"),
        ("-i demo -p hum --virtual-mic", "neither PulseAudio nor PipeWire"),
    ],
)
def test_what_cannot_work_is_refused_in_one_line(no_sound_server, monkeypatch, arguments, message):
    monkeypatch.setattr(portaudio, "listing", list)
    result = CliRunner().invoke(main, ["live", *arguments.split()])
    assert result.exit_code and message in result.output.strip().splitlines()[-1]


class NoPortAudio:
    def find_spec(self, name, *arguments):
        if name == "sounddevice":
            raise OSError("PortAudio library not found")


def test_without_portaudio_the_demo_runs_and_the_doctor_gives_the_command(no_sound_server, monkeypatch):
    monkeypatch.delitem(sys.modules, "sounddevice", raising=False)
    monkeypatch.setattr(sys, "meta_path", [NoPortAudio(), *sys.meta_path])
    monkeypatch.setattr("platform.freedesktop_os_release", lambda: {"ID": "nobara", "ID_LIKE": "rhel fedora"})
    assert devices.input_devices() == [devices.DEMO] and not devices.output_devices()
    with LiveSession("demo", "hum") as session:
        wait_for(lambda: level_db(session.recent(RATE // 4)[0], 50) > level_db(session.recent(RATE // 4)[1], 50) + 20)
    assert "needs PortAudio" in CliRunner().invoke(main, ["live"]).output
    result = CliRunner().invoke(main, ["doctor"])
    assert result.exit_code == 1 and "sudo dnf install portaudio" in result.output


def test_the_doctor_finds_a_working_server_and_a_missing_plug_in(pulseaudio, monkeypatch):
    findings = {finding.what: finding for finding in diagnosis.diagnose()}
    assert findings["Microphone"][:3] == ("ok", "Microphone", "Test microphone") and "ALSA plug-in" not in findings
    monkeypatch.setattr(portaudio, "listing", list)
    assert any(finding.what == "ALSA plug-in" and finding.fix for finding in diagnosis.diagnose())
    with pytest.raises(RtfilterError, match="plug-in is missing"):
        LiveSession("mic", []).start()
