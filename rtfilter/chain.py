"""A chain of stages that filters a stream block by block."""

import collections
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rtfilter.engine.block import MAX_CHANNELS, MAX_REFERENCES, Format
from rtfilter.engine.jit import compiled_unchecked
from rtfilter.engine.priming import prime
from rtfilter.engine.program import Program, missing_reference
from rtfilter.engine.runner import Runner
from rtfilter.engine.slot import Slot
from rtfilter.engine.stage import Readings, Stage
from rtfilter.errors import RtfilterError
from rtfilter.preset_files import PresetLike, find_stage, load_preset

_NOTHING = np.zeros(0, np.float32)
_FLOAT32 = _NOTHING.dtype
_SILENCE_POWER = 1e-20


class LearningCurve(NamedTuple):
    """A stage's mean square input and output (a canceller's error) in dB, every 10 ms of the last minute."""

    seconds: np.ndarray
    input_db: np.ndarray
    output_db: np.ndarray


def as_frames(values: ArrayLike, what: str, most_channels: int) -> np.ndarray:
    """Checks an array of samples, and returns it as (frames, channels)."""
    array = np.asarray(values)
    if array.dtype.kind not in "fiu":
        raise RtfilterError(f"the {what} holds {array.dtype}; it must hold real numbers")
    if array.ndim == 1:
        return array[:, None]
    if array.ndim != 2 or not 1 <= array.shape[1] <= most_channels:
        raise RtfilterError(
            f"the {what} has shape {array.shape}; it must be (frames,) or (frames, channels) with up to "
            f"{most_channels} channels. If it is (channels, frames), transpose it"
        )
    return array


def as_pair(signal: ArrayLike, reference: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
    """A signal and its reference as (frames, channels), the latter with no channels if there is none."""
    frames = as_frames(signal, "signal", MAX_CHANNELS)
    if reference is None:
        return frames, np.empty((len(frames), 0), np.float32)
    beside = as_frames(reference, "reference", MAX_REFERENCES)
    if len(beside) != len(frames):
        raise RtfilterError(f"the reference has {len(beside)} frames and the signal {len(frames)}; they must be equal")
    return frames, beside


def _flat(frames: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):  # the runner treats what overflows as missing
        return np.ascontiguousarray(frames, _FLOAT32).ravel()


class Chain:
    """Filters a stream in blocks of any length, with the same result however it is cut.

    `preset` is a name, a path or a list of stages. Channel counts that are not given come from the first block.
    Every change cross-fades, and may be made by one other thread while audio runs.

    >>> chain = Chain([NLMS(taps=256, mu=0.1)], 48000)
    >>> cleaned = chain.process(block, reference=noise)
    """

    def __init__(
        self, preset: PresetLike, rate: float, channels: int | None = None, references: int | None = None
    ) -> None:
        self._stages = load_preset(preset).stages
        self._strength, self._bypass, self._min_latency = 1.0, False, 0
        self._kins: dict[Any, int] = {}
        self._new_kin = itertools.count()
        self._given = channels, references
        references = int(self._needs_reference) if references is None else references
        self._start(Format(rate, 1 if channels is None else channels, references))

    def _start(self, format: Format) -> None:
        self.runner = Runner(self._program(self._stages, format, self._min_latency), format)
        self.format = format
        self._process = compiled_unchecked(self.runner.process, *[_NOTHING] * 4)
        self._fitting_shapes: Any = None
        self._set_mix()

    def _program(self, stages: Sequence[Stage], format: Format, min_latency: int) -> Program:
        seen: collections.Counter[Any] = collections.Counter()
        kins = {}
        for stage in stages:
            seen[stage.identity()] += 1
            key = stage.identity(), seen[stage.identity()]
            kins[key] = self._kins[key] if key in self._kins else next(self._new_kin)
        program = Program(stages, list(kins.values()), format, min_latency)
        self._kins = kins
        return program

    @property
    def _needs_reference(self) -> bool:
        return any(stage.needs_reference for stage in self._stages)

    @property
    def rate(self) -> float:
        return self.format.rate

    @property
    def stages(self) -> tuple[Stage, ...]:
        return self._stages

    @property
    def latency(self) -> int:
        """Samples by which the output trails the input."""
        return self.runner.wanted().latency

    @property
    def resets(self) -> int:
        """How often a stage was reset because its output ran away or was not finite."""
        return self.runner.resets

    def process(self, block: ArrayLike, reference: ArrayLike | None = None) -> np.ndarray:
        """Returns float32 of the block's shape, (frames,) or (frames, channels), `latency` samples late."""
        block, beside = np.asarray(block), _NOTHING if reference is None else np.asarray(reference)
        if (block.shape, beside.shape) == self._fitting_shapes and block.dtype is beside.dtype is _FLOAT32:
            signal, beside = block.ravel(), beside.ravel()  # the checks cost more than filtering a short block
        else:
            shapes = block.shape, beside.shape
            signal, beside = self._fit(block, reference)
            self._fitting_shapes = shapes if (reference is None) == (not self.format.references) else None
        cleaned = np.empty(signal.size, _FLOAT32)
        self._process(signal, beside, cleaned, _NOTHING)
        return cleaned if block.ndim == 1 else cleaned.reshape(block.shape)

    def _fit(self, block: np.ndarray, reference: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
        """The block and its reference as the runner takes them."""
        signal, beside = as_pair(block, reference)
        channels, references, format = signal.shape[1], beside.shape[1], self.format
        if channels != format.channels or references != format.references:
            if not references and self._needs_reference:
                raise missing_reference(next(stage for stage in self._stages if stage.needs_reference))
            if not self.runner.frames and self._given[0] in (None, channels) and self._given[1] in (None, references):
                self._start(Format(format.rate, channels, references))
            elif channels == format.channels and not self._needs_reference:
                beside = np.zeros((len(signal), format.references), np.float32)  # no stage listens to it
            else:
                raise RtfilterError(
                    f"the block has {channels} channels and {references} reference channels; "
                    f"this chain runs with {format.channels} and {format.references}"
                )
        return _flat(signal), _flat(beside)

    def prime(self, opening: ArrayLike, reference: ArrayLike | None = None) -> None:
        """Lets stages adapt on a recording's opening, which is then still to be passed to `process`."""
        if self.runner.frames:
            raise RtfilterError("a chain can only be primed before its first block")
        opening = np.asarray(opening)
        signal, beside = (np.nan_to_num(flat, posinf=0, neginf=0) for flat in self._fit(opening, reference))
        if not self.runner.settled():  # or the first block would overwrite the primed state with its predecessor's
            self._start(self.format)
        frames, format = len(opening), self.format
        prime(
            self.runner.wanted(),
            format,
            signal.reshape(frames, format.channels),
            beside.reshape(frames, format.references),
        )

    def change(self, preset: PresetLike) -> None:
        """Cross-fades to other stages. Those that differ only in live parameters keep what they have learned."""
        stages = load_preset(preset).stages
        if not self.runner.frames and self._given[1] is None and any(stage.needs_reference for stage in stages):
            format = Format(self.rate, self.format.channels, self.format.references or 1)
            if format != self.format:
                self._program(stages, format, self._min_latency)  # raises before anything has changed
                self._stages = stages
                return self._start(format)
        self.runner.switch(self._program(stages, self.format, self._min_latency))
        self._stages = stages

    def set(self, stage: int | str, **values: Any) -> None:
        """Changes parameters of the stage with this index or name: `chain.set("nlms", mu=0.05, freeze=True)`."""
        stages, index = list(self._stages), find_stage(self._stages, stage)
        stages[index] = stages[index].replace(**values)
        self.change(stages)

    def reset(self, stage: int | str | None = None) -> None:
        """Makes one stage, or all, forget what it has learned."""
        forgotten = range(len(self._stages)) if stage is None else [find_stage(self._stages, stage)]
        self._kins = {key: kin for index, (key, kin) in enumerate(self._kins.items()) if index not in forgotten}
        self.change(self._stages)

    def pad_latency(self, samples: int) -> None:
        """Delays the output by at least this much, so that changes of preset do not move it in time."""
        self.runner.switch(self._program(self._stages, self.format, samples))
        self._min_latency = samples

    @property
    def strength(self) -> float:
        """The share, from 0 to 1, of what the stages find that is taken out."""
        return self._strength

    @strength.setter
    def strength(self, share: float) -> None:
        if not 0 <= share <= 1:
            raise RtfilterError(f"the strength is {share}; it must be from 0 to 1")
        self._strength = float(share)
        self._set_mix()

    @property
    def bypass(self) -> bool:
        """Passes the input, `latency` samples late, while the stages go on adapting."""
        return self._bypass

    @bypass.setter
    def bypass(self, on: bool) -> None:
        self._bypass = bool(on)
        self._set_mix()

    def _set_mix(self) -> None:
        self.runner.strength = np.float64(0 if self._bypass else self._strength)

    def _slot(self, stage: int | str) -> Slot:
        """Until the audio has taken up a change, what a stage has learned still lies in its predecessor."""
        wanted = self.runner.wanted().slots[find_stage(self._stages, stage)]
        return next((slot for slot in self.runner.running().slots if slot.kin == wanted.kin), wanted)

    def readings(self, stage: int | str = 0) -> Readings:
        """What a stage reports. All give `resets`; where they apply, there are also:

        `weights` (channels, inputs, taps), newest sample first; `frequency_hz` (0 without hum) and `level_db` of hum;
        `coherence`, the share of the signal's power that the reference explains, and the `drift_ppm` of its clock;
        `notice`, a sentence for the user.
        """
        slot = self._slot(stage)
        return {**slot._state.readings(), "resets": slot.watch.resets}

    def weights(self, stage: int | str = 0) -> np.ndarray:
        """A filter's weights, newest sample first: (taps,), or (channels, inputs, taps) with several of either."""
        readings = self.readings(stage)
        if "weights" not in readings:
            raise RtfilterError(f"{self._slot(stage)._stage.name} has no filter weights")
        weights = readings["weights"]
        return weights[0, 0] if weights.shape[:2] == (1, 1) else weights

    def learning_curve(self, stage: int | str = 0) -> LearningCurve:
        tick = self.format.tick
        energy = np.nan_to_num(self._slot(stage).curve()).astype(float)
        decibels = 10 * np.log10(energy / (tick * self.format.channels) + _SILENCE_POWER)
        ends = self.runner.frames // tick - np.arange(len(energy))[::-1]
        return LearningCurve(ends * tick / self.rate, decibels[:, 0], decibels[:, 1])
