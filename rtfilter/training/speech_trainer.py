"""Trains the speech denoiser from a folder of clean speech and a folder of noise. PyTorch is imported late."""

import dataclasses
import importlib.util
import math
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rtfilter.atomic import require_writable
from rtfilter.errors import RtfilterError
from rtfilter.preset_files import Preset, PresetLike, find_stage, load_preset, preset_path, save_preset
from rtfilter.stages.speech import Speech, shipped_weights
from rtfilter.training.progress import Monitor, Progress
from rtfilter.training.speech_corpus import Pool, find_recordings, load_pools
from rtfilter.training.speech_options import SpeechOptions

if TYPE_CHECKING:
    from rtfilter.training.speech_learner import Learner
    from rtfilter.training.speech_mixer import Batch

WARM_UP_STEPS, WARM_UP_SHARE = 100, 0.1  # the learning rate rises over whichever is shorter
COOL_DOWN_SHARE, FINAL_RATE_SHARE = 0.6, 0.01  # and falls in a line over the end of the run
REPORTS, MAX_REPORT_S = 10, 120.0  # validations and checkpoints: this many in a run, and never further apart
VALIDATION_BATCHES = 4
_TRAINING, _VALIDATION = range(2)  # keep the seeds of the mixtures apart


@dataclasses.dataclass(frozen=True)
class SpeechTraining:
    """`preset`, saved at `path`, has the weights with the least validation loss. `history` starts at step 0."""

    preset: Preset
    path: Path
    history: list[Progress]

    @property
    def best(self) -> Progress:
        return min(self.history, key=lambda past: past.validation)


def checkpoint_path(output: str | os.PathLike[str]) -> Path:
    return Path(f"{preset_path(output)}".removesuffix(".toml") + ".checkpoint")


def train_speech(
    clean: str | os.PathLike[str],
    noise: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    start: PresetLike = "voice",
    resume: bool = False,
    overwrite: bool = False,
    progress: Callable[[Progress], object] | None = None,
    cancelled: Callable[[], bool] | None = None,
    notice: Callable[[str], object] = lambda line: None,
    **options: Any,
) -> SpeechTraining:
    """Writes the preset `start` to `output`, with new weights in its speech stage. `options` are `SpeechOptions`.

    `progress` hears of each validation, after which a checkpoint lies beside `output` for `resume` to carry on from.
    If `cancelled` returns true, `Cancelled` is raised. `notice` is told, in sentences, what happens before training.

    >>> train_speech("my_voice/", "my_office/", "office.toml", minutes=10).best.validation
    """
    chosen, base, monitor = SpeechOptions().replace(**options), load_preset(start), Monitor(cancelled=cancelled)
    index, path, checkpoint = find_stage(base.stages, Speech.name), preset_path(output), checkpoint_path(output)
    stage = base.stages[index]
    assert isinstance(stage, Speech)
    _check_targets(path, checkpoint, resume, overwrite)
    for folder in clean, noise:
        find_recordings(Path(folder))
    if not importlib.util.find_spec("torch"):
        raise RtfilterError("training speech needs PyTorch, which is rtfilter's `train` extra: pip install torch")
    from rtfilter.training.speech_learner import Learner, choose_device

    weights = None if chosen.from_scratch else stage.weights or shipped_weights()
    learner = Learner(weights, choose_device(chosen.device), chosen.seed, chosen.peak_rate)
    saved_id = learner.restore(checkpoint) if resume else None
    learner.peak_rate = chosen.learning_rate or learner.peak_rate
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=path.parent) as scratch:  # the system's folder may be held in memory
        notice("Reading the recordings, which takes some seconds for each hour of them.")
        speech_pools = load_pools(Path(clean), scratch, True, monitor.check)
        noise_pools = load_pools(Path(noise), scratch, False, monitor.check)
        run = _Run(learner, chosen, speech_pools, noise_pools)
        if saved_id not in (None, run.validation_id):
            raise RtfilterError(f"{checkpoint} was made with {saved_id}, not {run.validation_id}; resume with the same")
        notice(f"Training on {learner.device} with {run.validation_id}.")
        for report in run.reports(monitor):
            learner.save(checkpoint, run.validation_id)
            if progress:
                progress(report)
    stages = list(base.stages)
    stages[index] = stage.replace(weights={name: values.numpy() for name, values in learner.best.items()})
    preset = Preset(tuple(stages), f"Speech denoiser, trained for {learner.step} steps")
    return SpeechTraining(preset, save_preset(preset, path, overwrite=overwrite or resume), learner.history)


def _check_targets(path: Path, checkpoint: Path, resume: bool, overwrite: bool) -> None:
    require_writable(path, overwrite or resume)
    if resume and not checkpoint.is_file():
        raise RtfilterError(f"there is no checkpoint {checkpoint} to resume from; start without resuming")
    if checkpoint.exists() and not (resume or overwrite):
        raise RtfilterError(
            f"{checkpoint} holds an earlier run; carry on with --resume, or start again with --overwrite"
        )


class _Run:
    """Pools come in pairs: one to train on, and one to validate with."""

    def __init__(
        self, learner: "Learner", options: SpeechOptions, speech: tuple[Pool, Pool], noise: tuple[Pool, Pool]
    ) -> None:
        self.learner, self.options, self.speech, self.noise = learner, options, speech, noise
        # Validation losses can only be compared while all of this stays.
        self.validation_id = (
            f"{sum(pool.seconds for pool in speech):.1f} s of speech, {sum(pool.seconds for pool in noise):.1f} s of "
            f"noise, batch {options.batch}, clips of {options.clip_s:g} s and seed {options.seed}"
        )

    def batch(self, purpose: int, number: int) -> "Batch":
        from rtfilter.training.speech_mixer import Mixer

        options, device = self.options, self.learner.device
        mixer = Mixer(options.batch, options.clip_s, device, (options.seed, purpose, number))
        return mixer.mix(self.speech[purpose], self.noise[purpose])

    def reports(self, monitor: Monitor) -> Iterator[Progress]:
        """Trains, and yields each validation."""
        learner, steps = self.learner, self.options.steps
        held_out = [self.batch(_VALIDATION, number) for number in range(VALIDATION_BATCHES)]
        if not learner.history:
            yield learner.validate(held_out, steps, math.nan)
        began = reported = time.monotonic()
        allowed_s, done, losses = 60 * self.options.minutes or math.inf, learner.step / steps, []
        while done < 1:
            monitor.check()
            warmth = max((learner.step + 1) / WARM_UP_STEPS, (done + 1 / steps) / WARM_UP_SHARE)
            share = min(1, warmth, (1 - done) / COOL_DOWN_SHARE + FINAL_RATE_SHARE)
            losses.append(learner.learn(self.batch(_TRAINING, learner.step), share))
            before, done = done, max(learner.step / steps, (time.monotonic() - began) / allowed_s)
            if int(done * REPORTS) > int(before * REPORTS) or time.monotonic() - reported > MAX_REPORT_S:
                yield learner.validate(held_out, steps, sum(losses) / len(losses))
                reported, losses = time.monotonic(), []
