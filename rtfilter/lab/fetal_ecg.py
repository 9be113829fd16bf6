"""Cancelling the mother's heartbeat to reveal the baby's (Widrow and others, 1975)."""

import numpy as np

from rtfilter.chain import Chain
from rtfilter.engine.block import MAX_REFERENCES
from rtfilter.engine.parameters import parameter
from rtfilter.errors import RtfilterError
from rtfilter.lab import signals
from rtfilter.lab.demo import Figure, Progress, Result
from rtfilter.lab.plot_data import Colour, Panel, Series, decibels
from rtfilter.lab.recording import SENSOR_NOISE_MV, Recording, RecordingDemo
from rtfilter.stages.rls import RLS

RATE, SECONDS, SHOWN_S = 250, 10, 10.0
CHEST_LEADS = 3
BAND_HZ = (3.0, 80.0)  # below is the baseline's drift, above is muscle noise
SLOWEST_S = 1.5  # any stretch this long holds a beat
QRS_S = 0.04
REFRACTORY_S = 0.25  # no heart beats again sooner


def find_beats(x: np.ndarray, rate: float) -> np.ndarray:
    """The samples at which the dominant heart beats, whoever's it is."""
    from scipy.signal import find_peaks

    energy = np.convolve(x**2, np.hanning(round(QRS_S * rate) | 1), "same")
    tallest = [piece.max() for piece in np.array_split(energy, max(int(len(x) / rate / SLOWEST_S), 1))]
    return find_peaks(energy, height=0.3 * np.median(tallest), distance=REFRACTORY_S * rate)[0]


def heart_rate(beats: np.ndarray, rate: float) -> float:
    """Beats a minute, leaving out the gaps that a missed or a false beat makes."""
    gaps = np.diff(beats) / rate
    if len(gaps) < 2:
        raise RtfilterError("no heartbeat was found; check the leads' numbers and the sampling rate")
    return float(60 / gaps[np.abs(gaps / np.sort(gaps)[len(gaps) // 2] - 1) < 0.25].mean())


def _height(x: np.ndarray, beats: np.ndarray, others: np.ndarray, rate: float) -> float:
    """The typical peak of `x` at those beats that the other heart does not overlap."""
    apart = beats[np.abs(beats[:, None] - others).min(axis=1) > 2 * QRS_S * rate]
    reach = round(QRS_S * rate / 2)
    return float(
        np.median([np.abs(x[max(beat - reach, 0) : beat + reach]).max() for beat in (apart if len(apart) else beats)])
    )


class FetalEcg(RecordingDemo):
    """An electrode on the abdomen hears two hearts, and the mother's is much the stronger. Electrodes on her chest hear
    only hers, each from another side. From them the filter learns to imitate her beat on the abdomen and takes it away,
    which it learns within her first beat. What remains is the baby, at nearly twice her rate, even where the two beats
    fall together. The same detector marks the beats in the chest lead and in the output.
    """

    name = "fetal-ecg"
    title = "Foetal ECG: the mother's heartbeat cancelled"

    taps: int = parameter(4, "Length of the filter on each chest lead", low=1, high=64, unit="samples", live=True)
    forgetting: float = parameter(0.9999, "The RLS filter's weight of the past", low=0.99, high=1)
    mother: float = parameter(78.0, "The generated mother's beats a minute", low=50, high=120)
    baby: float = parameter(140.0, "The generated baby's beats a minute", low=100, high=190)
    abdominal: int = parameter(1, "The abdominal channel of your own recording", low=1, high=64)
    chest: tuple[int, ...] = parameter((), "Its chest channels; the last three if empty", kind=int, low=1, high=64)

    def check(self) -> None:
        if len(self.chest) > MAX_REFERENCES or self.abdominal in self.chest:
            raise RtfilterError(f"chest is {self.chest}; give up to {MAX_REFERENCES} leads, without the abdominal one")

    def _generated(self) -> Recording:
        random = self.random()
        chest = [signals.ecg(SECONDS, RATE, self.mother, lead=lead, seed=self.seed) for lead in range(CHEST_LEADS)]
        mother = sum(signals.through(x, random.uniform(0.3, 1, 3) / (1 + lead) ** 2) for lead, x in enumerate(chest))
        baby = signals.ecg(SECONDS, RATE, self.baby, seed=self.take_seed(1))
        breathing = signals.tone(SECONDS, RATE, 0.25, level=0.05)
        leads = np.column_stack([0.6 * mother / np.abs(mother).max() + 0.15 * baby + breathing, *chest])
        return Recording(leads + random.normal(0, SENSOR_NOISE_MV, leads.shape), RATE)

    def _leads(self, recording: Recording) -> np.ndarray:
        """(frames, leads): the abdominal lead, then the chest leads."""
        abdominal, chest = (self.abdominal, self.chest) if self.recording else (1, ())
        others = [number for number in range(1, recording.samples.shape[1] + 1) if number != abdominal]
        if not others:
            raise RtfilterError("the recording has one lead; it needs an abdominal lead and at least one chest lead")
        return np.column_stack([recording.lead(number) for number in (abdominal, *(chest or others[-CHEST_LEADS:]))])

    def experiment(self, progress: Progress) -> Result:
        from scipy.signal import butter, sosfiltfilt

        recording = self.recording or self._generated()
        rate, chain = recording.rate, Chain([RLS(taps=self.taps, forgetting=self.forgetting, delta=1)], recording.rate)
        leads = sosfiltfilt(butter(2, BAND_HZ, "bandpass", fs=rate, output="sos"), self._leads(recording), axis=0)
        abdomen, chest = leads[:, 0], leads[:, 1:]
        # The chest leads run ahead by half the filter, since the abdomen may hear the beat first.
        ahead = np.pad(chest / chest.std(axis=0), ((0, self.taps // 2), (0, 0)), "edge")[self.taps // 2 :]
        output = chain.process(abdomen, ahead).astype(float)
        mother, baby = (find_beats(x, rate) for x in (chest[:, 0], output))
        figures = {
            "Mother's heart rate": Figure(heart_rate(mother, rate), "a minute"),
            "Baby's heart rate": Figure(heart_rate(baby, rate), "a minute"),
        }
        for when, x in {"before": abdomen, "after": output}.items():
            ratio = _height(x, baby, mother, rate) / _height(x, mother, baby, rate)
            figures[f"Baby's beats over the mother's, {when}"] = Figure(float(decibels(ratio**2)), "dB")
        t, unit = (
            np.arange(min(len(output), round(SHOWN_S * rate))) / rate,
            "Value" if self.recording else "Voltage (mV)",
        )

        def trace(title: str, x: np.ndarray, colour: Colour, whose: str = "", beats: np.ndarray = mother[:0]) -> Panel:
            x, beats = x[: len(t)], beats[beats < len(t)]
            marks = (
                [Series(f"{whose} beats", t[beats], np.full(len(beats), x.max() + 0.1 * np.ptp(x)), "red", "marks")]
                if whose
                else []
            )
            series = [Series("signal", t, x, colour), *marks]
            return Panel(title, "Time (s)", unit, series, wide=True)

        panels = [
            trace("A chest lead: the mother", chest[:, 0], "green", "mother's", mother),
            trace("The abdominal lead: both", abdomen, "orange"),
            trace("The output: the baby", output, "blue", "baby's", baby),
        ]
        return Result(panels, figures)
