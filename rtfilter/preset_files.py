"""Presets: chains stored as TOML, with their weights in an .npz file beside it. Loading one never runs code."""

import contextlib
import dataclasses
import os
import re
import tomllib
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from importlib import resources
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import platformdirs
import tomli_w

from rtfilter.atomic import whole_file
from rtfilter.engine.stage import Stage, WeightedStage
from rtfilter.errors import RtfilterError
from rtfilter.stages import stage_class

FORMAT_VERSION = 1
MAX_TEXT_BYTES, MAX_WEIGHTS_BYTES = 1 << 20, 256 << 20
MIN_SPEECH_RATE = 8000
SHIPPED = Path(str(resources.files("rtfilter.presets")))


@dataclasses.dataclass(frozen=True)
class Preset:
    stages: tuple[Stage, ...]
    description: str = ""

    @property
    def needs_reference(self) -> bool:
        return any(stage.needs_reference for stage in self.stages)

    def with_settings(self, settings: Iterable[str]) -> "Preset":
        """Applies texts such as "nlms.mu=0.1". A stage is given by its name, or by its place counted from 1."""
        changes: list[dict[str, str]] = [{} for _ in self.stages]
        for setting in settings:
            if not (parts := re.fullmatch(r"\s*([\w-]+)\.([\w-]+)\s*=(.*)", setting)):
                raise RtfilterError(f"the setting {setting!r} must look like STAGE.PARAMETER=VALUE")
            index = find_stage(self.stages, int(parts[1]) - 1 if parts[1].isdecimal() else parts[1].lower())
            changes[index][parts[2].lower().replace("-", "_")] = parts[3]
        stages = tuple(stage.replace(**change) for stage, change in zip(self.stages, changes, strict=True))
        return Preset(stages, self.description)


PresetLike: TypeAlias = str | os.PathLike[str] | Preset | Stage | Sequence[Stage]


def find_stage(stages: Sequence[Stage], which: int | str) -> int:
    """The index of a stage, given that index or the stage's name."""
    found = [index for index, stage in enumerate(stages) if which in (index, stage.name)]
    if len(found) > 1:
        raise RtfilterError(f"the chain has several {which} stages; give the place of one instead of its name")
    if not found:
        missing = f"named {which!r}" if isinstance(which, str) else "at that place"
        raise RtfilterError(f"the chain has no stage {missing}; it has {', '.join(s.name for s in stages) or 'none'}")
    return found[0]


def default_preset(rate: float, has_reference: bool = False) -> str:
    return "reference" if has_reference else "voice" if rate >= MIN_SPEECH_RATE else "hum"


def user_folder() -> Path:
    return platformdirs.user_config_path("rtfilter", appauthor=False) / "presets"


def preset_names() -> dict[str, Path]:
    """The shipped presets, then the user's, with their files. A user's preset cannot hide a shipped one."""
    names: dict[str, Path] = {}
    for folder in SHIPPED, user_folder():
        for path in sorted(folder.glob("[!.]*.toml"), key=lambda path: path.stem):
            names.setdefault(path.stem, path)
    return names


def user_preset_path(name: str) -> Path:
    """Where the user's preset of this name is kept, so that it loads by name."""
    if not re.fullmatch(r"\w([\w ()+-]{0,62}[\w)+])?", name):
        raise RtfilterError(f"{name!r} cannot name a preset; use up to 64 letters, digits, spaces and - _ + ( )")
    if (SHIPPED / f"{name.lower()}.toml").exists():
        raise RtfilterError(f"{name!r} is a shipped preset; choose another name")
    return user_folder() / f"{name}.toml"


def load_preset(preset: PresetLike) -> Preset:
    """Takes a preset's name or path, a stage, or a list of stages."""
    if isinstance(preset, Preset):
        return preset
    if isinstance(preset, str | os.PathLike):
        path = _locate(preset)
        try:
            return _read(path)
        except (ValueError, OSError, RecursionError) as error:
            raise RtfilterError(f"cannot load the preset {path}: {error}") from error
    stages = tuple(preset) if isinstance(preset, Iterable) else (preset,)
    for stage in stages:
        if not isinstance(stage, Stage):
            raise RtfilterError(f"{stage!r:.60} is not a stage; give a preset's name or a list such as [NLMS(taps=64)]")
    return Preset(stages)


def _locate(preset: str | os.PathLike[str]) -> Path:
    names = preset_names()
    if isinstance(preset, str) and (
        named := names.get(preset) or {n.lower(): p for n, p in names.items()}.get(preset.lower())
    ):
        return named
    for path in Path(preset), Path(f"{os.fspath(preset)}.toml"):
        if path.is_file():
            return path
    raise RtfilterError(f"there is no preset or file {os.fspath(preset)!r}; the presets are {', '.join(names)}")


def _read(path: Path) -> Preset:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise RtfilterError(f"it is larger than {MAX_TEXT_BYTES >> 20} MiB, and a preset is a short TOML text")
    document = _lower_keys(tomllib.loads(path.read_text("utf-8-sig")))
    version, tables = document.pop("format", None), document.pop("stage", [])
    description = document.pop("description", "")
    if type(version) is not int or version < 1:
        raise RtfilterError(f"it lacks the line 'format = {FORMAT_VERSION}'")
    if version > FORMAT_VERSION:
        raise RtfilterError(f"its format {version} is newer than this rtfilter's {FORMAT_VERSION}; upgrade rtfilter")
    if document:
        raise RtfilterError(f"it has the unknown key {next(iter(document))!r}; use format, description and [[stage]]")
    if not isinstance(tables, list) or not all(
        isinstance(table, dict) and "type" in _lower_keys(table) for table in tables
    ):
        raise RtfilterError('each stage must be a [[stage]] table with a line such as type = "hum"')
    return Preset(tuple(_read_stage(_lower_keys(table), path) for table in tables), str(description))


def _lower_keys(table: dict[str, Any]) -> dict[str, Any]:
    lowered = {key.lower(): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise RtfilterError("it gives a key twice, in different letter case")
    return lowered


def _read_stage(table: dict[str, Any], path: Path) -> Stage:
    kind = stage_class(str(table.pop("type")).lower())
    kind.require_known(table)
    if "weights" in table:
        file = str(table["weights"])
        if Path(file).name != file:
            raise RtfilterError(f"its weights {file!r} must be a file in the preset's own folder")
        table["weights"] = read_weights(path.with_name(file))
    return kind(**table)


def read_weights(path: Path) -> dict[str, np.ndarray]:
    """The arrays of an .npz file, refused before they are unpacked if they are too large."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_WEIGHTS_BYTES:
                raise ValueError(f"they unpack to more than {MAX_WEIGHTS_BYTES >> 20} MiB")
            return {Path(name).stem: np.lib.format.read_array(archive.open(name)) for name in archive.namelist()}
    except (ValueError, OSError, EOFError, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise RtfilterError(f"the weights {path.name} are missing or damaged ({error})") from error


def preset_path(path: str | os.PathLike[str]) -> Path:
    """The file that `save_preset` writes: a name with no suffix gets .toml."""
    return Path(path) if Path(path).suffix else Path(path).with_suffix(".toml")


def _weights_path(path: Path, index: int) -> Path:
    return path.with_name(f"{path.name.removesuffix('.toml')}.{index + 1}.npz")


def save_preset(preset: PresetLike, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
    """Writes every parameter, so that later defaults cannot change the result. Weights go to NAME.<place>.npz."""
    preset, path = load_preset(preset), preset_path(path)
    sections = [tomli_w.dumps({"format": FORMAT_VERSION, "description": preset.description})]
    with contextlib.ExitStack() as files:
        text_file = files.enter_context(whole_file(path, overwrite))
        for index, stage in enumerate(preset.stages):
            table = {"type": stage.name, **stage.values()}
            if isinstance(stage, WeightedStage) and stage.weights:
                weights = _weights_path(path, index)
                np.savez(files.enter_context(whole_file(weights, overwrite)), allow_pickle=False, **stage.weights)
                table["weights"] = weights.name
            sections.append("[[stage]]\n" + tomli_w.dumps(table))
        text_file.write_text("\n".join(sections), "utf-8")
    return path


def delete_user_preset(name: str) -> None:
    path = user_preset_path(name)
    path.unlink()
    for weights in path.parent.glob(f"{name}.*.npz"):
        weights.unlink()


def rename_user_preset(name: str, new_name: str) -> None:
    if new_name != name:
        save_preset(user_preset_path(name), user_preset_path(new_name))
        delete_user_preset(name)
