"""The registry of filters. A stage's module is imported when it is first asked for."""

import importlib
from typing import TYPE_CHECKING

from rtfilter.errors import RtfilterError

if TYPE_CHECKING:
    from rtfilter.engine.stage import Stage

# The name in presets and --set: (module in this package, class, which is also `rtfilter.<class>`).
REGISTRY = {
    "hum": ("hum", "Hum"),
    "speech": ("speech", "Speech"),
    "spectral": ("spectral", "Spectral"),
    "reference": ("reference", "Reference"),
    "lms": ("lms", "LMS"),
    "nlms": ("lms", "NLMS"),
    "sign-error": ("lms", "SignErrorLMS"),
    "sign-data": ("lms", "SignDataLMS"),
    "sign-sign": ("lms", "SignSignLMS"),
    "ale": ("lms", "LineEnhancer"),
    "rls": ("rls", "RLS"),
    "apa": ("affine_projection", "AffineProjection"),
    "gmdh": ("gmdh", "GMDH"),
    "wiener": ("wiener", "Wiener"),
    "mlp": ("perceptron", "MLP"),
    "narx": ("perceptron", "NARX"),
    "rbf": ("rbf", "RBF"),
    "fuzzy": ("fuzzy", "Fuzzy"),
    "autoencoder": ("autoencoder", "Autoencoder"),
    "pca": ("pca", "PCA"),
}


def stage_class(name: str) -> "type[Stage]":
    if name not in REGISTRY:
        raise RtfilterError(f"there is no stage {name!r:.60}; the stages are {', '.join(REGISTRY)}")
    module, class_name = REGISTRY[name]
    return getattr(importlib.import_module(f"{__name__}.{module}"), class_name)
