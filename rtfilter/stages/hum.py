"""The mains hum canceller: it finds the hum, predicts it, and subtracts the prediction."""

import math

import numpy as np

from rtfilter.engine.arrays import copy, zeros
from rtfilter.engine.block import Block, Format
from rtfilter.engine.delay import DelayLine
from rtfilter.engine.parameters import parameter
from rtfilter.engine.stage import Readings, Rehearsal, Stage, State
from rtfilter.engine.struct import Struct
from rtfilter.stages.hum_comb import whole_groups
from rtfilter.stages.hum_search import Search
from rtfilter.stages.hum_tracker import Tracker

MAINS_HZ = {"auto": (50.0, 60.0), "50": (50.0,), "60": (60.0,)}
HOP_S = 0.02  # a quarter of the window, and the life of one prediction
FADE_S = 0.002  # from one prediction to the next
SEARCH_RATE = 4000  # at least: sums of samples at this rate hold the lowest harmonics within 1 dB
LEVEL_S = 5.0  # the signal's level is remembered across pauses
LOOK_AHEAD_S = 3.0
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


class Canceller(Struct):
    """One channel."""

    def __init__(self, stage: Hum, rate: float) -> None:
        self.rate, self.stride = np.float64(rate), max(int(rate // SEARCH_RATE), 1)
        self.hop = self.stride * round(HOP_S * rate / self.stride)
        self.fade = math.ceil(FADE_S * rate)
        nominals = MAINS_HZ[stage.mains]
        self.searches = [Search(hz, rate / self.stride, self.hop / rate) for hz in nominals]
        self.tracker = Tracker(stage.harmonics, min(nominals), rate, self.hop)
        self.recent = DelayLine(1, self.tracker.window, self.hop)
        self.coarse = DelayLine(1, self.tracker.window // self.stride + 1, self.hop)
        self.position, self.heard = 0, 0
        self.level = np.float64(0)
        self.cancelling, self.locks = False, 0
        self.wave, self.tail = zeros(whole_groups(self.hop + self.fade)), zeros(self.fade)

    def process(self, samples: np.ndarray) -> None:
        start = 0
        while start < samples.size:
            if self.position == self.hop:
                self.next_hop()
            piece = samples[start : start + self.hop - self.position]
            self.recent.advance(piece.size)
            copy(piece, self.recent.latest(0, piece.size, 0))
            if self.cancelling:
                wave = self.wave[self.position :]
                for i in range(piece.size):
                    piece[i] -= wave[i]
            self.position += piece.size
            self.heard += piece.size
            start += piece.size

    def next_hop(self) -> None:
        tracker = self.tracker
        self.position = 0
        self.decimate()
        if tracker.count:
            tracker.advance()
        if self.heard >= tracker.window:
            if tracker.count:
                tracker.update(self.recent.latest(0, tracker.window, 0))
            self.search()
        self.predict()

    def decimate(self) -> None:
        stride, count = self.stride, self.hop // self.stride
        self.coarse.advance(count)
        fine, coarse = self.recent.latest(0, self.hop, 0), self.coarse.latest(0, count, 0)
        for i in range(count):
            group, total = fine[i * stride : (i + 1) * stride], 0.0
            for j in range(stride):
                total += group[j]
            coarse[i] = total / stride

    def search(self) -> None:
        delay_s = -(self.stride - 1) / 2 / self.rate
        for search in self.searches:
            search.listen(self.coarse.latest(0, self.coarse.history, 0))
        heard = self.searches[0]
        self.level += (heard.comb.power - self.level) * max(1 / heard.frames, self.hop / self.rate / LEVEL_S)
        for search in self.searches:
            if self.tracker.count and self.tracker.absent_s:
                search.usable = min(search.usable, int(self.tracker.absent_s / search.hop_s) + 2)
            if search.find(max(self.level, search.comb.power)) and self.tracker.misses(search, delay_s):
                self.tracker.start(search, delay_s)
                self.locks += 1

    def predict(self) -> None:
        tracker, wave, tail = self.tracker, self.wave, self.tail
        present = tracker.count > 0 and not tracker.absent_s
        copy(wave[self.hop : self.hop + self.fade], tail)
        self.cancelling = present or tail[0] != 0
        if self.cancelling:
            if present:
                tracker.predict(wave)
            else:
                for i in range(wave.size):
                    wave[i] = 0
            for i in range(tail.size):
                wave[i] += (tail[i] - wave[i]) * np.float32(1 - (i + 1) / tail.size)

    def turn_round(self) -> None:
        """Makes ready for the same samples in reverse order, the last one first. Runs in Python."""
        self.tracker.reverse((self.position - 1 + self.hop) / self.rate)
        for search in self.searches:
            search.usable = 0
        self.position, self.heard = self.hop, 0
        self.wave[:] = 0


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
        found = [(tracker.power, tracker.hz) for tracker in trackers if tracker.count and not tracker.absent_s]
        power, hz = max(found, default=(0.0, 0.0))
        return {"frequency_hz": hz, "level_db": 10 * math.log10(power / 2) if power > 0 else NO_HUM_DB}
