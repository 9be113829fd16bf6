"""The options of `train_speech`, from which its command line derives."""

from rtfilter.engine.parameters import Declared, parameter

SCRATCH_RATE, TUNING_RATE = 3e-3, 5e-4  # peak learning rates; the first made the shipped weights


class SpeechOptions(Declared):
    """How to train the speech denoiser."""

    name = "speech"
    from_scratch: bool = parameter(False, "Start from random weights instead of fine-tuning")
    steps: int = parameter(1000, "Batches to train on, counting those before a resume", low=1, high=10**8)
    minutes: float = parameter(0.0, "Finish within this much training time; 0 is no limit", low=0, high=10**6)
    batch: int = parameter(8, "Mixtures in each step; on a GPU, try 64", low=1, high=1024)
    clip_s: float = parameter(3.0, "The length of each mixture", low=0.5, high=10, unit="s")
    learning_rate: float = parameter(
        0.0, f"At its peak; 0 is {TUNING_RATE:g}, or {SCRATCH_RATE:g} from scratch", low=0, high=0.1
    )
    device: str = parameter(
        "auto", "Where to train; auto takes a CUDA GPU if there is one", choices=("auto", "cpu", "cuda")
    )
    seed: int = parameter(0, "The same seed gives the same mixtures", low=0, high=2**31 - 1)

    @property
    def peak_rate(self) -> float:
        return self.learning_rate or (SCRATCH_RATE if self.from_scratch else TUNING_RATE)
