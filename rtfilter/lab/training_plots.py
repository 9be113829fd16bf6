"""Plots of a training run, for the demos and the Train view."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from rtfilter.cleaning import clean
from rtfilter.lab.demo import Result, Sounds
from rtfilter.lab.measuring import spectrum
from rtfilter.lab.plot_data import Panel, Series, Style, decibels, strokes
from rtfilter.preset_files import MIN_SPEECH_RATE

if TYPE_CHECKING:
    from rtfilter.training import Pair, Progress, Training
    from rtfilter.training.gmdh import Layer

EXCERPT_S = 10.0  # of the examples is drawn and offered for listening
SPECTRUM_S = 0.1


def _losses(steps: np.ndarray, records: "Sequence[Progress | Layer]") -> list[Series]:
    training, validation = (
        decibels(np.array([getattr(r, part) for r in records])) for part in ("training", "validation")
    )
    style: Style = "line" if len(steps) > 1 else "marks"
    return [
        Series("training", steps, training, "orange", style),
        Series("validation", steps, validation, "blue", style),
    ]


def loss_panel(history: "Sequence[Progress]", step_name: str = "Step", wide: bool = False) -> Panel:
    steps = np.array([record.step for record in history], float)
    return Panel("Loss", step_name, "MSE (dB)", _losses(steps, history), wide=wide)


def layer_error_panel(training: "Training") -> Panel:
    """The error of each GMDH layer's best neuron."""
    layers = np.arange(1.0, len(training.layers) + 1)
    return Panel("Error per layer", "Layer", "MSE (dB)", _losses(layers, training.layers))


def _column(depth: int, nodes: Sequence[int]) -> dict[int, tuple[float, float]]:
    return {node: (depth, 1 - (rank + 0.5) / len(nodes)) for rank, node in enumerate(nodes)}


def network_panel(training: "Training", wide: bool = False) -> Panel:
    """A GMDH network, with a column for each layer and its best neuron on top. It grows layer by layer."""
    spots = _column(0, range(len(training.inputs)))
    neurons = [neuron for layer in training.layers for neuron in layer.neurons]
    for depth, layer in enumerate(training.layers, 1):
        spots |= _column(depth, [neuron.node for neuron in layer.neurons])
    depths = np.arange(len(training.layers) + 1)[:, None, None]

    def grown(lines: list[tuple[int, ...]]) -> tuple[np.ndarray, np.ndarray]:
        """x and y at each depth of growth, for strokes through these nodes."""
        points = np.array([[spots[node] for node in line] for line in lines], float)
        x, y = points[..., 0], points[..., 1]
        built = x.max(axis=1, keepdims=True) <= depths
        return strokes(np.where(built, x, np.nan)), strokes(np.where(built, y, np.nan))

    links, dots = [], [Series("input", *grown([(node,) for node in range(len(training.inputs))]), "orange", "marks")]
    for used in False, True:
        if group := [neuron for neuron in neurons if neuron.used == used]:
            links.append(Series("", *grown([(n.left, n.node, n.right) for n in group]), "sky" if used else "faint"))
            x, y = grown([(n.node,) for n in group])
            dots.append(Series("kept", x, y, "blue", "marks") if used else Series("pruned", x, y, "grey", "dots"))
    output = Series("output", *grown([(training.layers[-1].neurons[0].node,)]), "red", "marks")
    return Panel("The network, with each layer's best on top", "Layer", "", [*links, *dots, output], wide=wide)


def training_result(training: "Training", pair: "Pair") -> Result:
    """The loss, what the model does to the opening of its examples, and for GMDH its network."""
    opening = slice(round(EXCERPT_S * pair.rate))
    noisy, wanted = pair.noisy[opening, 0], pair.clean[opening, 0]
    output = clean(noisy, pair.rate, [training.stage], None if pair.reference is None else pair.reference[opening])
    t, size = np.arange(len(noisy)) / pair.rate, round(SPECTRUM_S * pair.rate)
    waves = [Series("noisy", t, noisy, "orange"), Series("output", t, output)]
    effect = Panel("The examples' opening", "Time (s)", "Value", waves)
    if training.layers:
        panels = [layer_error_panel(training), effect, network_panel(training, wide=True)]
    else:
        spectra = [
            spectrum("noisy", noisy, pair.rate, size, "orange"),
            spectrum("clean", wanted, pair.rate, size, "ink"),
            spectrum("output", output, pair.rate, size, "blue"),
        ]
        panels = [
            loss_panel(training.history),
            effect,
            Panel("Spectra", "Frequency (Hz)", "Power (dB)", spectra, wide=True),
        ]
    sounds = Sounds({"Noisy": noisy, "Output": output, "Clean": wanted}, pair.rate)
    return Result(panels, {}, sounds if pair.rate >= MIN_SPEECH_RATE else None)
