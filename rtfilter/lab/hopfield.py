"""A continuous Hopfield network as a least-squares solver (Tank and Hopfield, 1986)."""

import numpy as np

from rtfilter.engine.parameters import parameter
from rtfilter.lab import signals
from rtfilter.lab.demo import Demo, Figure, Progress, Result
from rtfilter.lab.measuring import STEADY_RATE
from rtfilter.lab.plot_data import Panel, Series, strokes
from rtfilter.lab.takes import Take

SECONDS, STEPS, DURATION = 8, 600, 20.0  # the duration is in time constants of the fastest lone neuron
CEILING = 1.5  # of a neuron's output, against a path of unit energy


class Hopfield(Demo):
    """Each neuron's output is one weight of a noise canceller. The neurons are joined by minus the reference's
    autocorrelation and driven by its correlation with the noisy signal, which makes the network's energy the
    filter's error. Nothing is inverted and nothing is taught: from a random start the energy can only fall, and the
    outputs settle on the Wiener weights. Lower the amplifiers' gain, and their leak pulls the weights short of it.
    """

    name = "hopfield"
    title = "A Hopfield network settles on the Wiener weights"

    neurons: int = parameter(8, "Neurons, one for each weight", low=2, high=32)
    gain: float = parameter(1000.0, "Slope of the neurons' amplifiers", low=1, high=1e5, logarithmic=True, live=True)
    colour: float = parameter(0.4, "Correlation between neighbouring reference samples", low=0, high=0.8, live=True)

    def _take(self, take: int) -> tuple[Take, np.ndarray]:
        """A take, and the reference's delay vectors."""
        seed, path = self.take_seed(take), self.random().standard_normal(self.neurons)
        clean = signals.steps(SECONDS, STEADY_RATE, hold_s=0.05, seed=seed, level=0.3)
        reference = signals.correlated(signals.noise(SECONDS, STEADY_RATE, seed=seed, level=1), self.colour)
        past = np.lib.stride_tricks.sliding_window_view(np.pad(reference, (self.neurons - 1, 0)), self.neurons)[:, ::-1]
        return Take(clean + past @ path / np.linalg.norm(path), clean, STEADY_RATE, reference), past

    def _settle(self, links: np.ndarray, drive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Outputs and energy at each step of du/dt = links v + drive - u / gain, where v = c tanh(u / c)."""
        state, states = np.random.default_rng(self.take_seed(2)).uniform(-1, 1, self.neurons), []
        for _ in range(STEPS):
            states.append(state)
            state = state + DURATION / STEPS * (
                links @ (CEILING * np.tanh(state / CEILING)) + drive - state / self.gain
            )
        u = np.array(states)
        v = CEILING * np.tanh(u / CEILING)
        leak = np.sum(u * v - CEILING**2 * np.log(np.cosh(u / CEILING)), axis=1) / self.gain  # the integral of u dv
        return v, leak - np.sum(v @ links * v, axis=1) / 2 - v @ drive

    def experiment(self, progress: Progress) -> Result:
        (lesson, past), (unseen, unseen_past) = self._take(0), self._take(1)
        weights, energy = self._settle(-past.T @ past / len(past), lesson.noisy @ past / len(past))
        solved = lesson.train("wiener", progress, taps=self.neurons).stage
        wiener = np.linalg.lstsq(unseen_past, unseen.noisy - unseen.cleaned_by(solved))[0]  # from what it takes out
        scores = np.array([unseen.snr(unseen.noisy - unseen_past @ w).value for w in weights])
        t, taps = np.arange(STEPS) * DURATION / STEPS, np.arange(self.neurons)
        outputs = [
            Series(
                "Wiener weights",
                strokes(np.tile(t[[0, -1]], (self.neurons, 1))),
                strokes(np.outer(wiener, [1, 1])),
                "grey",
                "dashed",
                still=True,
            ),
            Series("outputs", np.repeat(t, self.neurons), weights.ravel(), "blue", "dots"),
        ]
        compared = [Series("Wiener", taps, wiener, "orange", "marks", still=True), Series("network", taps, weights)]
        return Result(
            [
                Panel("The neurons settle", "Time constants", "Output", outputs),
                Panel("The energy falls", "Time constants", "Energy", [Series("energy", t, energy, "red")]),
                Panel("The weights", "Tap", "Weight", compared),
                Panel("Cancelling on another take", "Time constants", "SNR (dB)", [Series("network", t, scores)]),
            ],
            {
                "Held-out SNR before": unseen.snr(unseen.noisy),
                "Held-out SNR with the network's weights": Figure(scores[-1], "dB"),
                "Largest difference from a Wiener weight": Figure(np.abs(weights[-1] - wiener).max()),
                "Fall in energy": Figure(energy[0] - energy[-1]),
            },
        )
