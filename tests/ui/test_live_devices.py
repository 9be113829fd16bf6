"""The Live view on real sound servers. The machine may stall, so these wait for outcomes and compare spectra."""

import numpy as np
import soundfile

from benchmarks.window_driver import run_until
from rtfilter.io.devices import DEMO
from rtfilter.lab import signals
from tests.sound_servers import RATE, pulseaudio, sound_server  # noqa: F401
from tests.ui.user import choose, click, entries, from_menu, tone_db

LONG_S = 120  # outlasts any test
TONE_HZ = 1234


def speak(server, into="mic"):
    """Hum, under a tone that stands for the voice."""
    second = signals.tone(1, RATE, 50, level=0.1) + signals.tone(1, RATE, TONE_HZ, level=0.05)
    return server.play(np.tile(second, LONG_S), into)


def eventually_hears(server, source, tone, hum):
    def hears():
        samples = server.record(source, 0.4)
        levels = tone_db(samples, TONE_HZ), tone_db(samples, 50)
        return all(level > -30 if wanted else level < -45 for level, wanted in zip(levels, (tone, hum), strict=True))

    run_until(hears)


def test_howl_nothing_plays_until_the_user_listens_to_output_input_or_removed(pulseaudio, open_window):  # noqa: F811
    speak(pulseaudio)
    view = open_window(preset="hum").views["Live"]
    assert view.panel.input.currentText() == "Test microphone"
    run_until(lambda: view.panel.levels.before.level_db > -20)
    assert not pulseaudio.record("spk.monitor", 0.3).any()
    choose(view.panel.output, "Test speakers")
    for what, tone, hum in ("output", True, False), ("input", True, True), ("removed", False, True):
        click(view.panel.listen.buttons[what])
        eventually_hears(pulseaudio, "spk.monitor", tone, hum)

    choose(view.panel.input, DEMO.label)
    click(view.panel.listen.buttons["output"])
    choose(view.panel.input, "Test microphone")
    assert view.live.session.output is None and view.panel.listen.value is None

    click(view.panel.listen.buttons["output"])
    view.window().close()
    again = open_window().views["Live"]
    assert again.panel.output.currentText() == "Test speakers" and again.live.session.output is None


def test_virtual_mic_one_switch_gives_other_programs_the_clean_sound(sound_server, open_window):  # noqa: F811
    speak(sound_server)
    view, before = open_window(preset="hum").views["Live"], set(sound_server.names("sources"))
    click(view.panel.clean_microphone)
    (microphone,) = (name for name in set(sound_server.names("sources")) - before if not name.endswith(".monitor"))
    eventually_hears(sound_server, microphone, tone=True, hum=False)
    listing = sound_server.pactl("list", "short", "sources").splitlines()
    choose(view.panel.channel, "2")  # a new session, but a call must keep the very same device
    indices = {line.split()[0] for line in sound_server.pactl("list", "short", "sources").splitlines()}
    assert indices == {line.split()[0] for line in listing} and view.live.session.virtual_microphone
    click(view.panel.rescan)
    assert "Clean microphone" not in entries(view.panel.input)
    view.window().close()
    run_until(lambda: set(sound_server.names("sources")) == before)


def test_devices_loss_closes_the_take_and_the_return_needs_no_click(pulseaudio, open_window):  # noqa: F811
    view = open_window(preset="hum").views["Live"]
    pulseaudio.add_microphone("headset", "<i>Headset", rate=16000)
    click(view.panel.rescan)
    choose(view.panel.input, "<i>Headset")
    speak(pulseaudio, "headset")
    assert view.health["rate"].text() == "Rate 16 kHz"
    click(view.record)
    session = view.live.session
    run_until(lambda: session.take.seconds > 0.3)
    pulseaudio.unplug("headset")
    run_until(lambda: "<i>Headset" in view.notice.text and "ended early" in view.banner.text)
    assert soundfile.info(session.take.path).duration >= 0.3 and view.record.text() == "Record"

    pulseaudio.add_microphone("headset", "<i>Headset", rate=16000)
    frames = session.frames
    run_until(lambda: not view.notice.text and session.frames > frames)
    assert view.live.session is session and view.panel.input.currentText() == "<i>Headset"


def test_silence_is_pointed_out_and_one_microphone_gets_a_way_to_a_reference(pulseaudio, open_window):  # noqa: F811
    view = open_window(preset="hum").views["Live"]
    run_until(lambda: "muted" in view.notice.text)
    from_menu(view.presets.menu, "nlms")
    assert "under Reference" in view.banner.text and view.presets.buttons["hum"].isChecked()
    choose(view.panel.reference, "Channel 2")
    session = view.live.session
    assert session.reference == 2 and session.chain.stages[0].name == "nlms" and not view.banner.text

    noise = signals.noise(LONG_S / 4, RATE, level=0.1)
    pulseaudio.play(np.column_stack([0.5 * np.roll(noise, 7), noise]))
    run_until(lambda: np.std(session.recent(4800)[1]) < 0.2 * np.std(session.recent(4800)[0]))
    choose(view.panel.reference, "None")
    assert view.live.session.reference is None and view.presets.buttons["voice"].isChecked()


def test_the_call_preset_takes_what_the_speakers_play_as_its_reference(pulseaudio, open_window):  # noqa: F811
    view = open_window(preset="hum").views["Live"]
    click(view.presets.buttons["call"])
    session = view.live.session
    assert view.panel.reference.currentText() == "What my speakers play" and session.reference.monitor_of == "spk"
    assert session.chain.stages[0].name == "reference" and view.presets.buttons["call"].isChecked()


def test_file_playback_switches_in_place_and_loops(pulseaudio, open_window, tmp_path):  # noqa: F811
    window, path = open_window(running=False), tmp_path / "hum.wav"
    soundfile.write(path, signals.tone(10, RATE, 50, level=0.1) + signals.tone(10, RATE, TONE_HZ, level=0.05), RATE)
    window.show_tab("File", lambda view: view.open([path]))
    file = run_until(lambda: window.views.get("File"))
    click(file.presets.buttons["hum"])
    file.timeline.select(6, 8)
    click(file.transport.loop)
    click(file.transport.play)
    original, cleaned, removed = file.transport.which.buttons.values()
    for button, tone, hum in (cleaned, True, False), (original, True, True), (removed, False, True):
        click(button)
        eventually_hears(pulseaudio, "spk.monitor", tone, hum)
        assert 6 <= file.timeline.position <= 8
    run_until(lambda: file.panel.levels.before.level_db > -20)
    click(file.transport.loop)
    file.transport.seek(9.8)
    run_until(lambda: file.transport.play.text() == "Play")
    assert file.timeline.position == 10
