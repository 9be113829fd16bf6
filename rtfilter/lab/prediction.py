"""One-step linear prediction."""

import numpy as np

from rtfilter.chain import Chain
from rtfilter.engine.parameters import parameter
from rtfilter.lab.demo import Demo, Figure, Progress, Result
from rtfilter.lab.measuring import STEADY_RATE, learn_then_freeze, power_curve
from rtfilter.lab.metrics import snr_db
from rtfilter.lab.plot_data import Panel, Series, upright
from rtfilter.lab.signals import at_level, through
from rtfilter.stages.lms import NLMS

LEARNED, HELD_OUT, SHOWN = 4000, 1000, 150


def _mackey_glass(samples: int, random: np.random.Generator) -> np.ndarray:
    """dx/dt = 0.2 x(t - 17) / (1 + x(t - 17)^10) - 0.1 x, every 2 units of time (Mackey and Glass, 1977)."""
    x = random.uniform(0.5, 1.3, 18).tolist()
    for _ in range(2 * samples + 300):
        x.append(0.9 * x[-1] + 0.2 * x[-18] / (1 + x[-18] ** 10))
    return np.array(x[::2][-samples:])


def _cycles(samples: int, random: np.random.Generator) -> np.ndarray:
    """Noise through a resonance with a period of 11 samples, which was Yule's model of the sunspots in 1927."""
    lags = np.arange(1, 300)
    return through(random.standard_normal(samples), 0.97**lags * np.sin(2 * np.pi * lags / 11))


def _tones(samples: int, random: np.random.Generator) -> np.ndarray:
    return np.sin(np.outer(np.arange(samples), random.uniform(0.3, 2.0, 3)) + random.uniform(0, 7, 3)).sum(axis=1)


SERIES = {"mackey-glass": _mackey_glass, "cycles": _cycles, "tones": _tones}


class Prediction(Demo):
    """The filter sees only the past of a series, and is corrected by each new value. It is then frozen, and must
    predict values that it never learned from. Compare it with the lazy forecast that tomorrow will be like today.
    Tones can be predicted down to the noise. The cycles are driven by fresh noise, which no filter can foresee, and
    the chaotic Mackey-Glass series follows a nonlinear law that a linear filter only approximates.
    """

    name = "prediction"
    title = "Prediction: the next value of a time series"

    series: str = parameter("mackey-glass", "The series to predict", choices=tuple(SERIES))
    taps: int = parameter(
        16, "Past values that the filter sees", low=1, high=128, unit="samples", logarithmic=True, live=True
    )
    mu: float = parameter(0.2, "Step size of NLMS", low=0.001, high=1.5, logarithmic=True, live=True)
    noise: float = parameter(
        0.02, "Deviation of the measuring noise, against the series' own", low=0, high=1, live=True
    )

    def experiment(self, progress: Progress) -> Result:
        random = self.random()
        x = SERIES[self.series](LEARNED + HELD_OUT + 1, random)
        x = at_level(x - x.mean(), 1.0) + random.normal(0, self.noise, len(x))
        past, x = x[:-1], x[1:]
        chain = Chain([NLMS(taps=self.taps, mu=self.mu)], STEADY_RATE)
        error, weights = learn_then_freeze(chain, x, past, LEARNED, 100)
        predicted, shown = x - error, np.arange(len(x) - SHOWN, len(x))
        forecast = [
            Series("series", shown, x[shown], "ink", still=True),
            Series("predicted one step before", shown, predicted[shown], "blue", "marks"),
            Series("error", shown, error[shown], "red"),
        ]
        curves = [
            power_curve("repeating the last value", x - past, 50, "orange"),
            power_curve("NLMS", error, 50, "blue"),
        ]
        curves.append(upright("frozen", LEARNED, (min(c.y.min() for c in curves), max(c.y.max() for c in curves))))
        taps = [Series("weight", np.arange(1, self.taps + 1), weights, "blue", "marks")]
        return Result(
            [
                Panel("Values that the filter never learned from", "Sample", "Value", forecast, wide=True),
                Panel("Learning curve", "Sample", "MSE (dB)", curves),
                Panel("The predictor's weights", "Samples into the past", "Weight", taps),
            ],
            {
                "Held-out prediction gain of NLMS": Figure(snr_db(x[LEARNED:], predicted[LEARNED:]), "dB"),
                "Gain of repeating the last value": Figure(snr_db(x[LEARNED:], past[LEARNED:]), "dB"),
            },
        )
