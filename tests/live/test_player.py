import numpy as np
import pytest

from rtfilter.io.player import Player
from tests.live.signals import level_db, tones
from tests.sound_servers import wait_for


@pytest.fixture
def player(pulseaudio):
    player = Player()
    yield player
    player.stop()


def test_plays_at_any_rate_and_switches_sounds_in_place(pulseaudio, player):
    player.play(tones(700, rate=22050), 22050, start=22050)
    wait_for(lambda: abs(level_db(pulseaudio.record("spk.monitor", 0.2), 700)) < 0.5)
    position, other = player.position, np.tile(tones(3000, rate=22050)[:, None], 6)
    assert position > 22050
    player.play(lambda first, frames: other[first : first + frames], 22050, start=position)
    wait_for(lambda: abs(level_db(pulseaudio.record("spk.monitor", 0.2), 3000)) < 0.5)
    assert player.playing and player.position > position
    player.seek(50 * 22050)
    assert player.position >= 50 * 22050
    player.stop()
    assert not player.playing
    wait_for(lambda: not pulseaudio.record("spk.monitor", 0.1).any())


def test_loops_within_a_stretch_and_otherwise_ends(player):
    player.play(tones(700, 1), 48000, start=30000, end=36000, loop_from=24000)
    seen = []
    wait_for(lambda: seen.append(player.position) or np.sum(np.diff(seen) < 0) >= 2, "two rounds")
    assert min(seen) >= 24000 and max(seen) <= 36000 and player.playing
    player.play(tones(700, 1), 48000, start=40000)
    wait_for(lambda: not player.playing)
    assert player.position == 48000 and player.error is None


@pytest.mark.parametrize("loop_from", [None, 0])
def test_an_empty_sound_ends(player, loop_from):
    player.play(np.zeros((0, 2)), 48000, loop_from=loop_from)
    wait_for(lambda: not player.playing)
    assert player.error is None


def test_a_source_that_fails_ends_the_sound_and_is_reported(player):
    player.play(lambda first, frames: 1 / 0, 48000)
    wait_for(lambda: not player.playing)
    assert isinstance(player.error, ZeroDivisionError)
