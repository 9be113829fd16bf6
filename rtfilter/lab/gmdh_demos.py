"""Three classic uses of GMDH networks (Ivakhnenko, 1971): two that work, and one that is known not to."""

import numpy as np

from rtfilter.engine.parameters import parameter
from rtfilter.lab import signals
from rtfilter.lab.demo import Demo, Figure, Progress, Result, Sounds
from rtfilter.lab.measuring import spectrograms, spectrum
from rtfilter.lab.plot_data import Colour, Panel, Series, strokes
from rtfilter.lab.takes import Take
from rtfilter.lab.training_plots import layer_error_panel, network_panel

INPUTS = tuple(range(10))  # the present sample and the nine before it
SLOW_RATE, SPEECH_RATE, LINE_RATE = 2000, 16000, 8000
LEARNED_S, HELD_OUT_S = 10, 4
BIT_SAMPLES = 4


class GmdhSine(Demo):
    """The network sees the last ten samples and is never told the sine's frequency. Every pair of inputs gets a small
    quadratic neuron, the best are kept, and their outputs feed the next layer, until the validation error stops
    falling. Neurons that do not lead to the output are then pruned. The waveform is another take, with other steps and
    another phase: the sine is gone, and each edge disturbs the output only until it has left the ten inputs.
    """

    name = "gmdh-sine"
    title = "GMDH: a stepped signal under a sine"

    frequency: float = parameter(0.0, "Of the sine; 0 lets the seed choose", low=0, high=900, unit="Hz", live=True)
    snr: float = parameter(0.0, "The steps over the sine", low=-20, high=20, unit="dB")
    layers: int = parameter(10, "The most layers that may grow", low=1, high=16)
    keep: int = parameter(10, "Neurons kept in each layer", low=2, high=20)

    def _take(self, seconds: float, hz: float, take: int) -> Take:
        steps = signals.steps(seconds, SLOW_RATE, hold_s=0.08, seed=self.take_seed(take), level=0.5)
        return Take(signals.mix(steps, signals.tone(seconds, SLOW_RATE, hz, phase=take), self.snr), steps, SLOW_RATE)

    def experiment(self, progress: Progress) -> Result:
        hz = self.frequency or self.random().uniform(100, 400)
        lesson, unseen = self._take(LEARNED_S, hz, 0), self._take(HELD_OUT_S, hz, 1)
        training = lesson.train("gmdh", progress, lags=INPUTS, layers=self.layers, keep=self.keep, helpers=0)
        output = unseen.cleaned_by(training.stage)
        return Result(
            [unseen.waveforms("Another take", output, 0.4), network_panel(training), layer_error_panel(training)],
            {
                "The sine's frequency": Figure(hz, "Hz"),
                **unseen.before_and_after(output),
                "Layers": Figure(len(training.layers)),
                "Neurons kept": Figure(sum(neuron.used for layer in training.layers for neuron in layer.neurons)),
            },
        )


class GmdhCar(Demo):
    """A trained GMDH network is one fixed filter. The car and the voice share the same low frequencies, so it cannot
    take out one without the other: it settles on a compromise that leaves noise in the pauses and removes part of the
    speech. The speech stage decides anew every few milliseconds which bands hold the voice. Compare the pauses in the
    pictures, and listen to what each removed.
    """

    name = "gmdh-car"
    title = "Speech in a car: GMDH beside the speech stage"

    snr: float = parameter(5.0, "The voice over the car", low=-10, high=20, unit="dB")
    inputs: int = parameter(10, "Samples that the network sees", low=2, high=32)

    def _take(self, voice: np.ndarray, take: int) -> Take:
        car = signals.car_noise(len(voice) / SPEECH_RATE, SPEECH_RATE, seed=self.take_seed(take))
        return Take(signals.mix(voice, car, self.snr), voice, SPEECH_RATE)

    def experiment(self, progress: Progress) -> Result:
        # Both takes have the same talker, which is the kindest case for a fixed filter.
        talk = signals.speech(LEARNED_S + HELD_OUT_S, SPEECH_RATE, seed=self.seed)
        taught, voice = np.split(talk, [LEARNED_S * SPEECH_RATE])
        training = self._take(taught, 0).train("gmdh", progress, lags=range(self.inputs), layers=6)
        unseen = self._take(voice, 1)
        outputs = {"GMDH": unseen.cleaned_by(training.stage), "speech stage": unseen.cleaned_by("speech")}
        noisy = unseen.noisy
        figures, sounds = {"Held-out SNR before": unseen.snr(noisy)}, {"Noisy": noisy}
        for name, output in outputs.items():
            figures[f"Held-out SNR, {name}"] = unseen.snr(output)
            figures[f"Voice removed, {name}"] = Figure(100 * (1 - output @ voice / (voice @ voice)), "%")
            sounds |= {f"After {name}": output, f"Removed by {name}": noisy - output}
        pictures = {"The voice alone": voice, "In the car": noisy} | {f"After {name}": x for name, x in outputs.items()}
        return Result(spectrograms(pictures, SPEECH_RATE), figures, Sounds(sounds, SPEECH_RATE))


class Equaliser(Demo):
    """A long line loses more of the high frequencies, so each pulse smears into the next and the eye closes. Shown
    what was sent and what arrived, the network learns a response that rises as the line's falls, and the two together
    are flat. The eyes are drawn from a message that it never saw. With more noise on the line it stops short of the
    full inverse, since that would raise the noise too.
    """

    name = "equaliser"
    title = "GMDH as a line equaliser"

    loss: float = parameter(30.0, "The line's loss at 4 kHz", low=3, high=60, unit="dB", live=True)
    snr: float = parameter(55.0, "What arrives over the line's noise", low=10, high=100, unit="dB")

    def _take(self, seconds: float, take: int) -> Take:
        """Four-level pulses, through two equal sections of resistor and capacitor."""
        random, ratio = np.random.default_rng(self.take_seed(take)), 10 ** (self.loss / 40)
        sent = np.repeat(random.choice([-3.0, -1, 1, 3], round(seconds * LINE_RATE) // BIT_SAMPLES), BIT_SAMPLES)
        pole = (ratio - 1) / (ratio + 1)
        section = (1 - pole) * pole ** np.arange(400)
        arrived = signals.through(signals.through(sent, section), section)
        return Take(signals.mix(arrived, random.standard_normal(len(sent)), self.snr), sent, LINE_RATE)

    def experiment(self, progress: Progress) -> Result:
        training = self._take(LEARNED_S, 0).train("gmdh", progress, lags=INPUTS, layers=8)
        unseen = self._take(HELD_OUT_S, 1)
        sent, arrived, output = unseen.clean, unseen.noisy, unseen.cleaned_by(training.stage)
        before, line, both = (spectrum("", x, LINE_RATE, 256, "ink") for x in (sent, arrived, output))
        carried = before.y > before.y.max() - 25  # the pulses have no power at multiples of their rate
        hz, line_db, both_db = before.x[carried], (line.y - before.y)[carried], (both.y - before.y)[carried]
        responses = [
            Series("line", hz, line_db, "orange"),
            Series("network", hz, both_db - line_db, "green"),
            Series("both", hz, both_db),
        ]
        return Result(
            [
                _eye("The eye as it arrives", arrived, "orange"),
                _eye("The eye after the network", output, "blue"),
                Panel("Responses", "Frequency (Hz)", "Gain (dB)", responses),
                layer_error_panel(training),
            ],
            {
                **unseen.before_and_after(output),
                "Spread of the line's gain": Figure(np.ptp(line_db), "dB"),
                "Spread with the network": Figure(np.ptp(both_db), "dB"),
            },
        )


def _eye(title: str, x: np.ndarray, colour: Colour) -> Panel:
    """Two pulses' time at once, drawn over and over."""
    sweeps = np.lib.stride_tricks.sliding_window_view(x, 2 * BIT_SAMPLES + 2)[BIT_SAMPLES - 1 :: BIT_SAMPLES][20:170]
    ms = np.broadcast_to(1000 * np.arange(sweeps.shape[1]) / LINE_RATE, sweeps.shape)
    return Panel(title, "Time (ms)", "Level", [Series("level", strokes(ms), strokes(sweeps), colour)], y_range=(-4, 4))
