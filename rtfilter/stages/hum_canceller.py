"""Hum cancelling for one channel: it predicts the hum a hop ahead, and subtracts that as the samples come."""

import math

import numpy as np

from rtfilter.engine.arrays import copy, zeros
from rtfilter.engine.delay import DelayLine
from rtfilter.engine.jit import inlined
from rtfilter.engine.struct import Struct
from rtfilter.stages.hum_agility import Rhythm
from rtfilter.stages.hum_comb import ZERO, power, whole_groups
from rtfilter.stages.hum_gate import GATE_RATE, Gate
from rtfilter.stages.hum_search import SPANS, Search
from rtfilter.stages.hum_tracker import COAST_S, Tracker

HOP_S = 0.02  # a quarter of a frame
FADE_S = 0.002  # from one prediction to the next, and in and out
SEARCH_RATE = 4000  # at least: means of samples at this rate hold the lowest harmonics within 1 dB
LEVEL_S = 5.0  # the signal's level is remembered across pauses
MOST_LEVEL = 1e4  # times a frame's power: so that a bang cannot make all hum seem negligible for minutes
PROBATION_S = 0.7  # hum that is gone again so soon was a drum or a bass note,
WARY_S = 30.0  # and for this long the next must prove itself before anything is subtracted
GAP_S, LEAST_GAP = 0.01, 4  # no hum holds one value for so long: these are missing samples, or digital silence
LEAD_IN = 0.05  # of the hum's amplitude: a file that opens with less than this opens with a gap


@inlined
def _mean(samples: np.ndarray) -> float:
    total = 0.0
    for i in range(samples.size):
        total += samples[i]
    return total / samples.size


@inlined
def _leading(samples: np.ndarray, value: float, tolerance: float) -> int:
    """How many samples at the start have this value."""
    count = 0
    while count < samples.size and abs(samples[count] - value) <= tolerance:
        count += 1
    return count


class Canceller(Struct):
    """Works on a clock of its own, so block cuts do not matter: hops, made of the gate's steps, made of strides."""

    def __init__(self, nominals: tuple[float, ...], harmonics: int, rate: float) -> None:
        self.rate, self.stride = np.float64(rate), max(int(rate // SEARCH_RATE), 1)
        self.step = self.stride * max(round(rate / self.stride / GATE_RATE), 1)
        self.hop = self.step * round(HOP_S * rate / self.step)
        self.hop_s: float = np.float64(self.hop / rate)
        self.fade, self.least_gap = math.ceil(FADE_S * rate), max(round(GAP_S * rate), LEAST_GAP)
        delay_s = (1 - self.stride) / 2 / rate  # a mean stands for the middle of its stride
        self.searches = [Search(hz, rate / self.stride, self.hop_s, delay_s, turn) for turn, hz in enumerate(nominals)]
        self.tracker, self.gate = Tracker(harmonics, min(nominals), rate, self.hop_s), Gate()
        self.rhythm = Rhythm(self.hop_s, self.hop // self.step)
        self.recent = DelayLine(1, self.tracker.window, self.hop)
        self.coarse = DelayLine(1, self.tracker.window // self.stride + 1, self.hop // self.stride)
        self.wave, self.tail = zeros(whole_groups(self.hop + self.fade)), zeros(self.fade)
        self.position = 0  # in the hop
        self.unbroken = 0  # samples since the start, or since a gap
        self.gain = 0  # from 0 to `fade`
        self.in_gap, self.gap_value, self.gap_tolerance = False, 0.0, 0.0
        self.level = self.wary_s = self.gap_s = ZERO

    def process(self, samples: np.ndarray) -> None:
        while samples.size:
            if self.position == self.hop:
                self.next_hop()
            end = (self.position // self.step + 1) * self.step if self.tracker.present else self.hop
            piece = samples[: end - self.position]
            if self.in_gap:
                held = _leading(piece, self.gap_value, self.gap_tolerance)
                if held:
                    piece = piece[:held]
                else:  # the hum is taken to be back with the very first sample
                    self.in_gap, self.unbroken, self.gain = False, 0, self.fade * self.is_cancelling()
            self.recent.advance(piece.size)
            copy(piece, self.recent.latest(0, piece.size, 0))
            self.subtract(piece, self.wave[self.position :])
            self.position += piece.size
            self.unbroken += piece.size
            samples = samples[piece.size :]
            if self.position == end and self.tracker.present and not self.in_gap:
                self.end_step()

    @inlined
    def is_cancelling(self) -> bool:
        return self.tracker.present and not self.gate.shut

    @inlined
    def subtract(self, piece: np.ndarray, wave: np.ndarray) -> None:
        wanted, done = self.fade if self.is_cancelling() and not self.in_gap else 0, 0
        while self.gain != wanted and done < piece.size:
            self.gain += 1 if wanted else -1
            piece[done] -= wave[done] * np.float32(self.gain / self.fade)
            done += 1
        if wanted:
            piece, wave = piece[done:], wave[done:]
            for i in range(piece.size):
                piece[i] -= wave[i]

    def end_step(self) -> None:
        latest = self.recent.latest(0, self.least_gap, 0)
        if latest[0] == latest[-1] and _leading(latest, latest[0], 0.0) == latest.size:
            self.in_gap, self.gap_s, self.gap_value, self.gap_tolerance = True, 0.0, latest[0], 0.0
            self.break_off()
        else:
            predicted = self.wave[self.position - self.step : self.position]
            error, hum = self.gate.weigh(_mean(self.recent.latest(0, self.step, 0)), _mean(predicted))
            self.rhythm.notice(error, hum)

    def break_off(self) -> None:
        """What was heard so far does not join up with what comes next. Also runs in Python."""
        self.unbroken = 0
        self.gate.interrupt()
        for search in self.searches:
            search.usable = 0

    def next_hop(self) -> None:
        tracker = self.tracker
        self.position = 0
        self.decimate()
        if tracker.count:
            tracker.advance()
        if self.in_gap:
            self.gap_s += self.hop_s
            if self.gap_s > COAST_S:
                tracker.count, tracker.present = 0, False
        elif self.unbroken >= tracker.window:
            if tracker.count:
                self.track()
            self.search()
        self.predict()

    def decimate(self) -> None:
        stride, count = self.stride, self.hop // self.stride
        self.coarse.advance(count)
        fine, coarse = self.recent.latest(0, self.hop, 0), self.coarse.latest(0, count, 0)
        for i in range(count):
            coarse[i] = _mean(fine[i * stride : (i + 1) * stride])

    def track(self) -> None:
        tracker = self.tracker
        was_present = tracker.present
        tracker.update(self.recent.latest(0, tracker.window, 0))
        if was_present and not tracker.present:
            if tracker.age_s < PROBATION_S:
                self.wary_s = WARY_S
            for search in self.searches:  # or they would find the hum that has just gone
                search.usable = SPANS[0]

    def search(self) -> None:
        for search in self.searches:
            search.listen(self.coarse.latest(0, self.coarse.history, 0))
        first = self.searches[0]
        self.level += (first.comb.power - self.level) * max(1 / first.frames, self.hop_s / LEVEL_S)
        self.level = min(self.level, MOST_LEVEL * first.comb.power)
        self.wary_s -= self.hop_s
        for search in self.searches:
            if search.find(self.level, self.wary_s <= 0) and self.tracker.misses(search):
                self.tracker.start(search, self.level)
                self.gate.restart()
                self.rhythm.restart()
                self.track()

    def predict(self) -> None:
        tracker, wave, tail = self.tracker, self.wave, self.tail
        copy(wave[self.hop : self.hop + self.fade], tail)
        if not tracker.present:
            copy(tail, wave)  # to fade out on
            self.gate.restart()
            self.rhythm.restart()
            return
        tracker.predict(wave, 1 + self.rhythm.next_hop())
        self.gate.learn(2 * power(tracker.phasors[0]) > tracker.power)
        if self.gain and self.unbroken:
            for i in range(tail.size):
                wave[i] += (tail[i] - wave[i]) * np.float32(1 - (i + 1) / tail.size)

    def turn_round(self) -> None:
        """Makes ready for the same samples in reverse order, the last one first. Runs in Python."""
        self.tracker.turn_round((self.position - 1 + self.hop) / self.rate)
        self.position, self.gain = self.hop, 0
        self.in_gap, self.gap_s = self.tracker.present, 0.0
        self.gap_value, self.gap_tolerance = 0.0, LEAD_IN * math.sqrt(self.tracker.power)
        self.break_off()
