"""A continuous Hopfield network as a least-squares solver (Tank and Hopfield, 1986)."""

import numpy as np

from rtfilter.chain import Chain
from rtfilter.engine.parameters import parameter
from rtfilter.lab import signals
from rtfilter.lab.demo import Demo, Figure, Progress, Result
from rtfilter.lab.measuring import STEADY_RATE, fit
from rtfilter.lab.metrics import snr_db
from rtfilter.lab.plot_data import Panel, Series, strokes

SECONDS, STEPS, DURATION = 8, 600, 15.0  # the duration is in time constants of the fastest lone neuron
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

    def _take(self, take: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Noisy, clean and reference."""
        seed, path = self.take_seed(take), self.random().standard_normal(self.neurons)
        clean = signals.steps(SECONDS, STEADY_RATE, hold_s=0.05, seed=seed, level=0.3)
        reference = signals.correlated(signals.noise(SECONDS, STEADY_RATE, seed=seed, level=1), self.colour)
        return clean + signals.through(reference, path / np.linalg.norm(path)), clean, reference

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
        noisy, clean, reference = self._take(0)
        past = np.lib.stride_tricks.sliding_window_view(reference, self.neurons)[:, ::-1]
        weights, energy = self._settle(-past.T @ past / len(past), noisy[self.neurons - 1 :] @ past / len(past))
        lags = tuple(range(self.neurons))
        solved = fit(
            "wiener", noisy, clean, STEADY_RATE, reference, progress=progress, inputs="reference", lags=lags
        ).stage
        noisy, clean, reference = self._take(1)
        by_wiener = Chain([solved], STEADY_RATE).process(noisy, reference)
        past = np.lib.stride_tricks.sliding_window_view(reference, self.neurons)[:, ::-1]
        noisy, clean, by_wiener = (x[self.neurons - 1 :] for x in (noisy, clean, by_wiener))
        wiener = np.linalg.lstsq(past, noisy - by_wiener)[0]  # read back from what the stage takes out
        scores = np.array([snr_db(clean, noisy - past @ w) for w in weights])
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
                "Held-out SNR before": Figure(snr_db(clean, noisy), "dB"),
                "Held-out SNR with the network's weights": Figure(scores[-1], "dB"),
                "Largest difference from a Wiener weight": Figure(np.abs(weights[-1] - wiener).max()),
                "Fall in energy": Figure(energy[0] - energy[-1]),
            },
        )
