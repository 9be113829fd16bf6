import pytest

from rtfilter.io.live import LiveSession
from tests.sound_servers import jack, no_sound_server, pipewire, pulseaudio, sound_server  # noqa: F401


@pytest.fixture(scope="package", autouse=True)
def compiled_first():
    """So that no test's sound runs out, and no child process is waited for, while kernels compile."""
    LiveSession("demo", "hum")
