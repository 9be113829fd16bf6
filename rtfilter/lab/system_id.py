"""System identification, and how LMS, NLMS and RLS compare with their theory."""

from collections.abc import Iterator

import numpy as np

from rtfilter.chain import Chain
from rtfilter.engine.parameters import parameter
from rtfilter.engine.stage import Stage
from rtfilter.lab import theory
from rtfilter.lab.demo import Demo, Figure, Progress, Result
from rtfilter.lab.measuring import STEADY_RATE, watch_weights
from rtfilter.lab.metrics import snr_db
from rtfilter.lab.plot_data import Colour, Panel, Series, decibels, upright
from rtfilter.lab.signals import correlated, through
from rtfilter.stages.lms import LMS, NLMS
from rtfilter.stages.rls import RLS

SAMPLES_PER_TAP = 80  # long enough for LMS to settle at its default step
SWEEP_RUNS, SWEEP_SHARES = 4, np.linspace(0.1, 1.3, 25)  # the steps tried, as shares of the theoretical limit
COLOURS: dict[str, Colour] = {"LMS": "orange", "NLMS": "green", "RLS": "blue"}
TOP_DB = 20.0


class SystemIdentification(Demo):
    """Three filters hear the same input as an unknown FIR system, and learn to copy its noisy output. One run is
    ragged, but the average of many follows the dashed theory. RLS arrives in about twice as many samples as there are
    taps. LMS and NLMS slide down a slope and settle a little above the noise. Colour the input, and they slow down
    while RLS does not. In the last plot LMS pays ever more for a larger step, until it diverges a little before the
    textbook's 2 / (taps x power). The theory takes each input vector to be new, so it is too kind near that edge,
    and much too kind with coloured input.
    """

    name = "system-id"
    title = "System identification: LMS, NLMS, RLS and theory"

    taps: int = parameter(16, "Length of the unknown system and of the filters", low=4, high=64, unit="samples")
    lms_step: float = parameter(0.01, "Step size of LMS", low=0.001, high=0.5, logarithmic=True)
    nlms_step: float = parameter(0.5, "Step size of NLMS", low=0.01, high=1.9, logarithmic=True)
    colour: float = parameter(0.0, "Correlation between neighbouring input samples", low=0, high=0.9)
    snr: float = parameter(40.0, "The system's output over the noise on it", low=10, high=80, unit="dB")
    runs: int = parameter(100, "Runs that are averaged", low=1, high=1000, logarithmic=True)

    @property
    def _samples(self) -> int:
        return SAMPLES_PER_TAP * self.taps

    def _takes(self, system: np.ndarray, count: int, take: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """(noisy output, input) pairs. The input has unit power."""
        random = np.random.default_rng(self.take_seed(take))
        for _ in range(count):
            x = correlated(random.standard_normal(self._samples), self.colour)
            yield through(x, system) + random.normal(0, 10 ** (-self.snr / 20), self._samples), x

    def _ensemble(self, stage: Stage, system: np.ndarray, runs: int) -> np.ndarray:
        """(runs, samples) of squared error. Where a filter ran away until the engine reset it, the rest is infinite."""
        errors = []
        for heard, x in self._takes(system, runs, 1):
            chain = Chain([stage], STEADY_RATE)
            errors.append(chain.process(heard, x).astype(float) ** 2)
            if chain.resets:
                errors[-1][np.argmax(errors[-1] > 0.01 * errors[-1].max()) :] = np.inf
        return np.array(errors)

    def experiment(self, progress: Progress) -> Result:
        lags, noise = np.arange(self.taps), 10 ** (-self.snr / 10)
        correlation = self.colour ** np.abs(lags[:, None] - lags)
        system = self.random().standard_normal(self.taps) * np.exp(-2 * lags / self.taps)
        system /= np.sqrt(system @ correlation @ system)
        powers, axes = np.linalg.eigh(correlation)
        start = powers, (system @ axes) ** 2, noise, self._samples
        filters = {
            "LMS": (
                LMS(taps=self.taps, mu=self.lms_step),
                theory.learning_curve(theory.lms_moments(powers, self.lms_step), *start),
            ),
            "NLMS": (
                NLMS(taps=self.taps, mu=self.nlms_step),
                theory.learning_curve(theory.nlms_moments(powers, self.nlms_step), *start),
            ),
            "RLS": (
                RLS(taps=self.taps, forgetting=1, delta=noise),
                theory.rls_learning_curve(self.taps, noise, self._samples),
            ),
        }
        (heard, x), (_, unseen) = self._takes(system, 2, 2)
        count, curves, figures = np.arange(self._samples), [], {}
        found = [Series("unknown system", lags, system, "grey", "marks", still=True)]
        for done, (name, (stage, expected)) in enumerate(filters.items()):
            progress(done / 4)
            measured_db = np.minimum(decibels(self._ensemble(stage, system, self.runs).mean(axis=0)), 2 * TOP_DB)
            curves.append(Series(name, count, measured_db, COLOURS[name]))
            curves.append(Series(f"{name} in theory", count, decibels(expected), "ink", "dashed", still=True))
            weights = watch_weights(Chain([stage], STEADY_RATE), heard, x, 160)[1]
            found.append(Series(name, lags, weights, COLOURS[name]))
            match = snr_db(through(unseen, system), through(unseen, weights[-1]))
            figures[f"{name}, match on new input"] = Figure(match, "dB")
            gap = np.abs(measured_db - decibels(expected))[2 * self.taps :].mean()
            figures[f"{name}, gap to theory"] = Figure(gap, "dB")
        progress(3 / 4)
        sweep, limits = self._sweep(system, powers, noise)
        y_range = (-self.snr - 5, TOP_DB / 2)
        reach = 1.3 * np.abs(system).max()
        return Result(
            [
                Panel("Ensemble learning curves", "Samples", "MSE (dB)", curves, None, y_range, wide=True),
                Panel("The weights found", "Tap", "Weight", found, y_range=(-reach, reach)),
                sweep,
            ],
            figures | limits,
        )

    def _sweep(self, system: np.ndarray, powers: np.ndarray, noise: float) -> tuple[Panel, dict[str, Figure]]:
        """LMS has diverged where it ends with more error than it began with."""
        limit = theory.lms_limit(powers)
        steps, half = SWEEP_SHARES * limit, self._samples // 2
        ends = [self._ensemble(LMS(taps=self.taps, mu=mu), system, SWEEP_RUNS)[:, half:].mean() for mu in steps]
        ends_db = np.minimum(decibels(np.array(ends)), TOP_DB)
        stable = np.linspace(0, 0.9995 * limit, 200)
        y_range = (-self.snr - 5, TOP_DB + 5)
        series = [
            Series("theory", stable, decibels(noise / (1 - theory.lms_load(powers, stable))), "ink", still=True),
            upright("limit in theory", limit, y_range),
            upright("2 / (taps x power)", 2 / self.taps, y_range, "red"),
            Series("measured", steps, ends_db, "orange", "marks"),
        ]
        figures = {"LMS step limit in theory": Figure(limit)}
        if (ends_db > 0).any():
            figures["LMS step that diverged"] = Figure(steps[np.argmax(ends_db > 0)])
        return Panel("Where LMS diverges", "Step size", "Final error (dB)", series, y_range=y_range), figures
