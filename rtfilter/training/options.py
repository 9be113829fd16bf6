"""The kinds of model and their options, from which the command line and the Train view derive."""

from rtfilter.engine.parameters import Declared, parameter
from rtfilter.errors import RtfilterError

MAX_LAG = 384_000  # two seconds at the highest rate


class Options(Declared):
    """What every kind has. The kind's trainer is `fit` in the module of this package that has its name."""

    inputs: str = parameter(
        "auto",
        "What the model reads; auto is the reference if there is one, or else the signal",
        choices=("auto", "signal", "reference", "both"),
    )
    taps: int = parameter(0, "Delayed samples of each input; 0 chooses the lags from the data", low=0, high=4096)
    spacing: int = parameter(
        0, "Distance between taps; 0 is 1 if taps are given, or else chosen", low=0, high=MAX_LAG, unit="samples"
    )
    lags: tuple[int, ...] = parameter(
        (), "The exact delays, in place of taps and spacing", kind=int, low=0, high=MAX_LAG, unit="samples"
    )
    seed: int = parameter(0, "The same seed gives the same model", low=0, high=2**31 - 1)

    def check(self) -> None:
        if self.lags and (self.taps or self.spacing):
            raise RtfilterError(f"{self.name} has both lags and taps or spacing; give one or the other")


class WienerOptions(Options):
    """The least-squares FIR filter, the baseline for all the others."""

    name = "wiener"


class GMDHOptions(Options):
    """A self-organising network of quadratic neurons."""

    name = "gmdh"
    layers: int = parameter(80, "The most layers; growth stops when held-out error stops falling", low=1, high=128)
    keep: int = parameter(8, "Neurons that each layer keeps", low=1, high=64)
    helpers: int = parameter(
        2,
        "Extra neurons per layer that fit what the best one leaves, and extra squares; 0 is plain GMDH",
        low=0,
        high=16,
    )
    improvement: float = parameter(0.02, "The share of held-out error that further layers must save", low=0, high=1)
    support: float = parameter(
        0.001,
        "The share of held-out error that a product must save to stay; 1 bars them all",
        low=0,
        high=1,
    )


class NetworkOptions(Options):
    shortcut: bool = parameter(True, "Run the wiener filter beside the network, which then learns only what it leaves")


class MLPOptions(NetworkOptions):
    """A time-delay perceptron, trained by back-propagation."""

    name = "mlp"
    hidden: int = parameter(32, "Hidden units", low=1, high=512)
    activation: str = parameter("tanh", "The hidden units' curve", choices=("tanh", "logistic"))
    optimiser: str = parameter(
        "momentum",
        "Plain momentum, a rate and momentum for each weight (extended delta-bar-delta), or Adam",
        choices=("momentum", "delta-bar-delta", "adam"),
    )
    epochs: int = parameter(100, "The most passes over the training data", low=1, high=10_000)
    learning_rate: float = parameter(0.02, "The first step size", low=1e-6, high=10, logarithmic=True)
    momentum: float = parameter(0.9, "The share of the last step that is repeated", low=0, high=0.999)


class NARXOptions(MLPOptions):
    """A time-delay perceptron with its own past outputs fed back."""

    name = "narx"
    feedback: int = parameter(2, "Past outputs that are fed back", low=1, high=32)


class LocalOptions(NetworkOptions):
    focus: bool = parameter(True, "Measure distances only along the directions that a small perceptron finds to matter")


class RBFOptions(LocalOptions):
    """A Gaussian radial basis network (Moody and Darken)."""

    name = "rbf"
    units: int = parameter(144, "Gaussian units; with growing, the most", low=3, high=1024)
    centres: str = parameter(
        "kmeans", "Centres by k-means, at random, or by a self-organising map", choices=("kmeans", "random", "som")
    )
    solver: str = parameter("least-squares", "How the output weights are found", choices=("least-squares", "lms"))
    grow: bool = parameter(False, "Start with a quarter of the units, and add more where the error is largest")
    prune: bool = parameter(False, "Remove the units that held-out data does not need")


class FuzzyOptions(LocalOptions):
    """A Takagi-Sugeno adaptive fuzzy filter."""

    name = "fuzzy"
    rules: int = parameter(24, "Fuzzy rules, each with a linear consequent", low=1, high=128)
    epochs: int = parameter(30, "The most passes over the training data", low=1, high=10_000)


class AutoencoderOptions(NetworkOptions):
    """An autoencoder on overlapping frames: plain, denoising or stacked denoising."""

    name = "autoencoder"
    frame: int = parameter(0, "Length of a frame; 0 is 32 ms, from 32 to 256 samples", low=0, high=2048, unit="samples")
    hidden: tuple[int, ...] = parameter(
        (),
        "The encoder's layers, which the decoder mirrors; by default the frame and half of it",
        kind=int,
        low=1,
        high=2048,
    )
    variant: str = parameter(
        "stacked",
        "Denoising masks inputs; stacked also pre-trains the layers one by one",
        choices=("plain", "denoising", "stacked"),
    )
    masking: float = parameter(0.05, "The share of inputs that is masked", low=0, high=0.9)
    epochs: int = parameter(60, "The most passes over the training data", low=1, high=10_000)

    def check(self) -> None:
        super().check()
        if 0 < self.frame < 4:
            raise RtfilterError(f"autoencoder.frame is {self.frame}; it must be 0 or at least 4 samples")
        if len(self.hidden) > 4:
            raise RtfilterError(f"autoencoder.hidden has {len(self.hidden)} layers; it may have up to 4")


KINDS: dict[str, type[Options]] = {
    kind.name: kind
    for kind in (GMDHOptions, WienerOptions, MLPOptions, NARXOptions, RBFOptions, FuzzyOptions, AutoencoderOptions)
}
