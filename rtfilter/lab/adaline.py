"""The adaptive linear neuron (Widrow and Hoff, 1960)."""

import numpy as np

from rtfilter.chain import Chain
from rtfilter.engine.parameters import parameter
from rtfilter.lab.demo import Demo, Figure, Progress, Result
from rtfilter.lab.measuring import STEADY_RATE, error_contours, watch_weights
from rtfilter.lab.plot_data import Panel, Series, decibels, mesh, strokes
from rtfilter.stages.lms import LMS

TEST_POINTS, PLANES = 5000, 150
VIEW = np.array([[0.85, -0.53, 0], [0.16, 0.25, 0.6]])  # from (x1, x2, height) to the page


class Adaline(Demo):
    """A neuron with two weights and a bias can only make a plane, but the surface is curved, so some error always
    remains. That error is a bowl over the weights. LMS sees one point at a time and stumbles down the bowl: quickly
    across the valley, then slowly along it to the least-squares point. A larger step arrives sooner and never stops
    jittering. More correlation between the inputs makes the valley narrower, and the walk along it slower.
    """

    name = "adaline"
    title = "ADALINE: a plane fitted to a curved surface"

    mu: float = parameter(0.01, "Step size", low=0.001, high=0.5, logarithmic=True, live=True)
    curvature: float = parameter(0.6, "How far the surface is from a plane", low=0.05, high=2, live=True)
    correlation: float = parameter(0.6, "Correlation between the two inputs", low=0, high=0.95, live=True)
    points: int = parameter(4000, "Points shown to the neuron", low=200, high=20000, logarithmic=True)

    def _inputs(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """(..., 3): the two inputs, and the constant whose weight is the bias."""
        second = self.correlation * u + np.sqrt(1 - self.correlation**2) * v
        return np.stack([u, second, np.ones_like(u)], axis=-1)

    def _surface(self, inputs: np.ndarray) -> np.ndarray:
        x1, x2 = inputs[..., 0], inputs[..., 1]
        return 1.0 * x1 - 0.4 * x2 + self.curvature * (x1**2 + 0.5 * x2**2 - 0.5)

    def experiment(self, progress: Progress) -> Result:
        random = self.random()
        seen, unseen = (self._inputs(*random.uniform(-1, 1, (2, count))) for count in (self.points, TEST_POINTS))
        chain = Chain([LMS(taps=1, mu=self.mu)], STEADY_RATE, references=3)
        path = watch_weights(chain, self._surface(seen), seen, self.points)[1].reshape(-1, 3)
        best = np.linalg.lstsq(seen, self._surface(seen))[0]
        with_target = np.column_stack([unseen, -self._surface(unseen)])
        weights = np.column_stack([np.vstack([path, best]), np.ones(len(path) + 1)])
        *errors, least = np.einsum("ni,ij,nj->n", weights, with_target.T @ with_target / TEST_POINTS, weights)
        count = np.arange(len(path))
        curves = [
            Series("LMS", count, decibels(np.array(errors))),
            Series("least squares", count, decibels(np.full(len(path), least)), "ink", "dashed", still=True),
        ]
        return Result(
            [
                self._drawing(path),
                self._bowl(seen, path, best),
                Panel("Error on points that it never saw", "Points seen", "MSE (dB)", curves, wide=True),
            ],
            {
                "Held-out MSE at the start": Figure(errors[0]),
                "Held-out MSE of LMS": Figure(errors[-1]),
                "Held-out MSE of least squares": Figure(least),
                "Distance to the least-squares point": Figure(float(np.linalg.norm(path[-1] - best))),
            },
        )

    def _drawing(self, path: np.ndarray) -> Panel:
        def on_page(inputs: np.ndarray, heights: np.ndarray) -> np.ndarray:
            points = np.stack(np.broadcast_arrays(inputs[..., 0], inputs[..., 1], heights))
            return mesh(np.tensordot(VIEW, points, 1))

        fine, coarse = (self._inputs(*np.meshgrid(*[np.linspace(-1, 1, lines)] * 2)) for lines in (15, 5))
        planes = np.einsum("rck,nk->nrc", coarse, path[np.linspace(0, len(path) - 1, PLANES).astype(int)])
        surface, plane = on_page(fine, self._surface(fine)), on_page(coarse, planes)
        series = [
            Series("surface", surface[0], surface[1], "orange", still=True),
            Series("the neuron's plane", plane[0], plane[1]),
        ]
        return Panel("The surface and the plane", "", "", series)

    def _bowl(self, seen: np.ndarray, path: np.ndarray, best: np.ndarray) -> Panel:
        contours = strokes(error_contours(np.cov(seen[:, :2].T), best[:2], np.zeros(2)))
        series = [
            Series("equal error", contours[0], contours[1], "grey", still=True),
            Series("path of LMS", path[:, 0], path[:, 1]),
            Series("least squares", best[:1], best[1:2], "red", "marks", still=True),
        ]
        return Panel("The way down the error bowl", "Weight 1", "Weight 2", series, square=True)
