"""Grows a GMDH network, layer by layer."""

from typing import NamedTuple

import numpy as np

from rtfilter.engine.jit import compiled
from rtfilter.stages.gmdh import GMDH
from rtfilter.training.job import Fit, Job, Rows
from rtfilter.training.lags import EXACT, SPARSE_TAPS
from rtfilter.training.options import GMDHOptions
from rtfilter.training.progress import Monitor
from rtfilter.training.quadratics import PairFitter, Pool

MAX_ROWS = 60_000
HELPER_PATIENCE = 3  # layers: a square is offered, then fitted to the residual, and only then joins the best neuron
SIGNAL_SUPPORT = 30  # among many lags of the signal, products readily fit one take's waveform, and spoil the next
TRUSTED_ERROR, TRUSTED_RANGE = 3e-5, 3.0  # a polynomial that fits to -45 dB is the law, and holds beyond the data
TINY = 1e-30
SQUARE = (0.0, 0.0, 0.0, 0.0, 1.0, 0.0)


class Neuron(NamedTuple):
    """Nodes are numbered from 0: the inputs, then the neurons. `used` is False for one that was pruned.

    The coefficients are of 1, u, v, uv, uu and vv, for scaled signals. `error` is the neuron's held-out mean square
    error in the signal's units, taken as an estimate of the whole noise.
    """

    node: int
    left: int
    right: int
    coefficients: tuple[float, ...]
    error: float
    used: bool = False


class Layer(NamedTuple):
    """The neurons that a layer kept, best first, and the best one's mean square errors."""

    neurons: tuple[Neuron, ...]
    training: float
    validation: float


@compiled
def _evaluate(
    signals: np.ndarray, links: np.ndarray, terms: np.ndarray, ranges: np.ndarray, outputs: np.ndarray
) -> None:
    """As the stage does it, so that held-out rows beyond the training range are judged by what users will get."""
    for neuron in range(len(links)):
        left, right, output, k = links[neuron, 0], links[neuron, 1], outputs[neuron], terms[neuron]
        a, b, c, d, e, f = k[0], k[1], k[2], k[3], k[4], k[5]
        u_low, u_high, v_low, v_high = ranges[left, 0], ranges[left, 1], ranges[right, 0], ranges[right, 1]
        us, vs = signals[left], signals[right]
        for i in range(output.size):
            u, v = min(max(us[i], u_low), u_high), min(max(vs[i], v_low), v_high)
            output[i] = a + b * us[i] + c * vs[i] + u * (d * v + e * u) + f * v * v


@compiled
def _cubic_gains(signals: np.ndarray, residual: np.ndarray, gains: np.ndarray) -> None:
    for index in range(gains.size):
        signal = signals[index]
        second = fourth = sixth = linear = cubic = np.float32(0)
        for i in range(residual.size):
            square = signal[i] * signal[i]
            second += square
            fourth += square * square
            sixth += square * square * square
            linear += signal[i] * residual[i]
            cubic += square * signal[i] * residual[i]
        slope = fourth / (second + TINY)  # the part of the cube that the signal itself already gives
        gains[index] = (cubic - slope * linear) ** 2 / (abs(sixth - slope * fourth) + TINY)


def _best(errors: np.ndarray, count: int) -> np.ndarray:
    """Pairs that have dropped a member can be the same neuron, which shows as the same error."""
    return np.unique(errors.astype(np.float32), return_index=True)[1][:count]


def _worth_squaring(pool: Pool, count: int, most: int) -> np.ndarray:
    """The signals whose cubes explain most of the residual. Clipping is odd, and quadratics cannot see it unaided."""
    gains = np.zeros(count)
    _cubic_gains(pool.padded_signals, pool.residual, gains)
    return np.argsort(-gains)[:most]


class Growth:
    """A network under construction. Every layer may pair the inputs as well as the neurons of the layer before."""

    def __init__(self, training: Rows, validation: Rows, options: GMDHOptions, unit: float) -> None:
        self.options, self.unit, self.inputs = options, unit, training.inputs.shape[1]
        room = options.keep + 2 * options.helpers
        self.training, self.validation = Pool(*training, room), Pool(*validation, room)
        self.fitter = PairFitter(options.support)
        self.offered = list(range(self.inputs))  # the node behind each signal of the pools
        self.ranges = _ranges(self.training.signals[: self.inputs])
        self.layers: list[Layer] = []

    def _candidates(self) -> tuple[np.ndarray, np.ndarray]:
        """The links and coefficients of the next layer."""
        options, count = self.options, len(self.offered)
        pairs, weights, errors = self.fitter.fit_all(self.training, self.validation, count)
        best, helpers = _best(errors[0], options.keep), _best(errors[1], options.helpers if self.layers else 0)
        links = pairs[[*best, *helpers]].tolist()
        terms = [*weights[0, best], *weights[1, helpers]]
        if options.helpers and self.layers and options.support < 1:
            # Not a helper's square: squares of squares soon leave the range of float32.
            for signal in _worth_squaring(self.training, self.inputs + 1, options.helpers):
                links.append((signal, signal))
                terms.append(np.divide(SQUARE, max(np.abs(self.ranges[self.offered[signal]]).max(), 1)))
        links = [_live_links(left, right, own) for (left, right), own in zip(links, terms, strict=True)]
        return np.array(links), np.array(terms, np.float32)

    def add_layer(self) -> Layer:
        links, terms = self._candidates()
        ranges, first = self.ranges[self.offered], len(self.ranges)
        trained, held = (self._advance(pool, links, terms, ranges) for pool in (self.training, self.validation))
        misses = held - self.validation.target
        errors = self.unit * np.vecdot(misses, misses).astype(float) / self.validation.rows
        neurons = tuple(
            Neuron(first + index, self.offered[left], self.offered[right], tuple(terms[index].tolist()), errors[index])
            for index, (left, right) in enumerate(links)
        )
        self.ranges = np.vstack([self.ranges, _ranges(trained)])
        self.offered[self.inputs :] = range(first, len(self.ranges))
        self.layers.append(
            Layer(
                neurons,
                self.unit * float(self.training.residual @ self.training.residual) / self.training.rows,
                errors[0],
            )
        )
        return self.layers[-1]

    def _advance(self, pool: Pool, links: np.ndarray, terms: np.ndarray, ranges: np.ndarray) -> np.ndarray:
        outputs = np.empty((len(links), pool.rows), np.float32)
        _evaluate(pool.padded_signals, links, terms, ranges, outputs)
        pool.signals[self.inputs : self.inputs + len(links)] = outputs
        np.subtract(pool.target, outputs[0], out=pool.residual)
        return outputs


def _ranges(signals: np.ndarray) -> np.ndarray:
    return np.column_stack([signals.min(axis=1), signals.max(axis=1)])


def _pruned(layers: list[Layer]) -> tuple[Layer, ...]:
    """Marks the neurons that reach the output."""
    needed, marked = {layers[-1].neurons[0].node}, []
    for layer in reversed(layers):
        neurons = tuple(neuron._replace(used=True) if neuron.node in needed else neuron for neuron in layer.neurons)
        needed |= {node for neuron in neurons if neuron.used for node in (neuron.left, neuron.right)}
        marked.append(layer._replace(neurons=neurons))
    return tuple(reversed(marked))


def _live_links(left: int, right: int, terms: np.ndarray) -> tuple[int, int]:
    """A member whose terms were all dropped is replaced by the other, so that nothing is kept just to feed it."""
    _, u, v, uv, uu, vv = terms
    left = left if u or uv or uu or not (v or vv) else right
    return left, right if v or uv or vv else left


def grow(
    training: Rows, validation: Rows, options: GMDHOptions, monitor: Monitor
) -> tuple[tuple[Layer, ...], dict[str, np.ndarray]]:
    """Returns the layers up to the best, and the weights of the pruned network."""
    growth, depth = Growth(training, validation, options, monitor.unit), 1
    power = monitor.unit * np.square(validation.target).mean(dtype=float)
    while len(growth.layers) < min(options.layers, depth + (HELPER_PATIENCE if options.helpers else 1)):
        layer = growth.add_layer()
        monitor.report(options.layers, layer.training / monitor.unit, layer.validation / monitor.unit)
        if layer.validation < growth.layers[depth - 1].validation * (1 - options.improvement) - EXACT * power:
            depth = len(growth.layers)
    layers = _pruned(growth.layers[:depth])
    used = [neuron for layer in layers for neuron in layer.neurons if neuron.used]
    nodes = [*range(growth.inputs), *(neuron.node for neuron in used)]
    return layers, {
        "links": np.searchsorted(nodes, [(neuron.left, neuron.right) for neuron in used]),
        "coefficients": np.array([neuron.coefficients for neuron in used], np.float32),
        "ranges": growth.ranges[nodes] * (TRUSTED_RANGE if layers[-1].validation < TRUSTED_ERROR * power else 1),
    }


def fit(options: GMDHOptions, job: Job) -> Fit:
    taps = job.inputs(SPARSE_TAPS)
    if not job.search.given and not taps.sources.all():
        options = options.replace(support=min(SIGNAL_SUPPORT * options.support, 1))
    layers, network = grow(*job.rows(taps, MAX_ROWS), options, job.monitor)
    return Fit(GMDH(weights=job.weights(taps, **network)), layers)
