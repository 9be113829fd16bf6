"""Cancelling noise that has been distorted on its way, which no linear filter can follow."""

import numpy as np

from rtfilter.engine.parameters import parameter
from rtfilter.lab import signals
from rtfilter.lab.demo import Demo, Progress, Result
from rtfilter.lab.measuring import stacked
from rtfilter.lab.plot_data import Colour, Panel, Series
from rtfilter.lab.takes import Take, share_of

RATE, LEARNED_S, HELD_OUT_S, SHOWN_S = 2000, 10, 4, 0.4
MODELS: dict[str, Colour] = {
    "wiener": "grey",
    "gmdh": "blue",
    "mlp": "green",
    "narx": "purple",
    "rbf": "red",
    "fuzzy": "sky",
}
SHOWN_POINTS = 600


class Nonlinear(Demo):
    """The noise reaches the signal through an echo and an overdriven, lopsided amplifier. Each model sees only the last
    two samples of the noise at its source, and learns what to subtract. The Wiener filter can only draw a straight line
    through the amplifier's curve, so the distortion stays in its output. The five nonlinear models bend with the curve.
    Turn the distortion down to nothing, and the Wiener filter is all that is needed.
    """

    name = "nonlinear"
    title = "A distorting path: Wiener against nonlinear models"

    distortion: float = parameter(1.0, "How hard the amplifier is driven", low=0, high=2)
    snr: float = parameter(-5.0, "The signal over the noise", low=-20, high=10, unit="dB")

    def _take(self, seconds: float, take: int) -> tuple[Take, np.ndarray]:
        """A take, and the amplifier's input in it."""
        seed = self.take_seed(take)
        reference = np.random.default_rng(seed).uniform(-1, 1, round(seconds * RATE))
        drive = signals.through(reference, np.array([1.0, 0.5]))
        bent = drive + self.distortion * (0.8 * (drive**2 - 5 / 12) + np.tanh(2 * drive) - drive)  # with no offset
        steps = signals.steps(seconds, RATE, hold_s=0.05, seed=seed, level=signals.rms(bent) * 10 ** (self.snr / 20))
        return Take(steps + bent, steps, RATE, reference), drive

    def experiment(self, progress: Progress) -> Result:
        (lesson, _), (unseen, drive) = self._take(LEARNED_S, 0), self._take(HELD_OUT_S, 1)
        t, points = signals.times(SHOWN_S, RATE), np.argsort(drive[:SHOWN_POINTS])
        traces: dict[str, tuple[np.ndarray, Colour]] = {"noisy": (unseen.noisy[: len(t)], "orange")}
        curves, scores = [], {}
        for index, (kind, colour) in enumerate(MODELS.items()):
            training = lesson.train(kind, share_of(progress, index, len(MODELS)), lags=(0, 1), seed=self.seed)
            output = unseen.cleaned_by(training.stage)
            traces[kind], scores[f"Held-out SNR, {kind}"] = (output[: len(t)], colour), unseen.snr(output)
            curves.append(Series(kind, drive[points], (unseen.noisy - output)[points], colour, "dots"))
        curves.append(Series("path", drive[points], (unseen.noisy - unseen.clean)[points], "ink", still=True))
        bars = Series("SNR", np.arange(len(scores)), np.array([score.value for score in scores.values()]), style="bars")
        panels = [
            Panel("Another take, one under the other", "Time (s)", "Value", stacked(t, traces), wide=True),
            Panel("What each subtracts", "Into the amplifier", "Out of it", curves),
            Panel("On the other take", "Model", "SNR (dB)", [bars], x_names=list(MODELS)),
        ]
        return Result(panels, {"Held-out SNR before": unseen.snr(unseen.noisy), **scores})
