"""What the window remembers between runs."""

import dataclasses
import json
from pathlib import Path

import platformdirs

from rtfilter.atomic import whole_file

STEREO = 0


def settings_folder() -> Path:
    return platformdirs.user_config_path("rtfilter", appauthor=False)


@dataclasses.dataclass
class Settings:
    scheme: str = "system"
    projector: bool = False
    geometry: str = ""
    running: bool = True
    input: str = ""  # empty for the system's default
    channel: int = 1  # or STEREO
    reference: str = ""  # a channel's number, a device, or "speakers"
    output: str = ""
    clean_microphone: bool = False
    preset: str = "voice"
    edited: bool = False  # the chain differs from the preset, and is kept beside these settings
    strength: int = 100
    takes_folder: str = dataclasses.field(default_factory=lambda: str(platformdirs.user_music_path() / "rtfilter"))

    @classmethod
    def load(cls) -> "Settings":
        """Whatever is missing or damaged gets its default."""
        defaults = vars(cls())
        try:
            saved = dict(json.loads((settings_folder() / "window.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            saved = {}
        return cls(**{name: saved[name] for name in defaults if type(saved.get(name)) is type(defaults[name])})

    def save(self) -> None:
        with whole_file(settings_folder() / "window.json", overwrite=True) as partial:
            partial.write_text(json.dumps(vars(self), indent=2), "utf-8")
