"""Two devices with clocks of their own, simulated, so that every figure has a known truth."""

import numpy as np
import pytest

from rtfilter.engine.callbacks import Intake, Playback
from rtfilter.engine.jit import compiled
from rtfilter.engine.readers import Follower
from rtfilter.engine.ring import Ring
from rtfilter.errors import RtfilterError

START_S = 1000.0  # as a real clock, it does not start at 0
TONE_HZ, AMPLITUDE = 440.0, 0.5


class Device:
    """Calls back after each block, late by a random time. After a stall it makes up the blocks, or loses them."""

    def __init__(self, rate=48000, block=128, ppm=0.0, jitter_s=2e-4, stall=(0, 0), makes_up=True):
        self.rate, self.block, self.ppm, self.jitter_s = rate, block, ppm, jitter_s
        self.stall, self.makes_up = stall, makes_up

    def calls(self, seconds, seed):
        """When each call comes, and the true time of its first frame."""
        period = self.block / (self.rate * (1 + self.ppm * 1e-6))
        due = np.arange(1, int(seconds / period)) * period + seed * 0.0011
        stalled = (self.stall[0] < due) & (due < self.stall[1])
        times = np.where(stalled, self.stall[1], due) + np.random.default_rng(seed).exponential(self.jitter_s, len(due))
        keep = ~stalled | self.makes_up
        return np.maximum.accumulate(times[keep]), due[keep] - period

    def frame_times(self, first):
        return first + np.arange(self.block) / (self.rate * (1 + self.ppm * 1e-6))


class Run:
    """The writer sends a tone. After each of the reader's calls, `delay` is how old the audio is that it reads."""

    def __init__(self, writer, reader, seconds, margin_s=0.003, aligned=False):
        ring = Ring(1, writer.rate, 2.0)
        self.follower = follower = Follower(ring, reader.rate, margin_s, aligned)
        playback = Playback(follower, 1)
        playback.mix[:] = 1
        write, read = compiled(Intake(ring).serve), compiled(playback.serve)
        (write_times, write_firsts), (self.times, read_firsts) = writer.calls(seconds, 1), reader.calls(seconds, 2)
        written = np.array([writer.frame_times(first) for first in write_firsts])
        tone = (AMPLITUDE * np.sin(2 * np.pi * TONE_HZ * written)).astype(np.float32)
        self.output, positions, sent = np.zeros((len(self.times), reader.block), np.float32), [], 0
        for block, now in zip(self.output, self.times, strict=True):
            while sent < len(tone) and write_times[sent] <= now:
                write(tone[sent], writer.block, START_S + write_times[sent])
                sent += 1
            read(block, reader.block, START_S + now)
            positions.append(follower.position)
        self.delay = read_firsts + reader.block / reader.rate - np.interp(positions, range(written.size), written.flat)
        self.rate = reader.rate

    def during(self, values, start, end):
        return values[(start <= self.times) & (self.times < end)]

    def distortion_db(self, start, end):
        """What a steady tone does not explain. Any three neighbouring samples of one obey a recurrence."""
        x = self.during(self.output, start, end).ravel().astype(float)
        assert x.std() == pytest.approx(AMPLITUDE / np.sqrt(2), rel=0.01)
        residue = x[2:] + x[:-2] - 2 * np.cos(2 * np.pi * TONE_HZ / self.rate) * x[1:-1]
        return 20 * np.log10(np.abs(residue).max() / AMPLITUDE)


@pytest.mark.parametrize("ppm", [-200, 200, 1000])
def test_two_devices_with_drifting_clocks_play_without_gaps_at_a_steady_delay(ppm):
    run = Run(Device(ppm=ppm), Device(block=256), 40)
    assert run.follower.gaps == 0
    assert run.distortion_db(1, 39) < -70
    assert np.ptp(run.during(run.delay, 10, 39)) < 0.0015  # uncorrected, 200 ppm is 6 ms
    assert run.during(run.delay, 10, 39).max() < 0.009


def test_large_blocks_that_slide_past_each_other_leave_no_gap():
    run = Run(Device(block=960, ppm=-1000, jitter_s=1e-5), Device(block=960, jitter_s=1e-5), 45)
    assert run.follower.gaps == 0


@pytest.mark.parametrize(("rate_in", "rate_out"), [(16000, 48000), (48000, 44100), (96000, 16000)])
def test_bluetooth_and_other_unequal_rates_keep_the_pitch(rate_in, rate_out):
    run = Run(Device(rate_in, 160, ppm=100), Device(rate_out, 2000), 8)
    assert run.follower.gaps == 0
    assert run.distortion_db(1, 7) < -65


@pytest.mark.parametrize("makes_up", [True, False])
@pytest.mark.parametrize("side", ["writer", "reader"])
def test_creeping_delay_comes_back_after_a_stall(side, makes_up):
    devices = {"writer": Device(), "reader": Device(), side: Device(stall=(4, 4.5), makes_up=makes_up)}
    run = Run(**devices, seconds=8)
    assert run.follower.gaps >= (side == "writer" or not makes_up)
    assert run.during(run.delay, 5.5, 7.5).max() < run.during(run.delay, 2, 4).max() + 0.001
    assert run.distortion_db(5.5, 7.5) < -70


def test_a_gap_is_faded_so_that_it_does_not_click():
    run = Run(Device(stall=(2, 2.3)), Device(), 4)
    assert not run.during(run.output, 2.1, 2.25).any()
    assert np.abs(np.diff(run.output.ravel())).max() < 1.3 * AMPLITUDE * 2 * np.pi * TONE_HZ / 48000


class LateInSpells(Device):
    def calls(self, seconds, seed):
        times, firsts = super().calls(seconds, seed)
        return np.where(times % 10 > 8, np.ceil(times / 0.02) * 0.02, times), firsts


def test_crackle_spells_of_lateness_cost_gaps_only_the_first_time():
    run = Run(LateInSpells(), Device(), 41)
    assert run.follower.gaps
    assert run.distortion_db(12, 40) < -70


def test_a_writer_that_is_often_late_gets_the_delay_it_needs():
    run = Run(Device(block=480, jitter_s=0.004), Device(), 12, margin_s=0.01)
    assert 0.02 < run.during(run.delay, 6, 11).mean() < 0.06
    assert np.mean(run.during(run.output, 3, 11) == 0) < 0.001


@pytest.mark.parametrize("ppm", [-200, 30, 200])
def test_two_devices_keep_a_reference_still_against_its_primary(ppm):
    run = Run(Device(ppm=ppm), Device(block=240), 40, margin_s=0.03, aligned=True)
    assert run.follower.gaps == 0
    assert np.ptp(run.during(run.delay, 20, 39)) * 48000 < 0.5  # uncorrected, 200 ppm is 180 samples
    assert run.during(run.delay, 1, 39) == pytest.approx(0.03, abs=0.001)


def test_a_reference_on_the_same_clock_does_not_move_at_all():
    run = Run(Device(), Device(block=240), 20, margin_s=0.03, aligned=True)
    assert np.ptp(run.during(run.delay, 1, 19)) * 48000 < 0.01


def test_a_reference_that_lost_audio_is_lined_up_again():
    run = Run(Device(stall=(4, 4.05), makes_up=False), Device(), 7, margin_s=0.03, aligned=True)
    assert run.during(run.delay, 5, 6.5) == pytest.approx(run.during(run.delay, 2, 4).mean(), abs=1e-4)


def test_an_absurd_ratio_of_rates_is_refused():
    with pytest.raises(RtfilterError, match="192000 Hz on a device at 1000 Hz"):
        Follower(Ring(1, 192000, 1), 1000, 0.01)
