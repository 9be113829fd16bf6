"""The network with its loss and optimisers, and all that a checkpoint must hold to carry on."""

import math
import pickle
from collections.abc import Iterable
from pathlib import Path

import torch
from torch import Tensor

from rtfilter.atomic import whole_file
from rtfilter.errors import RtfilterError
from rtfilter.stages.speech import COMPRESSION, HOP_S
from rtfilter.stages.speech_network import BINS, LOW_BINS, Weights
from rtfilter.training.progress import Progress
from rtfilter.training.speech_mixer import RATE, Batch
from rtfilter.training.speech_model import Denoiser, analyse, power_of

HOP = round(HOP_S * RATE)
# The parts of the loss, beside the error in compressed magnitude.
PHASE_SHARE, LOST_SPEECH_WEIGHT, HIGH_BAND_WEIGHT, WAVEFORM_WEIGHT = 0.3, 0.3, 0.25, 0.5
POWER_EPSILON, ERROR_EPSILON = 1e-11, 1e-3  # keep the slopes of the roots finite
WEIGHT_DECAY, ADAM_BETAS, MAX_GRADIENT = 0.02, (0.9, 0.98), 1.0


def loss_of(estimate: Tensor, clean: Tensor) -> Tensor:
    """The error in compressed spectra, with more weight on lost speech than on leftover noise, and in the waveform."""
    heard, wanted = analyse(estimate, HOP), analyse(clean, HOP)
    heard_power, wanted_power = power_of(heard) + POWER_EPSILON, power_of(wanted) + POWER_EPSILON
    exponent = COMPRESSION / 2
    lost = wanted_power**exponent - heard_power**exponent
    turned = heard * heard_power ** (exponent - 0.5) - wanted * wanted_power ** (exponent - 0.5)
    error = (1 - PHASE_SHARE) * lost**2 + PHASE_SHARE * power_of(turned) + LOST_SPEECH_WEIGHT * lost.relu() ** 2
    weight = torch.where(torch.arange(BINS, device=error.device) < LOW_BINS, 1.0, HIGH_BAND_WEIGHT)
    per_clip = (error * weight).sum(-1).mean(-1)
    return (per_clip + ERROR_EPSILON).sqrt().mean() + WAVEFORM_WEIGHT * (estimate - clean).abs().mean()


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise RtfilterError("PyTorch finds no CUDA GPU; train on the device cpu, or install a CUDA build of PyTorch")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


class Learner:
    """Trains the hidden matrices with Muon (orthogonalised momentum) and the rest with Adam."""

    def __init__(self, weights: Weights | None, device: torch.device, seed: int, peak_rate: float) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.model = Denoiser(weights).to(device)
        hidden, rest = list[Tensor](), list[Tensor]()
        for name, values in self.model.named_parameters():
            is_hidden = values.ndim == 2 and not name.startswith(("embed", "position", "head"))
            (hidden if is_hidden else rest).append(values)
        self.optimisers = [
            torch.optim.Muon(hidden, weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
            torch.optim.Adam(rest, betas=ADAM_BETAS),
        ]
        self.device, self.peak_rate, self.step = device, peak_rate, 0
        self.history: list[Progress] = []
        self.best = self._copy()

    def _copy(self) -> dict[str, Tensor]:
        return {name: values.to("cpu", copy=True) for name, values in self.model.state_dict().items()}

    def _loss(self, batch: Batch) -> Tensor:
        return loss_of(self.model(batch.noisy * batch.level, HOP) / batch.level, batch.clean)

    def learn(self, batch: Batch, share_of_peak_rate: float) -> float:
        loss = self._loss(batch)
        self.model.zero_grad()
        loss.backward()
        if not torch.nn.utils.clip_grad_norm_(self.model.parameters(), MAX_GRADIENT).isfinite():
            raise RtfilterError(
                f"training diverged at step {self.step + 1}; try a learning rate below {self.peak_rate:g}"
            )
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = self.peak_rate * share_of_peak_rate
            optimiser.step()
        self.step += 1
        return loss.item()

    def validate(self, batches: Iterable[Batch], steps: int, training_loss: float) -> Progress:
        """Adds to the history, and keeps the weights if they are the best so far."""
        with torch.no_grad():
            loss = torch.stack([self._loss(batch) for batch in batches]).mean().item()
        if loss < min((past.validation for past in self.history), default=math.inf):
            self.best = self._copy()
        self.history.append(Progress(self.step, steps, training_loss, loss))
        return self.history[-1]

    def save(self, path: Path, validation_id: str) -> None:
        state = {
            "model": self.model.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
            "best": self.best,
            "history": [tuple(past) for past in self.history],
            "peak_rate": self.peak_rate,
            "validation_id": validation_id,
        }
        with whole_file(path, overwrite=True) as partial:
            torch.save(state, partial)

    def restore(self, path: Path) -> str:
        """Returns the `validation_id` that was saved. Loading runs no code from the file."""
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
            self.model.load_state_dict(state["model"])
            for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
                optimiser.load_state_dict(saved)
            self.best, self.peak_rate = state["best"], state["peak_rate"]
            self.history = [Progress(*past) for past in state["history"]]
            self.step = self.history[-1].step
            return state["validation_id"]
        except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError, TypeError, ValueError) as error:
            raise RtfilterError(f"the checkpoint {path} is damaged; start again without resuming") from error
