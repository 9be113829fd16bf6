"""Three ways to take mains hum out of an electrocardiogram."""

import dataclasses

import numpy as np

from rtfilter.chain import Chain
from rtfilter.engine.parameters import parameter
from rtfilter.lab import signals
from rtfilter.lab.demo import Figure, Progress, Result
from rtfilter.lab.measuring import spectrum, stacked
from rtfilter.lab.metrics import snr_db
from rtfilter.lab.plot_data import Colour, Panel, Series
from rtfilter.lab.recording import SENSOR_NOISE_MV, RecordingDemo
from rtfilter.stages.hum import Hum
from rtfilter.stages.lms import LMS

RATE, SECONDS, SHOWN_S = 500, 20, 2.5
LINE_HZ, SPECTRUM_TO_HZ = 1.0, 190.0  # how far from 50 or 60 Hz the hum is looked for; three harmonics are shown
COLOURS: dict[str, Colour] = {"input": "orange", "notch": "purple", "two-weight LMS": "green", "tracker": "blue"}


def _near(curve: Series, hz: float, reach_hz: float = LINE_HZ) -> np.ndarray:
    return curve.y[np.abs(curve.x - hz) <= reach_hz]


def _spectrum(name: str, x: np.ndarray, rate: float) -> Series:
    curve = spectrum(name, x, rate, round(2 * rate / LINE_HZ), COLOURS[name])
    return dataclasses.replace(curve, x=curve.x[curve.x <= SPECTRUM_TO_HZ], y=curve.y[curve.x <= SPECTRUM_TO_HZ])


def _mains_hz(curve: Series) -> float:
    """The line that stands higher above its surroundings."""
    return max((50.0, 60.0), key=lambda hz: _near(curve, hz).max() - np.median(_near(curve, hz, 4 * LINE_HZ)))


class EcgHum(RecordingDemo):
    """The mains is never exactly at 50 or 60 Hz. A notch that is wide enough to catch it also bites into each sharp QRS
    complex. Two LMS weights on a sine and a cosine are a notch too, whose width is set by the step:
    a narrow one spares the beats but lets mistuned hum through. The tracker follows the frequency, so it can be
    narrow and still deep. Add harmonics, and only the tracker removes them.
    """

    name = "ecg-hum"
    title = "Hum in an ECG: notch, two-weight LMS and tracker"

    mains: str = parameter("auto", "In Hz. Auto takes a recording's stronger line, or 50", choices=("auto", "50", "60"))
    mistuning: float = parameter(0.1, "How far off the generated hum is", low=-0.8, high=0.8, unit="Hz", live=True)
    harmonics: int = parameter(1, "Harmonics in the generated hum", low=1, high=4)
    snr: float = parameter(0.0, "The generated ECG over its hum", low=-20, high=30, unit="dB")
    notch_width: float = parameter(10.0, "Width of the notch", low=0.2, high=30, unit="Hz", logarithmic=True, live=True)
    mu: float = parameter(0.02, "Step size of LMS", low=0.0005, high=0.5, logarithmic=True, live=True)
    lead: int = parameter(1, "The channel of your own recording", low=1, high=64)

    def experiment(self, progress: Progress) -> Result:
        from scipy.signal import iirnotch, lfilter

        hz, clean = 50.0 if self.mains == "auto" else float(self.mains), None
        if self.recording:
            noisy, rate = self.recording.lead(self.lead), self.recording.rate
        else:
            rate, hiss = RATE, signals.noise(SECONDS, RATE, seed=self.seed, level=SENSOR_NOISE_MV)
            clean = signals.ecg(SECONDS, RATE, seed=self.seed) + hiss
            hum = signals.hum(SECONDS, RATE, hz + self.mistuning, harmonics=self.harmonics, seed=self.seed)
            noisy = signals.mix(clean, hum, self.snr)
        tracked = Chain([Hum()], rate).process(noisy)
        if self.mains == "auto":
            hz = _mains_hz(_spectrum("input", noisy, rate))
        t = np.arange(len(noisy)) / rate
        quadrature = np.column_stack([np.cos(2 * np.pi * hz * t), np.sin(2 * np.pi * hz * t)])
        outputs = {
            "input": noisy,
            "notch": lfilter(*iirnotch(hz, hz / self.notch_width, rate), noisy),
            "two-weight LMS": Chain([LMS(taps=1, mu=self.mu)], rate).process(noisy, quadrature),
            "tracker": tracked,
        }
        settled, shown = slice(len(t) // 2, None), slice(-round(SHOWN_S * rate), None)
        spectra = [_spectrum(name, x[settled], rate) for name, x in outputs.items()]
        filters = list(outputs)[1:]
        if clean is None:
            unit, title, differences = "Value", "What each took out", {name: noisy - outputs[name] for name in filters}
            lines = {curve.label: _near(curve, hz).max() for curve in spectra}
            figures = {f"{hz:g} Hz lowered, {name}": Figure(lines["input"] - lines[name], "dB") for name in filters}
        else:
            unit, title = "Voltage (mV)", "Error against the true ECG, one under the other"
            differences = {name: outputs[name] - clean for name in filters}
            figures = {f"SNR, {name}": Figure(snr_db(clean[settled], x[settled]), "dB") for name, x in outputs.items()}
        traces, errors = (
            stacked(t[shown], {name: (x[shown], COLOURS[name]) for name, x in group.items()})
            for group in (outputs, differences)
        )
        return Result(
            [
                Panel("Before and after, one under the other", "Time (s)", unit, traces, wide=True),
                Panel(title, "Time (s)", unit, errors),
                Panel("Spectra", "Frequency (Hz)", "Power (dB)", spectra),
            ],
            figures,
        )
