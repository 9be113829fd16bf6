"""Notices within milliseconds that hum has stopped. Until the tracker does, its prediction would be the only hum."""

import numpy as np

from rtfilter.engine.arrays import zeros
from rtfilter.engine.delay import DelayLine
from rtfilter.engine.struct import Struct
from rtfilter.stages.hum_comb import TINY, ZERO

GATE_RATE = 1000  # about; the lowest harmonics hold nearly all the power
ORDER = 12  # enough to notch the partials that a voice has below 500 Hz
MEMORY = 64  # samples from which the whitening filter is learned
SMOOTHING = 0.1  # over half a mains period
SHUT_RATIO = 5.0  # a voice that happens to cancel the strongest harmonic stays below this
TRUSTING_RATIO = 3.0  # where the strongest is the fundamental, which no voice reaches


class Gate(Struct):
    """Shuts while subtracting the prediction makes the signal far louder.

    Both are whitened first, by linear prediction, so that speech does not hide the difference.
    """

    def __init__(self) -> None:
        self.heard = self.predicted = ZERO
        self.steps = DelayLine(2, MEMORY, 1)  # differences, which have no offset: of the input and of the prediction
        self.samples = 0  # that follow each other without a break
        self.whitener = zeros(ORDER + 1, np.float64)
        self.forward, self.backward = zeros(MEMORY, np.float64), zeros(MEMORY, np.float64)
        self.input_power = self.output_power = ZERO
        self.ready, self.shut, self.shut_ratio = False, False, SHUT_RATIO

    def restart(self) -> None:
        self.samples, self.ready, self.shut = 0, False, False

    def interrupt(self) -> None:
        """The next sample does not follow the last, and what came just before the break is no evidence."""
        self.samples, self.output_power = 0, 0.0
        if self.shut:
            self.input_power = 0.0

    def learn(self, trusting: bool) -> None:
        """Fits the whitener to the recent residual by Burg's method.

        Once the hum has stopped, that teaches it to hide the very thing to be found. A gate that is `trusting`
        stops learning at the first sign of it, which is safe only for hum that no voice can cancel.
        """
        self.shut_ratio = TRUSTING_RATIO if trusting else SHUT_RATIO
        suspicious = self.shut or (trusting and self.ready and self.output_power > self.input_power)
        if self.samples <= MEMORY or suspicious:
            return
        heard, predicted = self.steps.latest(0, MEMORY, 0), self.steps.latest(1, MEMORY, 0)
        forward, backward, whitener = self.forward, self.backward, self.whitener
        for i in range(MEMORY):
            forward[i] = backward[i] = np.float64(heard[i]) - predicted[i]
        whitener[0], energy = 1.0, 0.0
        for order in range(1, ORDER + 1):
            later, cross, energy = forward[order:], 0.0, TINY
            for i in range(later.size):
                cross += later[i] * backward[i]
                energy += later[i] * later[i] + backward[i] * backward[i]
            reflection = -2 * cross / energy
            for i in range(later.size):
                later[i], backward[i] = later[i] + reflection * backward[i], backward[i] + reflection * later[i]
            whitener[order] = 0
            for i in range(order // 2 + 1):
                low, high = whitener[i], whitener[order - i]
                whitener[i], whitener[order - i] = low + reflection * high, high + reflection * low

        if not self.ready:
            self.input_power = self.output_power = energy / (2 * MEMORY)
            self.ready = True

    def whitened(self, row: int) -> float:
        samples, total = self.steps.latest(row, ORDER + 1, 0), 0.0
        for i in range(ORDER + 1):
            total += self.whitener[ORDER - i] * samples[i]
        return total

    def weigh(self, heard: float, predicted: float) -> tuple[float, float]:
        """Takes a sample of the input and of the prediction. Returns the output and the prediction, whitened."""
        self.steps.advance(1)
        self.steps.latest(0, 1, 0)[0], self.steps.latest(1, 1, 0)[0] = heard - self.heard, predicted - self.predicted
        self.heard, self.predicted = heard, predicted
        self.samples += 1
        if not self.ready or self.samples <= ORDER + 1:
            return 0.0, 0.0
        white, hum = self.whitened(0), self.whitened(1)
        self.input_power += SMOOTHING * (white**2 - self.input_power)
        self.output_power += SMOOTHING * ((white - hum) ** 2 - self.output_power)
        self.shut = self.output_power > self.input_power * (1.0 if self.shut else self.shut_ratio)
        return white - hum, hum
