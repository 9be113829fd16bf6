"""A denoising autoencoder on four tones, and the trap of judging it by the one target that it was taught."""

import dataclasses
import functools

import numpy as np

from rtfilter.engine.parameters import parameter
from rtfilter.lab.demo import Demo, Figure, Progress, Result
from rtfilter.lab.metrics import snr_db
from rtfilter.lab.plot_data import Panel, Series
from rtfilter.lab.takes import by_steps, share_of
from rtfilter.lab.training_plots import loss_panel
from rtfilter.training.autoencoder import fit_frames
from rtfilter.training.job import Rows
from rtfilter.training.options import AutoencoderOptions
from rtfilter.training.progress import Monitor

T = np.linspace(0, 30 * np.pi, 500)
TURNS = np.exp(1j * np.pi * np.outer([0.1, 0.3, 0.5, 0.7], T)).astype(np.complex64)
CLASSIC_PHASES = np.array([0, -np.pi / 2, 0, -np.pi / 2])  # cosine, sine, cosine, sine
HIDDEN, JUDGED_FRAMES = (256, 128), 200
TESTS = {"the classic signal": False, "unseen phases": True}  # whether the phases are random
LESSONS = {"one signal": False, "random phases": True}


class Autoencoder(Demo):
    """A 500-256-128-256-500 network learns to turn noisy frames into clean ones. Taught only the classic
    cos(0.1 pi t) + sin(0.3 pi t) + cos(0.5 pi t) + sin(0.7 pi t), it looks superb, but it has simply memorised it:
    give the same four tones other phases, and it draws the old signal anyway. A second network is taught with random
    phases. It has to learn what the tones have in common, and cleans phases that it never saw.
    """

    name = "autoencoder"
    title = "Autoencoder: denoising, or only remembering?"

    noise: float = parameter(0.5, "Deviation of the noise", low=0.05, high=2)
    variant: str = parameter(
        "plain", "Denoising masks inputs; stacked also pre-trains each layer", choices=("plain", "denoising", "stacked")
    )
    epochs: int = parameter(20, "The most rounds of fresh examples", low=1, high=200, logarithmic=True)

    def _frames(self, random: np.random.Generator, random_phases: bool, count: int) -> Rows:
        """Noisy frames and their clean ones."""
        phases = random.uniform(0, 2 * np.pi, (count, 4)) if random_phases else np.tile(CLASSIC_PHASES, (count, 1))
        tones = (np.exp(1j * phases).astype(np.complex64) @ TURNS).real
        return Rows(tones + self.noise * random.standard_normal(tones.shape, np.float32), tones)

    def experiment(self, progress: Progress) -> Result:
        random = self.random()
        options = AutoencoderOptions(hidden=HIDDEN, shortcut=False, variant=self.variant, epochs=self.epochs)
        tests = {test: self._frames(random, random_phases, JUDGED_FRAMES) for test, random_phases in TESTS.items()}
        waves = {
            test: [Series("noisy", T, noisy[0], "grey", "dots"), Series("clean", T, clean[0], "ink")]
            for test, (noisy, clean) in tests.items()
        }
        noisy, clean = tests["unseen phases"]
        figures, losses = {"SNR before": Figure(snr_db(clean, noisy), "dB")}, []
        for index, (lesson, random_phases) in enumerate(LESSONS.items()):
            draw = functools.partial(self._frames, random, random_phases)
            monitor = Monitor(by_steps(share_of(progress, index, len(LESSONS))))
            network = fit_frames(draw, draw(JUDGED_FRAMES), options, random, monitor)
            losses.append(dataclasses.replace(loss_panel(monitor.history, "Epoch"), title=f"Loss when taught {lesson}"))
            for test, (noisy, clean) in tests.items():
                output = network(noisy)
                waves[test].append(Series(f"taught {lesson}", T, output[0], "blue" if random_phases else "red"))
                figures[f"Taught {lesson}, on {test}"] = Figure(snr_db(clean, output), "dB")
        panels = [Panel(test.capitalize(), "t", "Value", series) for test, series in waves.items()]
        return Result(panels + losses, figures)
