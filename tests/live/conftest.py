from tests.sound_servers import jack, no_sound_server, pipewire, pulseaudio, sound_server  # noqa: F401
