"""Reading a ring at another rate, and on another clock, than its writer's."""

import numpy as np

from rtfilter.engine.arrays import zeros
from rtfilter.engine.drift import WINDOW_S, Drift
from rtfilter.engine.interpolation import Interpolator
from rtfilter.engine.native import load_acquire, store_release
from rtfilter.engine.ring import MIRROR, PIECE, Ring
from rtfilter.engine.struct import Struct
from rtfilter.errors import RtfilterError

SPLICE_S = 0.003  # the fade that hides a jump or a gap
HISTORY, FORGIVEN = 20, 2  # windows that set the delay, and how many of the worst do not: one stall spans two
MAX_DELAY_S = 0.2
# A sound server's spells of slight lateness come back every few seconds or minutes, so they are remembered for longer.
SLIGHT_S, SLIGHT_MEMORY_S = 0.04, 600.0
SKIP_S = 0.02  # a larger surplus of delay is skipped, a smaller one is played off
MAX_BEND = 0.003  # 5 cents of pitch, to play off a surplus
PULL_S = 1.0  # the time constant of that
SLACK_S = 0.006  # by which an aligned reader may be off: any move makes a canceller learn anew


class Reader(Struct):
    """Resamples a ring into `rows`. Where the ring has nothing, it fades to silence."""

    def __init__(self, ring: Ring, rate: float) -> None:
        self.ring, self.rate = ring, np.float64(rate)
        self.nominal = self.step = np.float64(ring.rate / rate)
        self.interpolator = Interpolator(float(self.step))
        if 2 * self.interpolator.reach > MIRROR:
            raise RtfilterError(f"cannot play {ring.rate:g} Hz on a device at {rate:g} Hz; choose a faster device")
        self.position, self.delay = (
            np.float64(0),
            np.float64(0),
        )  # in the ring's frames; in seconds behind a live writer
        self.rows = zeros((len(ring.rows), PIECE))
        self.last, self.held = zeros(len(ring.rows)), zeros(len(ring.rows))
        self.splice, self.splice_step = 0.0, 1 / (SPLICE_S * rate)  # the share of `held` in the output
        self.starved = True
        self.gaps = 0

    def jump(self, position: float) -> None:
        self.position = np.float64(position)
        self.begin_splice()

    def begin_splice(self) -> None:
        self.splice = 1.0
        for row in range(self.last.size):
            self.held[row] = self.last[row]

    def resample(self, frames: int, waits: bool) -> None:
        """Fills `rows[:, :frames]`. With nothing to read, the position stands still if it `waits`, or else runs on."""
        ring, reach, head = self.ring, self.interpolator.reach, self.ring.head()
        oldest = max(head + 2 * PIECE - ring.size + reach, 0)
        for i in range(frames):
            index = int(self.position)
            starved = not oldest <= self.position < head - reach
            if starved != self.starved:
                self.starved = starved
                self.gaps += starved
                self.begin_splice()
            centre, fraction = (index - reach + 1) % ring.size + reach - 1, self.position - index
            for row in range(self.last.size):
                value = np.float32(0) if starved else self.interpolator.read(ring.rows[row], centre, fraction)
                self.rows[row, i] = self.last[row] = value + self.splice * (self.held[row] - value)
            self.splice = max(self.splice - self.splice_step, 0.0)
            if not (starved and waits):
                self.position += self.step

    def steer(self, frames: int, now: float) -> None:
        """Called once per callback, with all the frames that it is about to `fill`."""
        raise NotImplementedError

    def fill(self, frames: int) -> None:
        raise NotImplementedError


class Leader(Reader):
    """Sets the pace itself, for a writer that keeps ahead of `position`."""

    def __init__(self, ring: Ring, rate: float) -> None:
        super().__init__(ring, rate)
        self.cue = zeros(1, np.int64)

    def skip_to(self, frame: int) -> None:
        store_release(self.cue, 0, frame)

    def steer(self, frames: int, now: float) -> None:
        cue = load_acquire(self.cue, 0)
        if self.position < cue:
            self.jump(cue)

    def fill(self, frames: int) -> None:
        self.resample(frames, True)


class Follower(Reader):
    """Trails a live writer by a steady time. It goes by the two clocks, so a stall leaves no extra delay behind.

    The delay is `margin_s` more than the writer's recent lateness calls for. If `aligned`, it is `margin_s` and no
    more, and the ratio is kept as still as possible: a reference must not move against its primary.
    """

    def __init__(self, ring: Ring, rate: float, margin_s: float, aligned: bool = False) -> None:
        super().__init__(ring, rate)
        self.position = np.float64(-np.inf)  # silent until the first window has ended
        self.margin = self.delay = np.float64(margin_s)
        self.aligned = aligned
        self.drift = Drift()
        self.frames = self.window_start = self.window_head = self.window_gaps = self.windows = 0
        self.own_origin: float = np.float64(np.inf)
        self.writer_origin: float = np.float64(np.inf)
        self.lead = np.float64(-np.inf)  # the most by which our count of seconds was ahead of the writer's
        self.needs = zeros(HISTORY, np.float64)
        self.recurring: float = np.float64(0)

    def steer(self, frames: int, now: float) -> None:
        before, ring = self.frames, self.ring
        self.frames += frames
        head = ring.head()
        if head and ring.origin():
            self.own_origin = min(self.own_origin, now - self.frames / self.rate)
            self.writer_origin = min(self.writer_origin, ring.origin())
            self.lead = max(self.lead, self.frames / self.rate - head / ring.rate)
        elapsed = (self.frames - self.window_start) / self.rate
        if elapsed < WINDOW_S:
            return
        if head > self.window_head and self.own_origin < np.inf:  # a writer that stands still says nothing
            self.drift.observe(self.own_origin - self.writer_origin, elapsed)
            if not self.aligned:
                self.choose_delay()
            self.aim((before / self.rate + self.drift.offset - self.delay) * ring.rate)
        self.window_start, self.window_head, self.window_gaps = self.frames, head, self.gaps
        self.own_origin = self.writer_origin = np.float64(np.inf)
        self.lead = np.float64(-np.inf)

    def choose_delay(self) -> None:
        needs = self.needs
        # At least a block, because as the clocks drift, our callback will at times come just before the writer's.
        needs[self.windows % HISTORY] = max(self.lead + self.own_origin - self.writer_origin, self.ring.block_s)
        self.windows += 1
        count, chosen = min(self.windows, HISTORY), 0.0
        for need in needs[:count]:
            worse = 0
            for other in needs[:count]:
                worse += other >= need
            if worse > min(FORGIVEN, count // 3):
                chosen = max(chosen, need)
        self.recurring *= 1 - WINDOW_S / SLIGHT_MEMORY_S
        if count == HISTORY and chosen < SLIGHT_S:  # a stream's start is no guide
            self.recurring = max(self.recurring, chosen)
        needed = min(max(chosen, self.recurring), MAX_DELAY_S)
        self.delay = needed + self.margin + self.interpolator.reach / self.ring.rate

    def aim(self, target: float) -> None:
        error = float((target - self.position) / self.ring.rate)
        if self.aligned:
            skips, bend = abs(error) > SLACK_S, 0.0
        else:
            skips = abs(error) > SKIP_S or (error < -float(self.margin) and self.gaps > self.window_gaps)
            bend = min(max(error / PULL_S, -MAX_BEND), MAX_BEND)
        if skips:
            self.gaps += not self.starved
            self.jump(target)
        self.step = self.nominal * (1 + self.drift.believed() + (0.0 if skips else bend))

    def fill(self, frames: int) -> None:
        self.resample(frames, False)
