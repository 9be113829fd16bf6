"""A self-organising map (Kohonen, 1982) as the centres of a radial basis network."""

import numpy as np

from rtfilter.cleaning import clean
from rtfilter.engine.parameters import parameter
from rtfilter.lab import signals
from rtfilter.lab.demo import Demo, Figure, Progress, Result
from rtfilter.lab.measuring import STEADY_RATE, fit
from rtfilter.lab.metrics import snr_db
from rtfilter.lab.plot_data import Panel, Series, mesh

LEARNED_S, HELD_OUT_S, SHOWN_S, SHOWN_POINTS = 10, 4, 0.5, 1500


def _distances(points: np.ndarray, grid: np.ndarray) -> np.ndarray:
    return np.linalg.norm(points[:, None] - grid.reshape(-1, 2), axis=-1)


def _disorder(points: np.ndarray, grid: np.ndarray) -> float:
    """The topographic error: the percentage of points whose two nearest centres are not neighbours on the map."""
    rows, columns = np.divmod(np.argsort(_distances(points, grid))[:, :2], grid.shape[1])
    return 100 * float(np.mean(np.maximum(np.ptp(rows, axis=1), np.ptp(columns, axis=1)) > 1))


class SelfOrganisingMap(Demo):
    """Each dot is a delay vector: the noise now, against the noise one sample ago. The map starts as a tangle. Every
    vector pulls its nearest centre and that centre's neighbours, so the net unfolds, then spreads until it is
    densest where the data is. Each centre then gets a Gaussian, and the resulting RBF network cancels noise that went
    through a distorting path, which the Wiener filter cannot.
    """

    name = "som"
    title = "A self-organising map, then an RBF network"

    side: int = parameter(8, "Centres along each side of the map", low=2, high=16)
    colour: float = parameter(0.6, "Correlation between neighbouring noise samples", low=0, high=0.95)

    def _take(self, seconds: float, take: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Noisy, clean and reference. The last has unit power, so the trainer's scaled units are its own."""
        seed = self.take_seed(take)
        white = np.random.default_rng(seed).uniform(-1, 1, round(seconds * STEADY_RATE))
        reference = signals.at_level(signals.correlated(white, self.colour), 1.0)
        before = np.r_[0, reference[:-1]]
        steps = signals.steps(seconds, STEADY_RATE, hold_s=0.08, seed=seed, level=0.7)
        return steps + 0.5 * before + np.sin(1.5 * reference) * np.tanh(before) * 2, steps, reference

    def experiment(self, progress: Progress) -> Result:
        options = {"inputs": "reference", "lags": (0, 1), "centres": "som", "units": self.side**2, "focus": False}
        noisy, steps, reference = self._take(LEARNED_S, 0)
        training = fit("rbf", noisy, steps, STEADY_RATE, reference, progress=progress, seed=self.seed, **options)
        assert training.map is not None
        grids = training.map.history
        noisy, steps, reference = self._take(HELD_OUT_S, 1)
        points = np.column_stack([reference[1:], reference[:-1]])[:SHOWN_POINTS]
        output, linear = (
            clean(noisy, STEADY_RATE, [stage], reference) for stage in (training.stage, training.baseline_stage)
        )
        disorder, t = np.array([_disorder(points, grid) for grid in grids]), signals.times(SHOWN_S, STEADY_RATE)
        net = [
            Series("delay vectors", points[:, 0], points[:, 1], "orange", "dots", still=True),
            Series("map", mesh(grids[..., 0]), mesh(grids[..., 1])),
        ]
        order = [Series("disorder", np.arange(len(grids)), disorder)]
        waves = [
            Series("noisy", t, noisy[: len(t)], "orange"),
            Series("steps", t, steps[: len(t)], "ink"),
            Series("RBF output", t, output[: len(t)]),
        ]
        return Result(
            [
                Panel("The map unfolds", "Noise now", "One sample ago", net),
                Panel("Two nearest centres are not neighbours", "Epoch", "New vectors (%)", order),
                Panel("Another take", "Time (s)", "Value", waves, wide=True),
            ],
            {
                "Disorder at the start": Figure(disorder[0], "%"),
                "Disorder at the end": Figure(disorder[-1], "%"),
                "Held-out SNR before": Figure(snr_db(steps, noisy), "dB"),
                "Held-out SNR, Wiener": Figure(snr_db(steps, linear), "dB"),
                "Held-out SNR, RBF": Figure(snr_db(steps, output), "dB"),
            },
        )
