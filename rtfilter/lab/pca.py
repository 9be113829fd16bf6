"""Hebbian learning of principal components (Oja, 1982; Sanger, 1989)."""

import numpy as np

from rtfilter.chain import Chain
from rtfilter.engine.parameters import parameter
from rtfilter.lab import signals
from rtfilter.lab.demo import Demo, Figure, Progress, Result
from rtfilter.lab.measuring import STEADY_RATE, learn_then_freeze
from rtfilter.lab.plot_data import Panel, Series, decibels
from rtfilter.lab.takes import Take
from rtfilter.stages.pca import PCA

LEARNED_S, HELD_OUT_S, SHOWN_S, SNAPSHOTS = 6, 2, 0.15, 150
TONES_HZ = (40.0, 110.0)


class PrincipalComponents(Demo):
    """Delay vectors of two tones lie in a subspace of four dimensions, while white noise fills all of them evenly.
    Hebb's rule with Oja's decay turns the neurons' weights into that subspace, with no matrix ever formed: watch the
    angle close. Keeping only what lies in it removes the rest of the noise. With fewer than four components a tone is
    lost, and with more some noise comes back. The waveform is from after the weights were frozen.
    """

    name = "pca"
    title = "Oja's rule finds the principal subspace"

    rule: str = parameter("oja", "Oja's rule finds the subspace; Sanger's also its axes", choices=("oja", "sanger"))
    taps: int = parameter(32, "Length of a delay vector", low=16, high=128, unit="samples")
    components: int = parameter(4, "Neurons, and dimensions that are kept", low=1, high=12, live=True)
    mu: float = parameter(0.02, "Step size", low=0.001, high=0.5, logarithmic=True, live=True)
    snr: float = parameter(0.0, "The tones over the noise", low=-10, high=20, unit="dB", live=True)

    def experiment(self, progress: Progress) -> Result:
        seconds, learned, random = LEARNED_S + HELD_OUT_S, LEARNED_S * STEADY_RATE, self.random()
        low, high = (signals.tone(seconds, STEADY_RATE, hz, phase=random.uniform(0, 7), level=1) for hz in TONES_HZ)
        tones = 0.8 * low + 0.6 * high
        noisy = signals.mix(tones, random.standard_normal(len(tones)), self.snr)
        chain = Chain([PCA(taps=self.taps, components=self.components, mu=self.mu, rule=self.rule)], STEADY_RATE)
        late, weights = learn_then_freeze(chain, noisy, None, learned, SNAPSHOTS)
        output, held_out = late[learned + chain.latency :], slice(learned, len(noisy) - chain.latency)
        vectors = np.lib.stride_tricks.sliding_window_view(noisy[held_out], self.taps)[:, ::-1]
        powers, axes = (part[..., ::-1] for part in np.linalg.eigh(np.cov(vectors.T)))
        bases = np.linalg.qr(weights.reshape(len(weights), self.components, self.taps).swapaxes(1, 2)).Q
        cosines = np.linalg.svd(axes[:, : 2 * len(TONES_HZ)].T @ bases, compute_uv=False)
        angles = np.degrees(np.arccos(np.minimum(cosines[:, -1], 1)))
        kept = np.sum((axes.T @ bases) ** 2, axis=-1)
        ranks = np.arange(1, self.taps + 1)
        closing = [Series("largest angle", np.linspace(0, LEARNED_S, len(angles)), angles)]
        directions = [
            Series("in the input", ranks, decibels(powers), "orange", "marks", still=True),
            Series(
                "kept by the neurons",
                ranks,
                np.maximum(decibels(powers * kept), decibels(powers[0]) - 50),
                "blue",
                "marks",
            ),
        ]
        unseen = Take(noisy[held_out], tones[held_out], STEADY_RATE)
        return Result(
            [
                Panel("Angle to the principal subspace", "Time (s)", "Angle (degrees)", closing, y_range=(0, 92)),
                Panel("Power along each principal axis", "Axis", "Power (dB)", directions),
                unseen.waveforms("After freezing", output, SHOWN_S),
            ],
            {
                "Angle at the start": Figure(angles[0], "degrees"),
                "Angle at the end": Figure(angles[-1], "degrees"),
                **unseen.before_and_after(output),
            },
        )
