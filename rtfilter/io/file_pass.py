"""One pass of a chain over a recording, with its reference, selection and noise profile."""

import contextlib
import math
from collections.abc import Iterator

import numpy as np

from rtfilter.cleaning import Cleaner
from rtfilter.errors import RtfilterError
from rtfilter.io.file_options import Options, Stretch
from rtfilter.io.file_reference import ReferenceFile
from rtfilter.io.signal_files import open_signal
from rtfilter.io.source import PathLike, Source
from rtfilter.preset_files import Preset, default_preset, load_preset

READINGS_S = 2.0  # the longest piece: after each, the chain is asked for the hum that it has found
EDGE_FADE_S = 0.02  # inside a selection: a period of the mains, and too slow to click


def _frame_range(stretch: Stretch, source: Source) -> tuple[int, int | None]:
    start, end = stretch
    return round((start or 0) * source.rate), None if end in (None, math.inf) else round((end or 0) * source.rate)


def _kept_channels(source: Source, reference_channel: int | None) -> list[int]:
    if reference_channel is not None and source.channels == 1:
        raise RtfilterError(f"{source.path} has one channel, so none can be the reference; give a reference file")
    if reference_channel is not None and not 0 <= reference_channel < source.channels:
        raise RtfilterError(
            f"{source.path} has {source.channels} channels, so channel {reference_channel + 1} (counted from 1) "
            "cannot be the reference"
        )
    return [channel for channel in range(source.channels) if channel != reference_channel]


def _choose_preset(source: Source, options: Options) -> Preset:
    """The chain that `clean_file` runs on this recording, with its settings and noise profile."""
    chosen = options.preset
    if chosen is None:
        chosen = "hum" if source.is_table and not options.has_reference else None
        chosen = "spectral" if options.has_profile else chosen or default_preset(source.rate, options.has_reference)
    preset = load_preset(chosen).with_settings(options.settings)
    if preset.needs_reference and not options.has_reference:
        raise RtfilterError(
            "this preset needs a reference that hears the noise alone: give --reference FILE or --reference-channel N, "
            "or use the preset voice, hum or spectral"
        )
    if options.has_reference and not preset.needs_reference:
        source.notice("this preset does not use the reference; the presets reference, nlms and call do")
    return _with_profile(preset, source, options) if options.has_profile else preset


def _with_profile(preset: Preset, source: Source, options: Options) -> Preset:
    from rtfilter.stages.spectral import MAX_PROFILE_S, Spectral

    if not any(isinstance(stage, Spectral) for stage in preset.stages):
        raise RtfilterError("a noise profile needs a chain with a spectral stage; use the preset spectral")
    with contextlib.ExitStack() as files:
        if options.noise_profile is not None:
            noisy = files.enter_context(open_signal(options.noise_profile, default_rate=source.rate))
            channels = list(range(noisy.channels))
        elif not source.path.is_file():
            raise RtfilterError("a pipe cannot be read twice; give the noise profile as a file")
        else:
            noisy, channels = source, _kept_channels(source, options.reference_channel)
        (start, end), most = _frame_range(options.noise_stretch, noisy), round(MAX_PROFILE_S * noisy.rate)
        noise = noisy.read(start, most if end is None else min(end - start, most))[:, channels]
    if not len(noise):
        raise RtfilterError(
            f"{noisy.path} has no samples from {start / noisy.rate:g} s on to take a noise profile from"
        )
    stages = (
        stage.with_profile(noise, noisy.rate) if isinstance(stage, Spectral) else stage for stage in preset.stages
    )
    return Preset(tuple(stages), preset.description)


class Pass:
    """One pass over a recording: what lies outside the selection is copied, and the rest goes through the chain."""

    def __init__(self, source: Source, reference: ReferenceFile | None, options: Options) -> None:
        self.source, self._reference, self._reference_channel = source, reference, options.reference_channel
        self.channels = _kept_channels(source, options.reference_channel)
        self._start, self._end = _frame_range(options.selection, source)
        if self._start and not source.is_table and source.path.is_file() and not len(source.read(self._start, 1)):
            raise self._past_the_end()
        references = reference.channels if reference else int(options.reference_channel is not None)
        preset = _choose_preset(source, options)
        self.cleaner = Cleaner(preset, source.rate, len(self.channels), references, options.strength)
        self.hum: tuple[float | None, float | None] = None, None
        self.frames = 0

    def _past_the_end(self) -> RtfilterError:
        return RtfilterError(
            f"the selection starts at {self._start / self.source.rate:g} s, after {self.source.path} ends"
        )

    def _kept(self, block: np.ndarray) -> np.ndarray:
        return block if self._reference_channel is None else block.take(self.channels, axis=1)

    def _selected(self) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        position, size = self._start, min(self.source.block_frames, round(READINGS_S * self.source.rate))
        for block in self.source.blocks(size, position, self._end):
            if self._reference:
                yield block, self._reference.read(position, len(block))
            else:
                yield self._kept(block), None if self._reference_channel is None else block[:, self._reference_channel]
            position += len(block)

    def _copied(self, start: int, end: int | None) -> Iterator[tuple[np.ndarray, np.ndarray, bool]]:
        for block in map(self._kept, self.source.blocks(start=start, end=end)):
            self.frames += len(block)
            yield block, block, False

    def _faded(self, original: np.ndarray, cleaned: np.ndarray) -> np.ndarray:
        """Eases the cleaning in and out, except where the selection's edge is the file's."""
        fade = EDGE_FADE_S * self.source.rate
        start = self._start or -math.inf
        end = math.inf if self._end is None or self._end == self.source.frames else self._end
        if start + fade <= self.frames and self.frames + len(cleaned) <= end - fade:
            return cleaned
        places = self.frames + 0.5 + np.arange(len(cleaned))[:, None]
        share = np.sin(np.pi / 2 * np.clip(np.minimum(places - start, end - places) / fade, 0, 1)) ** 2
        with np.errstate(invalid="ignore"):
            eased = np.where(np.isfinite(original), original + share * (cleaned - original), original)
        return eased.astype(cleaned.dtype)

    def _note_readings(self) -> None:
        """Hum may come and go, so the strongest is kept."""
        chain = self.cleaner.chain
        for index, stage in enumerate(chain.stages):
            if stage.name == "hum" and (readings := chain.readings(index)).get("frequency_hz"):
                level = round(float(readings["level_db"]), 2)
                if math.isfinite(level) and (self.hum[1] is None or level >= self.hum[1]):
                    self.hum = round(float(readings["frequency_hz"]), 3), level

    def pieces(self) -> Iterator[tuple[np.ndarray, np.ndarray, bool]]:
        """The original, the result, and whether they lie in the selection."""
        yield from self._copied(0, self._start)
        for original, cleaned in self.cleaner.stream(self._selected()):
            cleaned = self._faded(original, cleaned)
            self.frames += len(cleaned)
            self._note_readings()
            yield original, cleaned, True
        if self._start and self.frames <= self._start:
            raise self._past_the_end()
        if self._reference and self._end is None:
            self._reference.compare_lengths(self.frames)
        if self.frames == self._end:
            yield from self._copied(self.frames, None)


@contextlib.contextmanager
def open_pass(path: PathLike, options: Options) -> Iterator[Pass]:
    """Opens a recording and its reference. The pass's `pieces` are what `clean_file` writes, before rounding."""
    with contextlib.ExitStack() as files:
        source = files.enter_context(
            open_signal(
                path, options.rate, default_rate=options.default_rate, columns=options.columns, decimal=options.decimal
            )
        )
        if options.rate not in (None, source.rate):
            source.notice(f"the rate given is for tables; {source.path.name} keeps its {source.rate:g} Hz")
        reference = None
        if options.reference is not None:
            beside = files.enter_context(open_signal(options.reference, default_rate=source.rate))
            reference = ReferenceFile(beside, source)
        yield Pass(source, reference, options)
