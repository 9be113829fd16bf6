"""Trains an autoencoder on frames: plain, denoising, or stacked with layer-wise pre-training."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rtfilter.errors import RtfilterError
from rtfilter.stages.autoencoder import Autoencoder
from rtfilter.training.dataset import ROLES, TRAINING, VALIDATION
from rtfilter.training.descent import BATCH, Adam, FeedForward, descend
from rtfilter.training.job import Fit, Job, Rows
from rtfilter.training.options import AutoencoderOptions
from rtfilter.training.progress import Monitor

Draw = Callable[[int], Rows]  # this many frames at random, and what each should become: float32 (frames, length)

FRAME_S, LEAST_FRAME, MOST_FRAME = 0.032, 32, 256  # of the default frame
EPOCH_WORK, MOST_BATCHES, LEAST_BATCHES = 8_000_000, 100, 4  # weights times batches: large networks get short epochs
JUDGED_FRAMES = 1024
LEARNING_RATE = 0.002
PRETRAINING_SHARE = 0.1  # of the epochs, for each layer
INPUT_GAIN = 0.3  # keeps the first layer near the straight part of tanh, where it can pass a waveform


def _learn(
    network: FeedForward,
    draw: Draw,
    judged: tuple[Rows, Rows],
    masking: float,
    epochs: int,
    random: np.random.Generator,
    report: Callable[[float, float], object],
) -> None:
    def epoch() -> Iterator[Rows]:
        for _ in range(int(np.clip(EPOCH_WORK // network.parameters.size, LEAST_BATCHES, MOST_BATCHES))):
            inputs, target = draw(BATCH)
            yield Rows(inputs * (random.random(inputs.shape, np.float32) >= masking) / (1 - masking), target)

    def errors() -> tuple[float, float]:
        return network.error(judged[0]), network.error(judged[1])

    descend(network, Adam(network.parameters.size, LEARNING_RATE), epochs, epoch, errors, report)


def _pretrain(
    network: FeedForward,
    layer: int,
    draw: Draw,
    judged: tuple[Rows, Rows],
    options: AutoencoderOptions,
    random: np.random.Generator,
    monitor: Monitor,
) -> None:
    """Teaches one layer and its mirror image to restore their own masked input."""

    def codes(rows: Rows) -> Rows:
        code = network.layers(rows.inputs)[layer] if layer else rows.inputs
        return Rows(code, code)

    pair = FeedForward([*network.weights[layer].shape, len(network.weights[layer])], random)
    shared = [part[index] for part in (network.weights, network.biases) for index in (layer, -1 - layer)]
    pair.weights[0][:], epochs = network.weights[layer], int(np.ceil(PRETRAINING_SHARE * options.epochs))
    own = codes(judged[0]), codes(judged[1])
    _learn(pair, lambda count: codes(draw(count)), own, options.masking, epochs, random, lambda *_: monitor.check())
    for target, source in zip(shared, [*pair.weights, *pair.biases], strict=True):
        target[:] = source


def fit_frames(
    draw: Draw, validation: Rows, options: AutoencoderOptions, random: np.random.Generator, monitor: Monitor
) -> FeedForward:
    """Trains on frames of about unit power. Call the result with float32 frames to clean them.

    With `options.shortcut` the targets are corrections, so the network starts by making none.
    """
    frame = validation.inputs.shape[1]
    hidden = options.hidden or (frame, frame // 2)
    network, judged = FeedForward([frame, *hidden, *hidden[-2::-1], frame], random), (draw(JUDGED_FRAMES), validation)
    network.weights[0] *= INPUT_GAIN
    for layer in range(len(hidden) if options.variant == "stacked" else 0):
        _pretrain(network, layer, draw, judged, options, random, monitor)
    if options.shortcut:
        network.weights[-1][:] = network.biases[-1][:] = 0
    masking = 0.0 if options.variant == "plain" else options.masking
    _learn(network, draw, judged, masking, options.epochs, random, monitor.reporter(options.epochs))
    return network


def fit(options: AutoencoderOptions, job: Job) -> Fit:
    data, frame = job.data, options.frame or int(np.clip(round(FRAME_S * job.data.rate), LEAST_FRAME, MOST_FRAME))
    if not options.shortcut and any(job.search.sources):
        raise RtfilterError(
            "the autoencoder reads a reference only through its shortcut; allow it, or use inputs=signal"
        )
    if options.frame > data.longest_run:
        raise RtfilterError(
            f"the pair is too short for frames of {frame} samples; it needs about {len(ROLES) + 4} frames' length"
        )
    frame, clean = min(frame, data.longest_run), data.sources[0] - data.target
    filtered = clean + job.target
    # A correction is small, and is learned at unit power.
    size = (float(job.target[data.roles == TRAINING].std()) or 1.0) if options.shortcut else 1.0
    wanted = -job.target / size if options.shortcut else clean
    windows = [sliding_window_view(signal.astype(np.float32), frame) for signal in (filtered, wanted)]

    def drawer(role: int) -> Draw:
        starts = data.run_starts(role, frame)

        def draw(count: int) -> Rows:
            chosen = job.random.choice(starts, count)
            return Rows(windows[0][chosen], windows[1][chosen])

        return draw

    job.monitor.unit *= size**2
    network = fit_frames(drawer(TRAINING), drawer(VALIDATION)(4 * JUDGED_FRAMES), options, job.random, job.monitor)
    network.weights[-1] *= size
    network.biases[-1] *= size
    layers = {f"weights_{index}": part for index, part in enumerate(network.weights)}
    layers |= {f"biases_{index}": part for index, part in enumerate(network.biases)}
    return Fit(Autoencoder(weights=job.weights(shortcut=np.array(options.shortcut), **layers)))
