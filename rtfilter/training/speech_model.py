"""The speech denoiser in PyTorch, on whole clips. stages/speech.py runs the same arithmetic a frame at a time."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rtfilter.stages.framing import sine_window
from rtfilter.stages.speech import COMPRESSION, CONTRAST_SCALE, GAIN_BIAS, MAGNITUDE_SCALE, MEAN_DECAY, POWER_FLOOR
from rtfilter.stages.speech_network import (
    BAND_BINS,
    BANDS,
    BINS,
    BLOCKS,
    FEATURES,
    HIGH_BANDS,
    INNER,
    LOW_BINS,
    NORM_EPSILON,
    OUTER,
    OUTPUTS,
    PAIRS,
    TOKEN_BANDS,
    TOKENS,
    Weights,
)


def _window(hop: int, device: torch.device) -> Tensor:
    return torch.tensor(sine_window(hop), dtype=torch.float32, device=device)


def analyse(x: Tensor, hop: int) -> Tensor:
    """From (batch, samples) to (batch, frames, BINS), with zeros from half the rate on."""
    frames = functional.pad(x, (hop, hop + -x.shape[-1] % hop)).unfold(-1, 2 * hop, hop)
    return functional.pad(torch.fft.rfft(frames * _window(hop, x.device))[..., :hop] / hop, (0, BINS - hop))


def _synthesise(spectrum: Tensor, hop: int) -> Tensor:
    frames = torch.fft.irfft(spectrum[..., :hop] * hop, 2 * hop) * _window(hop, spectrum.device)
    return (frames[:, :-1, hop:] + frames[:, 1:, :hop]).flatten(1)


def power_of(spectrum: Tensor) -> Tensor:
    return spectrum.real**2 + spectrum.imag**2


def _features(spectrum: Tensor) -> Tensor:
    power = power_of(spectrum)
    high = power[..., LOW_BINS:].unflatten(-1, (HIGH_BANDS, BAND_BINS)).mean(-1)
    power = torch.cat([power[..., :LOW_BINS], high], -1) + POWER_FLOOR
    magnitude, level = MAGNITUDE_SCALE * power ** (COMPRESSION / 2), power.log10()
    phase = functional.pad(spectrum[..., :LOW_BINS], (0, HIGH_BANDS)) / power.sqrt()
    frame = torch.arange(level.shape[1], device=level.device)
    memory = torch.tril(MEAN_DECAY ** (frame[:, None] - frame).clamp(min=0))
    contrast = level - (memory / memory.sum(1, keepdim=True)) @ level
    return torch.stack([magnitude, magnitude * phase.real, magnitude * phase.imag, CONTRAST_SCALE * contrast], -1)


def _masked(spectrum: Tensor, mask: Tensor) -> Tensor:
    gain, turn = torch.exp(functional.logsigmoid(mask[..., 0] + GAIN_BIAS) / COMPRESSION), mask[..., :LOW_BINS, 1]
    along = gain[..., :LOW_BINS] * torch.rsqrt(1 + turn**2)
    low = spectrum[..., :LOW_BINS] * torch.complex(along, along * turn)
    return torch.cat([low, spectrum[..., LOW_BINS:] * gain[..., LOW_BINS:].repeat_interleave(BAND_BINS, -1)], -1)


def _with_neighbours(x: Tensor) -> Tensor:
    wider = functional.pad(x, (0, 0, 1, 1))
    return torch.cat([wider[..., :-2, :], x, wider[..., 2:, :]], -1)


def _normalised(x: Tensor) -> Tensor:
    return functional.rms_norm(x, [INNER], eps=NORM_EPSILON)


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gru = nn.GRU(INNER, INNER)
        self.after_gru = nn.Linear(INNER, INNER)
        self.gates = nn.Linear(INNER, 2 * INNER)
        self.across = nn.Parameter(0.05 * torch.randn(PAIRS, PAIRS))
        self.after_mix = nn.Linear(INNER, INNER)

    def forward(self, x: Tensor) -> Tensor:
        """`x` is (frames, batch, PAIRS, INNER)."""
        x = x + self.after_gru(self.gru(_normalised(x).flatten(1, 2))[0].view_as(x))
        gate, value = functional.silu(self.gates(_normalised(x))).chunk(2, -1)
        return x + self.after_mix(gate * (1 + functional.linear(value.mT, self.across).mT))


class Denoiser(nn.Module):
    """Takes and returns (batch, samples) at a rate of 100 hops a second, up to 48 kHz. No weights means random ones."""

    def __init__(self, weights: Weights | None = None) -> None:
        super().__init__()
        self.embed = nn.Linear(TOKEN_BANDS * FEATURES, OUTER)
        self.position = nn.Parameter(0.1 * torch.randn(TOKENS, OUTER))
        self.encode = nn.Linear(3 * OUTER, OUTER)
        self.down = nn.Linear(2 * OUTER, INNER)
        self.blocks = nn.Sequential(*(_Block() for _ in range(BLOCKS)))
        self.up = nn.Linear(INNER, 2 * OUTER)
        self.decode = nn.Linear(3 * OUTER, OUTER)
        self.refine = nn.Linear(OUTER, OUTER)
        self.head = nn.Linear(OUTER, TOKEN_BANDS * OUTPUTS)
        if weights is not None:
            self.load_state_dict({name: torch.from_numpy(np.array(weights[name])) for name in self.state_dict()})

    def forward(self, samples: Tensor, hop: int) -> Tensor:
        spectrum = analyse(samples, hop)
        x = _features(spectrum).transpose(0, 1).flatten(-2).unflatten(-1, (TOKENS, -1))
        first = functional.silu(self.embed(x) + self.position)
        second = first + functional.silu(self.encode(_with_neighbours(first)))
        x = self.blocks(self.down(second.flatten(-2).unflatten(-1, (PAIRS, -1))))
        x = second + self.up(x).view_as(second)
        x = x + functional.silu(self.decode(_with_neighbours(x)))
        mask = self.head(functional.silu(self.refine(x + first))).flatten(-2).unflatten(-1, (BANDS, OUTPUTS))
        return _synthesise(_masked(spectrum, mask.transpose(0, 1)), hop)[:, : samples.shape[1]]
