"""Noise cancelling in a cockpit (Widrow and others, 1975)."""

import numpy as np

from rtfilter.chain import Chain
from rtfilter.engine.parameters import parameter
from rtfilter.lab import signals
from rtfilter.lab.demo import Demo, Figure, Progress, Result, Sounds
from rtfilter.lab.measuring import learn_then_freeze, power_curve
from rtfilter.lab.metrics import snr_db
from rtfilter.lab.plot_data import Panel, Series, upright
from rtfilter.lab.takes import Take
from rtfilter.stages.lms import NLMS
from rtfilter.stages.rls import RLS

RATE, LEARNED_S, HELD_OUT_S = 8000, 7, 3
CABIN_S, CURVE_S = 0.004, 0.1


class Pilot(Demo):
    """The pilot's microphone hears a voice under the engine. A second microphone hears the engine alone, but not as it
    sounds after crossing the cabin, so subtracting it does not help. The filter learns the cabin: it can lower the
    output's power only by removing what the two microphones share, and that leaves the voice. The voice also jostles
    the weights, so a larger step learns sooner but leaves more noise. For the last three seconds the weights are
    frozen. Listen before and after, then let the voice leak into the reference, and hear it cancelled too.
    """

    name = "pilot"
    title = "The pilot: engine noise cancelled from a reference"

    algorithm: str = parameter("nlms", "How the filter learns", choices=("nlms", "rls"))
    taps: int = parameter(32, "Length of the filter; the cabin has 32", low=1, high=128, unit="samples")
    mu: float = parameter(0.02, "Step size of NLMS", low=0.0005, high=1, logarithmic=True, live=True)
    snr: float = parameter(-10.0, "The voice over the engine", low=-30, high=20, unit="dB", live=True)
    leak: float = parameter(0.0, "Share of the voice that reaches the reference", low=0, high=1, live=True)

    def experiment(self, progress: Progress) -> Result:
        seconds, learned = LEARNED_S + HELD_OUT_S, LEARNED_S * RATE
        voice, engine = (
            signals.speech(seconds, RATE, seed=self.seed),
            signals.engine_noise(seconds, RATE, seed=self.seed),
        )
        cabin = signals.room_response(CABIN_S, RATE, delay_s=CABIN_S / 8, seed=self.seed)
        engine *= signals.rms(voice) / signals.rms(signals.through(engine, cabin)) * 10 ** (-self.snr / 20)
        primary, reference = voice + signals.through(engine, cabin), engine + self.leak * voice
        stage = NLMS(taps=self.taps, mu=self.mu) if self.algorithm == "nlms" else RLS(taps=self.taps, forgetting=1)
        output, weights = learn_then_freeze(Chain([stage], RATE), primary, reference, learned, 120)
        t, size = signals.times(seconds, RATE), round(CURVE_S * RATE)
        waves = [
            Series("microphone", t, primary, "orange"),
            Series("output", t, output),
            Series("the voice alone", t, voice, "ink"),
        ]
        left = [
            power_curve("in the microphone", primary - voice, size, "orange", RATE),
            power_curve("in the output", output - voice, size, "blue", RATE),
        ]
        left.append(upright("frozen", LEARNED_S, (left[1].y.min(), left[0].y.max())))
        taps = [
            Series("cabin", np.arange(len(cabin)), cabin, "grey", "marks", still=True),
            Series("filter", np.arange(self.taps), weights),
        ]
        held_out, figures = Take(primary[learned:], voice[learned:], RATE), {}
        for when, x in {"before": primary, "after plain subtraction": primary - reference, "after": output}.items():
            figures[f"Held-out SNR {when}"] = held_out.snr(x[learned:])
        late = slice(learned - HELD_OUT_S * RATE, learned)
        figures[f"SNR in the last {HELD_OUT_S} s of learning"] = Figure(snr_db(voice[late], output[late]), "dB")
        panels = [
            Panel("The voice comes out of the noise", "Time (s)", "Amplitude", waves, wide=True),
            Panel("Noise that is left", "Time (s)", "Power (dB)", left),
            Panel("The cabin and what the filter learned", "Tap", "Weight", taps),
        ]
        return Result(panels, figures, Sounds({"Microphone": primary, "Output": output, "Voice alone": voice}, RATE))
