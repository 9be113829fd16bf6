"""The mains hum canceller: it finds the hum, predicts it, and subtracts the prediction."""

import math

import numpy as np

from rtfilter.engine.arrays import copy, zeros
from rtfilter.engine.block import Block, Format
from rtfilter.engine.delay import DelayLine
from rtfilter.engine.jit import inlined
from rtfilter.engine.parameters import parameter
from rtfilter.engine.stage import Readings, Rehearsal, Stage, State
from rtfilter.engine.struct import Struct
from rtfilter.stages.hum_comb import power, whole_groups
from rtfilter.stages.hum_gate import GATE_RATE, Gate
from rtfilter.stages.hum_search import Search
from rtfilter.stages.hum_tracker import Tracker

MAINS_HZ = {"auto": (50.0, 60.0), "50": (50.0,), "60": (60.0,)}
HOP_S = 0.02  # a quarter of the window, and the life of one prediction
FADE_S = 0.002  # from one prediction to the next
SEARCH_RATE = 4000  # at least: sums of samples at this rate hold the lowest harmonics within 1 dB
LEVEL_S = 5.0  # the signal's level is remembered across pauses
LOOK_AHEAD_S = 3.0
PROBATION_S = 0.7  # hum that is gone again so soon was a drum or a bass note,
WARY_S = 30.0  # and for this long the next must prove itself before anything is subtracted
NO_HUM_DB = -200.0


class Hum(Stage):
    """Subtracts mains hum and buzz with no delay and no notches. Input without hum passes untouched."""

    name = "hum"
    mains: str = parameter("auto", "Mains frequency in Hz; auto finds 50 or 60", choices=tuple(MAINS_HZ))
    harmonics: int = parameter(170, "Most harmonics to remove; 170 reach above 8 kHz", low=1, high=400)

    @property
    def look_ahead_s(self) -> float:
        return LOOK_AHEAD_S

    def build(self, format: Format) -> State:
        return HumState(self, format)


@inlined
def _mean(samples: np.ndarray) -> float:
    total = 0.0
    for i in range(samples.size):
        total += samples[i]
    return total / samples.size


class Canceller(Struct):
    """One channel."""

    def __init__(self, stage: Hum, rate: float) -> None:
        self.rate, self.stride = np.float64(rate), max(int(rate // SEARCH_RATE), 1)
        self.step = self.stride * max(round(rate / self.stride / GATE_RATE), 1)
        self.hop = self.step * round(HOP_S * rate / self.step)
        self.fade = math.ceil(FADE_S * rate)
        self.hop_s = np.float64(self.hop / rate)
        nominals, delay_s = MAINS_HZ[stage.mains], (1 - self.stride) / 2 / rate
        self.searches = [Search(hz, rate / self.stride, self.hop_s, delay_s) for hz in nominals]
        self.tracker = Tracker(stage.harmonics, min(nominals), rate, self.hop_s)
        self.recent = DelayLine(1, self.tracker.window, self.hop)
        self.coarse = DelayLine(1, self.tracker.window // self.stride + 1, self.hop)
        self.position, self.heard = 0, 0
        self.level = np.float64(0)
        self.gate = Gate()
        self.gain, self.locks, self.wary_s = 0, 0, np.float64(0)
        self.wave, self.tail = zeros(whole_groups(self.hop + self.fade)), zeros(self.fade)

    def process(self, samples: np.ndarray) -> None:
        start = 0
        while start < samples.size:
            if self.position == self.hop:
                self.next_hop()
            end = self.hop if not self.tracker.present else (self.position // self.step + 1) * self.step
            piece = samples[start : start + end - self.position]
            self.recent.advance(piece.size)
            copy(piece, self.recent.latest(0, piece.size, 0))
            self.subtract(piece, self.wave[self.position :])
            self.position += piece.size
            self.heard += piece.size
            start += piece.size
            if self.tracker.present and self.position == end:
                self.gate.weigh(_mean(self.recent.latest(0, self.step, 0)), _mean(self.wave[end - self.step : end]))

    def subtract(self, piece: np.ndarray, wave: np.ndarray) -> None:
        wanted, done = self.fade if self.tracker.present and not self.gate.shut else 0, 0
        while self.gain != wanted and done < piece.size:
            self.gain += 1 if wanted else -1
            piece[done] -= wave[done] * np.float32(self.gain / self.fade)
            done += 1
        if wanted:
            piece, wave = piece[done:], wave[done:]
            for i in range(piece.size):
                piece[i] -= wave[i]

    def next_hop(self) -> None:
        tracker = self.tracker
        self.position = 0
        self.decimate()
        if tracker.count:
            tracker.advance()
        if self.heard >= tracker.window:
            if tracker.count:
                tracker.update(self.recent.latest(0, tracker.window, 0))
                if not tracker.present and tracker.age_s < PROBATION_S:
                    self.wary_s = WARY_S
            self.search()
        self.predict()

    def decimate(self) -> None:
        stride, count = self.stride, self.hop // self.stride
        self.coarse.advance(count)
        fine, coarse = self.recent.latest(0, self.hop, 0), self.coarse.latest(0, count, 0)
        for i in range(count):
            coarse[i] = _mean(fine[i * stride : (i + 1) * stride])

    def search(self) -> None:
        for search in self.searches:
            search.listen(self.coarse.latest(0, self.coarse.history, 0))
        self.wary_s -= self.hop_s
        heard = self.searches[0]
        self.level += (heard.comb.power - self.level) * max(1 / heard.frames, self.hop_s / LEVEL_S)
        for search in self.searches:
            if self.tracker.count and self.tracker.absent_s:
                search.usable = min(search.usable, int(self.tracker.absent_s / search.hop_s) + 2)
            if search.find(self.level, self.wary_s <= 0) and self.tracker.misses(search):
                self.tracker.start(search, self.level)
                self.tracker.update(self.recent.latest(0, self.tracker.window, 0))
                self.gate.restart()
                self.locks += 1

    def predict(self) -> None:
        tracker, wave, tail = self.tracker, self.wave, self.tail
        copy(wave[self.hop : self.hop + self.fade], tail)
        if tracker.present:
            tracker.predict(wave)
            self.gate.learn(2 * power(tracker.phasors[0]) > tracker.power)
            if self.gain:
                for i in range(tail.size):
                    wave[i] += (tail[i] - wave[i]) * np.float32(1 - (i + 1) / tail.size)
        else:
            copy(tail, wave)
            self.gate.restart()

    def turn_round(self) -> None:
        """Makes ready for the same samples in reverse order, the last one first. Runs in Python."""
        self.tracker.turn_round((self.position - 1 + self.hop) / self.rate)
        for search in self.searches:
            search.usable = 0
        self.position, self.heard = self.hop, 0
        self.gate.samples = 0


class HumState(State):
    def __init__(self, stage: Hum, format: Format) -> None:
        self.cancellers = [Canceller(stage, format.rate) for _ in range(format.channels)]

    def process(self, block: Block) -> None:
        for channel in range(block.channels):
            self.cancellers[channel].process(block.channel(channel))

    def prime(self, signal: np.ndarray, reference: np.ndarray, rehearse: Rehearsal) -> None:
        """Runs through the opening and back again, and so arrives at its first sample locked."""
        for direction in 1, -1:
            if direction == 1 or any(canceller.locks for canceller in self.cancellers):
                rehearse(signal[::direction], reference[::direction])
            for canceller in self.cancellers:
                canceller.turn_round()

    def readings(self) -> Readings:
        trackers = [canceller.tracker for canceller in self.cancellers]
        found = [(tracker.power, tracker.hz) for tracker in trackers if tracker.present]
        strongest, hz = max(found, default=(0.0, 0.0))
        return {"frequency_hz": hz, "level_db": 10 * math.log10(strongest / 2) if strongest > 0 else NO_HUM_DB}
