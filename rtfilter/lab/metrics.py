"""How close an output is to the clean signal. Every function takes (clean, output), of one shape and with no delay."""

import importlib
import warnings
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from rtfilter.errors import RtfilterError

LIMIT_DB = 300.0  # beyond float64's precision; stands for "identical" or "nothing in common"
PESQ_RATE = 16000  # wide-band PESQ is defined at this rate only
PESQ_PIECE_S = 20.0  # the reference code overruns its table of 50 utterances on long recordings


def _pair(clean: ArrayLike, output: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Both as float64 (frames, channels)."""
    clean, output = np.asarray(clean, float), np.asarray(output, float)
    if clean.shape != output.shape or clean.ndim not in (1, 2) or not clean.size:
        raise RtfilterError(
            f"the clean signal has shape {clean.shape} and the output {output.shape}; "
            "they must be equal, (frames,) or (frames, channels), and not empty"
        )
    if not (np.isfinite(clean).all() and np.isfinite(output).all()):
        raise RtfilterError("a signal to be scored holds NaN or infinity; leave those samples out")
    return clean.reshape(len(clean), -1), output.reshape(len(output), -1)


def _ratio_db(wanted: np.ndarray, error: np.ndarray) -> float:
    wanted_energy, error_energy = np.vdot(wanted, wanted), np.vdot(error, error)
    if not error_energy:
        return LIMIT_DB
    return (
        float(np.clip(10 * np.log10(wanted_energy / error_energy), -LIMIT_DB, LIMIT_DB)) if wanted_energy else -LIMIT_DB
    )


def snr_db(clean: ArrayLike, output: ArrayLike) -> float:
    """Clean power over error power, with no gain or delay fitted."""
    clean, output = _pair(clean, output)
    return _ratio_db(clean, output - clean)


def si_sdr_db(clean: ArrayLike, output: ArrayLike) -> float:
    """Scale-invariant signal-to-distortion ratio (Le Roux et al., 2019): the SNR whatever the gain and offset."""
    clean, output = (x - x.mean(axis=0) for x in _pair(clean, output))
    if not clean.any() or not output.any():
        return -LIMIT_DB
    target = clean * (np.vdot(clean, output) / np.vdot(clean, clean))
    return _ratio_db(target, output - target)


def mse(clean: ArrayLike, output: ArrayLike) -> float:
    """The mean square error."""
    clean, output = _pair(clean, output)
    return float(np.mean((output - clean) ** 2))


def correlation(clean: ArrayLike, output: ArrayLike) -> float:
    """Pearson's coefficient, or 0 where either signal is constant."""
    clean, output = (x - x.mean(axis=0) for x in _pair(clean, output))
    lengths = np.linalg.norm(clean) * np.linalg.norm(output)
    return float(np.vdot(clean, output) / lengths) if lengths else 0.0


def _scorer(package: str) -> ModuleType:
    try:
        return importlib.import_module(package)
    except ImportError:
        raise RtfilterError(
            f"this score needs the package {package}, from rtfilter's `score` extra: pip install pesq pystoi"
        ) from None


def pesq(clean: ArrayLike, output: ArrayLike, rate: float) -> float:
    """Wide-band PESQ (ITU-T P.862.2), from 1.0 to 4.6: the mean over channels, and over pieces of up to 20 s."""
    import soxr

    scorer, scores = _scorer("pesq"), []
    clean, output = (soxr.resample(x, rate, PESQ_RATE) if rate != PESQ_RATE else x for x in _pair(clean, output))
    pieces = max(int(np.ceil(len(clean) / (PESQ_PIECE_S * PESQ_RATE))), 1)
    for clean_piece, output_piece in zip(np.array_split(clean, pieces), np.array_split(output, pieces), strict=True):
        for spoken, heard in zip(clean_piece.T, output_piece.T, strict=True):
            if not spoken.any():
                continue
            if not heard.any():
                raise RtfilterError("PESQ is not defined for an output that is silent")
            try:
                scores.append(scorer.pesq(PESQ_RATE, spoken, heard, "wb"))
            except (scorer.NoUtterancesError, scorer.BufferTooShortError):
                continue
    if not scores:
        raise RtfilterError("PESQ finds no speech in the clean signal; it needs at least a quarter of a second")
    return float(np.mean(scores))


def stoi(clean: ArrayLike, output: ArrayLike, rate: float) -> float:
    """Short-time objective intelligibility (Taal et al., 2011), from 0 to 1: the mean over channels."""
    scorer = _scorer("pystoi")
    clean, output = _pair(clean, output)
    with warnings.catch_warnings(action="error", category=RuntimeWarning):  # or a made-up score comes back
        try:
            return float(np.mean([scorer.stoi(*pair, round(rate)) for pair in zip(clean.T, output.T, strict=True)]))
        except (RuntimeWarning, ValueError):
            raise RtfilterError("STOI finds too little speech in the clean signal; it needs half a second") from None
