"""A real-time noise canceller: `clean` for whole signals, `Chain` for streams.

Names are imported on first use, so that the command line starts without loading Numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

from rtfilter.errors import RtfilterError as RtfilterError
from rtfilter.stages import REGISTRY as REGISTRY
from rtfilter.stages import stage_class as stage_class

if TYPE_CHECKING:
    from rtfilter.chain import Chain as Chain
    from rtfilter.cleaning import Cleaner as Cleaner
    from rtfilter.cleaning import clean as clean
    from rtfilter.engine.block import MAX_RATE as MAX_RATE
    from rtfilter.engine.parameters import Declared as Declared
    from rtfilter.engine.parameters import Parameter as Parameter
    from rtfilter.engine.stage import Readings as Readings
    from rtfilter.engine.stage import Stage as Stage
    from rtfilter.io.file_cleaning import clean_file as clean_file
    from rtfilter.io.signal_files import read_signal as read_signal
    from rtfilter.preset_files import Preset as Preset
    from rtfilter.preset_files import load_preset as load_preset
    from rtfilter.preset_files import preset_names as preset_names
    from rtfilter.preset_files import save_preset as save_preset

_MODULES = {
    "Chain": "chain",
    "Cleaner": "cleaning",
    "clean": "cleaning",
    "MAX_RATE": "engine.block",
    "Declared": "engine.parameters",
    "Parameter": "engine.parameters",
    "Readings": "engine.stage",
    "Stage": "engine.stage",
    "clean_file": "io.file_cleaning",
    "read_signal": "io.signal_files",
    "Preset": "preset_files",
    "load_preset": "preset_files",
    "preset_names": "preset_files",
    "save_preset": "preset_files",
    **{class_name: f"stages.{module}" for module, class_name in REGISTRY.values()},
}
__all__ = ["REGISTRY", "RtfilterError", "stage_class", *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
