"""The contract that every filter meets: an immutable `Stage` that describes it, and the `State` that runs it."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from rtfilter.engine.block import Block, Format
from rtfilter.engine.parameters import Declared
from rtfilter.engine.struct import Struct
from rtfilter.errors import RtfilterError

Readings = dict[str, Any]
Rehearsal = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Settings(Struct):
    """Live parameters, and numbers derived from them, as a kernel reads them.

    A live change builds a new state, copies the old one's memory into it and cross-fades. Settings are not copied.
    """

    def __init__(self, **values: Any) -> None:
        vars(self).update(values)

    def memory(self) -> Iterator[np.ndarray]:
        return iter(())

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


class State(Struct):
    """A running filter. The engine resets it by restoring the memory that `__init__` left."""

    latency: int  # samples by which the output trails the input, if any; never depends on the channel counts

    def process(self, block: Block) -> None:
        """The kernel: filters the block in place, with the same result however the stream is cut into blocks."""
        raise NotImplementedError

    def prime(self, signal: np.ndarray, reference: np.ndarray, rehearse: Rehearsal) -> None:
        """Adapts, in Python, on the opening `Stage.look_ahead_s` of a file, and is left ready for its first sample.

        Arrays are float32 (frames, channels). `rehearse(signal, reference)` runs `process` and returns the output.
        """

    def readings(self) -> Readings:
        """What there is to show, read in Python while the kernel may be running. See `Chain.readings`."""
        return {}


class Stage(Declared):
    """The description of a filter. Its docstring gives the rule, the paper, the units and the stable range."""

    def build(self, format: Format) -> State:
        """Raises RtfilterError for a format that the filter cannot serve."""
        raise NotImplementedError

    @property
    def needs_reference(self) -> bool:
        return False

    @property
    def look_ahead_s(self) -> float:
        """How much of a file's opening `State.prime` wants."""
        return 0.0

    @property
    def takes_raw_values(self) -> bool:
        """Whether `clean` must leave the offset and integer scale in: for textbook equations and fitted models."""
        return False

    def identity(self) -> tuple[Any, ...]:
        """Stages with equal identities differ in live parameters at most, so one can take over the other's state."""
        return type(self), *(getattr(self, name) for name, declared in self.parameters().items() if not declared.live)


class WeightedStage(Stage):
    """A stage with arrays, which presets keep in an .npz file. Its `check` must vouch for every shape and index."""

    weights: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        arrays = {name: np.array(values, order="C") for name, values in self.weights.items()}
        for name, array in arrays.items():
            if array.dtype.kind not in "fiub" or not (np.abs(array, dtype=float) <= np.finfo(np.float32).max).all():
                raise RtfilterError(f"the {self.name} weights {name!r} must be finite numbers")
            array.setflags(write=False)
        object.__setattr__(self, "weights", arrays)
        super().__post_init__()

    def weight(self, name: str, *shape: int | None) -> np.ndarray:
        """The named array, which must have this shape. None stands for any length."""
        if name not in self.weights:
            raise RtfilterError(f"the {self.name} stage lacks its weights {name!r}; train it, or load a trained preset")
        array = self.weights[name]
        if array.ndim != len(shape) or any(
            want not in (None, have) for want, have in zip(shape, array.shape, strict=True)
        ):
            wanted = str(shape).replace("None", "any")
            raise RtfilterError(f"the {self.name} weights {name!r} have shape {array.shape}; it must be {wanted}")
        return array

    @functools.cached_property
    def weights_digest(self) -> str:
        parts = (f"{name}{array.shape}".encode() + array.tobytes() for name, array in sorted(self.weights.items()))
        return hashlib.sha256(b"".join(parts)).hexdigest()

    def identity(self) -> tuple[Any, ...]:
        return *super().identity(), self.weights_digest

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, WeightedStage) and super().__eq__(other) and other.weights_digest == self.weights_digest
        )

    __hash__ = Stage.__hash__
