"""Cancelling noise that has been distorted on its way, which no linear filter can follow."""

from typing import Any

import numpy as np

from rtfilter.cleaning import clean
from rtfilter.engine.parameters import parameter
from rtfilter.lab import signals
from rtfilter.lab.demo import Demo, Figure, Progress, Result
from rtfilter.lab.measuring import fit, share_of, stacked
from rtfilter.lab.metrics import snr_db
from rtfilter.lab.plot_data import Colour, Panel, Series

RATE, LEARNED_S, HELD_OUT_S, SHOWN_S = 2000, 10, 4, 0.4
MODELS: dict[str, tuple[Colour, dict[str, Any]]] = {
    "wiener": ("grey", {}),
    "gmdh": ("blue", {}),
    "mlp": ("green", {}),
    "narx": ("purple", {}),
    "rbf": ("red", {}),
    "fuzzy": ("sky", {}),
}


class Nonlinear(Demo):
    """The noise reaches the signal through an echo and an overdriven, lopsided amplifier. Each model sees only the last
    two samples of the noise at its source, and learns what to subtract. The Wiener filter can only draw a straight line
    through the amplifier's curve, so the distortion stays in its output. The five nonlinear models bend with the curve.
    Turn the distortion down to nothing, and the Wiener filter is as good as any.
    """

    name = "nonlinear"
    title = "A distorting path: Wiener against nonlinear models"

    distortion: float = parameter(1.0, "How hard the amplifier is driven", low=0, high=2)
    snr: float = parameter(-5.0, "The signal over the noise", low=-20, high=10, unit="dB")

    def _take(self, seconds: float, take: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Noisy, clean, the reference and the amplifier's input."""
        seed = self.take_seed(take)
        reference = np.random.default_rng(seed).uniform(-1, 1, round(seconds * RATE))
        drive = signals.through(reference, np.array([1.0, 0.5]))
        bent = drive + self.distortion * (0.8 * (drive**2 - 5 / 12) + np.tanh(2 * drive) - drive)
        steps = signals.steps(seconds, RATE, hold_s=0.05, seed=seed, level=signals.rms(bent) * 10 ** (self.snr / 20))
        return steps + bent, steps, reference, drive

    def experiment(self, progress: Progress) -> Result:
        *pair, reference, _ = self._take(LEARNED_S, 0)
        noisy, steps, unseen, drive = self._take(HELD_OUT_S, 1)
        outputs = {}
        for index, (kind, (_, options)) in enumerate(MODELS.items()):
            part = share_of(progress, index, len(MODELS))
            training = fit(kind, *pair, RATE, reference, progress=part, inputs="reference", lags=(0, 1), **options)
            outputs[kind] = clean(noisy, RATE, [training.stage], unseen)
        scores = {kind: snr_db(steps, output) for kind, output in outputs.items()}
        t, points = signals.times(SHOWN_S, RATE), np.argsort(drive[:600])
        traces = {"noisy": (noisy, "orange")} | {kind: (outputs[kind], MODELS[kind][0]) for kind in MODELS}
        curves = [
            Series(kind, drive[points], (noisy - outputs[kind])[points], colour, "dots")
            for kind, (colour, _) in MODELS.items()
        ]
        curves.append(Series("path", drive[points], (noisy - steps)[points], "ink", still=True))
        bars = [Series("SNR", np.arange(len(scores)), np.array(list(scores.values())), "blue", "bars")]
        return Result(
            [
                Panel(
                    "Another take, one under the other",
                    "Time (s)",
                    "Value",
                    stacked(t, {name: (x[: len(t)], colour) for name, (x, colour) in traces.items()}),
                    wide=True,
                ),
                Panel("What each subtracts", "Into the amplifier", "Out of it", curves),
                Panel("On the other take", "Model", "SNR (dB)", bars, x_names=list(scores)),
            ],
            {"Held-out SNR before": Figure(snr_db(steps, noisy), "dB")}
            | {f"Held-out SNR, {kind}": Figure(score, "dB") for kind, score in scores.items()},
        )
