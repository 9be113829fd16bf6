"""A self-organising map (Kohonen, 1982) as the centres of a radial basis network."""

import numpy as np

from rtfilter.engine.parameters import parameter
from rtfilter.lab import signals
from rtfilter.lab.demo import Demo, Figure, Progress, Result
from rtfilter.lab.measuring import STEADY_RATE
from rtfilter.lab.plot_data import Panel, Series, mesh
from rtfilter.lab.takes import Take

LEARNED_S, HELD_OUT_S, SHOWN_S, SHOWN_POINTS = 10, 4, 0.5, 1000


def _disorder(points: np.ndarray, grid: np.ndarray) -> float:
    """The topographic error: the percentage of points whose two nearest centres are not neighbours on the map."""
    distances = np.linalg.norm(points[:, None] - grid.reshape(-1, 2), axis=-1)
    rows, columns = np.divmod(np.argsort(distances)[:, :2], grid.shape[1])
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

    def _take(self, seconds: float, take: int) -> tuple[Take, np.ndarray]:
        """A take, and its delay vectors. They have unit power, so the trainer's scaled units are their own."""
        seed = self.take_seed(take)
        white = np.random.default_rng(seed).uniform(-1, 1, round(seconds * STEADY_RATE))
        now = signals.at_level(signals.correlated(white, self.colour), 1.0)
        before = np.r_[0, now[:-1]]
        steps = signals.steps(seconds, STEADY_RATE, hold_s=0.08, seed=seed, level=0.7)
        noise = 0.5 * before + 2 * np.sin(1.5 * now) * np.tanh(before)
        return Take(steps + noise, steps, STEADY_RATE, now), np.column_stack([now, before])

    def experiment(self, progress: Progress) -> Result:
        (lesson, _), (unseen, vectors) = self._take(LEARNED_S, 0), self._take(HELD_OUT_S, 1)
        training = lesson.train(
            "rbf", progress, lags=(0, 1), centres="som", units=self.side**2, focus=False, seed=self.seed
        )
        assert training.map is not None
        grids, points, output = training.map.history, vectors[:SHOWN_POINTS], unseen.cleaned_by(training.stage)
        disorder = np.array([_disorder(points, grid) for grid in grids])
        centres = grids.reshape(len(grids), -1, 2)
        net = [
            Series("delay vectors", points[:, 0], points[:, 1], "orange", "dots", still=True),
            Series("map", mesh(grids[..., 0]), mesh(grids[..., 1])),
            Series("centres", centres[..., 0], centres[..., 1], "blue", "marks"),
        ]
        order = [Series("disorder", np.arange(len(grids)), disorder)]
        return Result(
            [
                Panel("The map unfolds", "Noise now", "One sample ago", net),
                Panel("Disorder: the two nearest centres lie apart", "Epoch", "New vectors (%)", order),
                unseen.waveforms("The RBF network on another take", output, SHOWN_S),
            ],
            {
                "Disorder at the start": Figure(disorder[0], "%"),
                "Disorder at the end": Figure(disorder[-1], "%"),
                "Held-out SNR before": unseen.snr(unseen.noisy),
                "Held-out SNR, Wiener": unseen.snr(unseen.cleaned_by(training.baseline_stage)),
                "Held-out SNR, RBF": unseen.snr(output),
            },
        )
