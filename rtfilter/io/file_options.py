"""The choices that cleaning a file offers."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path

from rtfilter.errors import RtfilterError
from rtfilter.io.source import PathLike
from rtfilter.preset_files import PresetLike

Stretch = tuple[float | None, float | None]  # seconds from and to; None is the file's start or end
WHOLE: Stretch = (None, None)


@dataclasses.dataclass(frozen=True)
class Options:
    """The keywords of `clean_file` and `clean_files`."""

    preset: PresetLike | None = (
        None  # by default `voice`; `hum` for tables; `reference` or `spectral` given their input
    )
    settings: Sequence[str] = ()  # such as "hum.harmonics=20"
    strength: float = 1.0
    reference: PathLike | None = None
    reference_channel: int | None = None  # counted from 0; it is left out of the output
    selection: Stretch = WHOLE  # nothing outside it changes
    noise_profile: PathLike | None = None  # a file of noise alone, for the `spectral` stage
    noise_stretch: Stretch = WHOLE  # of that file, or without one, of the recording itself
    rate: float | None = None  # this and the next three are for tables; see `TableOptions`
    default_rate: float | None = None
    columns: Sequence[str] = ()
    decimal: str | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.reference is not None and self.reference_channel is not None:
            raise RtfilterError("give a reference file or a reference channel, not both")
        for what, (start, end) in ("selection", self.selection), ("noise stretch", self.noise_stretch):
            if not 0 <= (start or 0) < (math.inf if end is None else end):
                raise RtfilterError(
                    f"the {what} runs from {start or 0} to {end} s; it must run forwards from 0 or later"
                )

    @property
    def has_reference(self) -> bool:
        return self.reference is not None or self.reference_channel is not None

    @property
    def has_profile(self) -> bool:
        return self.noise_profile is not None or tuple(self.noise_stretch) != WHOLE

    def other_inputs(self) -> list[Path]:
        return [Path(path) for path in (self.reference, self.noise_profile) if path is not None]
