"""Fits the learned stages from noisy/clean pairs. Names are imported on first use, so `KINDS` loads no NumPy."""

import importlib
from typing import TYPE_CHECKING, Any

from rtfilter.training.options import KINDS as KINDS
from rtfilter.training.progress import Cancelled as Cancelled
from rtfilter.training.progress import Progress as Progress

if TYPE_CHECKING:
    from rtfilter.training.pairs import Pair as Pair
    from rtfilter.training.pairs import mix_pair as mix_pair
    from rtfilter.training.pairs import put_right as put_right
    from rtfilter.training.speech_options import SpeechOptions as SpeechOptions
    from rtfilter.training.speech_trainer import SpeechTraining as SpeechTraining
    from rtfilter.training.speech_trainer import train_speech as train_speech
    from rtfilter.training.trainer import Scores as Scores
    from rtfilter.training.trainer import Training as Training
    from rtfilter.training.trainer import train as train
    from rtfilter.training.trainer import train_pair as train_pair

_MODULES = {
    **dict.fromkeys(["Pair", "mix_pair", "put_right"], "pairs"),
    **dict.fromkeys(["Scores", "Training", "train", "train_pair"], "trainer"),
    **dict.fromkeys(["SpeechTraining", "train_speech"], "speech_trainer"),
    "SpeechOptions": "speech_options",
}
__all__ = ["KINDS", "Cancelled", "Progress", *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
