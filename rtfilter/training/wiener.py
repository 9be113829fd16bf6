"""The least-squares FIR filter as a model of its own."""

from rtfilter.stages.wiener import Wiener
from rtfilter.training.job import Fit, Job
from rtfilter.training.lags import NO_TAPS
from rtfilter.training.options import WienerOptions


def baseline(job: Job) -> Wiener:
    return Wiener(weights=job.weights(NO_TAPS, job.search.best))


def fit(options: WienerOptions, job: Job) -> Fit:
    """Reports each longer filter that improved on the shorter ones, up to the one that was chosen."""
    best = job.search.best
    steps = [found for found in job.search.tried if len(found.weights) < len(best.weights)]
    steps = [*(found for found in steps if found.taps.lags[-1] == best.taps.lags[len(found.weights) - 1]), best]
    for found in steps:
        job.monitor.report(len(steps), found.training, found.validation)
    return Fit(baseline(job))
