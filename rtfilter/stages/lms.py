"""The least mean squares family: one update rule, with a choice of normalisation, signs and reference."""

from typing import ClassVar

import numpy as np

from rtfilter.engine.block import Block, Format
from rtfilter.engine.parameters import parameter
from rtfilter.engine.stage import Readings, Settings, State
from rtfilter.stages.adaptive import AdaptiveStage
from rtfilter.stages.lms_filter import LMSFilter
from rtfilter.stages.self_reference import CopyDetector


class LMS(AdaptiveStage):
    """Least mean squares (ADALINE): e = d - w.u, then w = (1 - leakage) w + mu e u.

    Stable for mu below about 2 / (taps * the reference's power). With `guarded`, mu is a share of half that bound
    instead. Widrow and Hoff, 1960; Widrow and others, "Adaptive noise cancelling", 1975.
    """

    name = "lms"
    normalised: ClassVar[bool] = False
    sign_of_error: ClassVar[bool] = False
    sign_of_data: ClassVar[bool] = False

    taps: int = parameter(32, "Length of the filter", low=1, high=16384, unit="samples", logarithmic=True)
    mu: float = parameter(0.01, "Step size", low=0, high=1000, live=True, logarithmic=True)
    leakage: float = parameter(0.0, "Share of the weights lost per sample", low=0, high=1, live=True, logarithmic=True)
    guarded: bool = parameter(
        False, "Scale the step to both levels, slow it during speech, start over on divergence, notice a copied signal"
    )
    longest_s: float = parameter(0.0, "Use fewer taps where they would span more (0: never)", low=0, high=60, unit="s")

    @property
    def takes_raw_values(self) -> bool:
        return not self.guarded

    def build(self, format: Format) -> State:
        return LMSState(self, format)


class NLMS(LMS):
    """Normalised LMS: e = d - w.u, then w = (1 - leakage) w + mu e u / (eps + u.u).

    Stable for 0 < mu < 2 at any level. With `guarded`, a term that follows the levels takes the place of eps.
    Nagumo and Noda, 1967.
    """

    name = "nlms"
    normalised = True

    mu: float = parameter(0.1, "Step size", low=0, high=4, live=True, logarithmic=True)
    eps: float = parameter(1e-6, "Regularisation", low=0, high=1e9, live=True, logarithmic=True)


class SignErrorLMS(LMS):
    """LMS that adapts on the error's sign, so that outliers cannot throw it: w += mu sign(e) u.

    It cannot diverge; the error that remains grows with mu. Gersho, 1984.
    """

    name = "sign-error"
    sign_of_error = True

    mu: float = parameter(0.001, "Step size", low=0, high=1000, live=True, logarithmic=True)


class SignDataLMS(LMS):
    """LMS that adapts on the reference's sign: w += mu e sign(u).

    Stable for a Gaussian reference with mu below about 1 / (taps * its deviation). Moschner, 1970.
    """

    name = "sign-data"
    sign_of_data = True

    mu: float = parameter(0.001, "Step size", low=0, high=1000, live=True, logarithmic=True)


class SignSignLMS(LMS):
    """LMS that adapts on both signs, with no multiplication: w += mu sign(e) sign(u).

    Each weight moves by mu per sample, which also sets the error that remains. Lucky, 1966.
    """

    name = "sign-sign"
    sign_of_error = sign_of_data = True

    mu: float = parameter(0.0001, "Step size", low=0, high=1000, live=True, logarithmic=True)


class LineEnhancer(NLMS):
    """Adaptive line enhancer: NLMS whose reference is the signal itself, `delay` samples earlier.

    Only steady tones can be predicted across the delay. `keep` chooses the error, which lacks them, or the
    prediction, which is the tones without the noise. Widrow and others, "Adaptive noise cancelling", 1975.
    """

    name = "ale"

    taps: int = parameter(128, "Length of the filter", low=1, high=16384, unit="samples", logarithmic=True)
    mu: float = parameter(0.01, "Step size", low=0, high=4, live=True, logarithmic=True)
    delay: int = parameter(16, "Longer than the noise stays correlated", low=1, high=16384, unit="samples")
    keep: str = parameter("rest", "What to output", choices=("rest", "tones"), live=True)

    @property
    def needs_reference(self) -> bool:
        return False


class LMSState(State):
    def __init__(self, stage: LMS, format: Format) -> None:
        enhancer = stage if isinstance(stage, LineEnhancer) else None
        self.own_reference = enhancer is not None
        self.guarded = stage.guarded
        self.copies = CopyDetector(format)
        self.settings = Settings(
            mu=0.0 if stage.freeze else stage.mu,
            kept=1.0 if stage.freeze else 1 - stage.leakage,
            eps=stage.eps if isinstance(stage, NLMS) else 0.0,
            output_estimate=enhancer is not None and enhancer.keep == "tones",
            normalised=stage.normalised,
            sign_of_error=stage.sign_of_error,
            sign_of_data=stage.sign_of_data,
            guarded=stage.guarded,
        )
        taps = min(stage.taps, max(round(stage.longest_s * format.rate), 1)) if stage.longest_s else stage.taps
        inputs, delay = (1, enhancer.delay) if enhancer else (format.references, 0)
        self.filters = [LMSFilter(self.settings, format, taps, inputs, delay) for _ in range(format.channels)]

    def process(self, block: Block) -> None:
        if self.guarded and not self.own_reference:
            self.copies.update(block)
        for channel in range(block.channels):
            inputs = block.signal_rows[channel : channel + 1] if self.own_reference else block.reference_rows
            self.filters[channel].run(block.channel(channel), inputs, self.copies.copied[channel])

    def readings(self) -> Readings:
        return {"weights": np.stack([one.current_weights() for one in self.filters]), **self.copies.readings()}
