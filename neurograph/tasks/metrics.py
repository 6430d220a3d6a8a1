"""Scores and their intervals, in NumPy: importing scikit-learn's would slow every run."""

from collections.abc import Callable

import numpy as np

Measure = Callable[[np.ndarray, np.ndarray], float]  # of predictions, against the truth

_NORMAL_95 = 1.96
_GROUPS, _STUDENT_95 = 20, 2.093  # of the jackknife, and Student's t for that many
_JACKKNIFED = 20_000  # samples
_BINS = 15


def _curve(scores: np.ndarray, true: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The true and the false positives down to each distinct score."""
    order = np.argsort(-scores)
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
    found = np.cumsum(true[order], dtype=float)[ends]
    return found, ends + 1 - found


def roc_auc(scores: np.ndarray, true: np.ndarray) -> float:
    found, false = _curve(scores, true)
    heights = found - np.diff(found, prepend=0) / 2
    return float(np.diff(false, prepend=0) @ heights / (found[-1] * false[-1]))


def average_precision(scores: np.ndarray, true: np.ndarray) -> float:
    found, false = _curve(scores, true)
    return float(np.diff(found, prepend=0) @ (found / (found + false)) / found[-1])


def f1(chosen: np.ndarray, true: np.ndarray) -> float:
    return float(2 * np.sum(chosen * true) / (chosen.sum() + true.sum()))


def r2(predicted: np.ndarray, true: np.ndarray) -> float:
    return float(1 - np.mean((predicted - true) ** 2) / np.var(true))


def rmse(predicted: np.ndarray | float, true: np.ndarray) -> float:
    return float(np.sqrt(np.mean((predicted - true) ** 2)))


def macro(measure: Measure, predicted: np.ndarray, true: np.ndarray) -> float:
    """The mean over the columns whose truth varies, or 0 if none does. NaN is not known."""
    found = []
    for ours, theirs in zip(predicted.T, true.T, strict=True):
        known = ~np.isnan(theirs)
        if known.any() and theirs[known].min() < theirs[known].max():
            found.append(measure(ours[known], theirs[known]))
    return float(np.mean(found)) if found else 0.0


def calibration_error(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The expected calibration error of the likeliest class, over even bins (Guo et al. 2017)."""
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(labels))


def wilson(share: float, count: int) -> list[float]:
    """The 95% interval of a share of `count` samples."""
    spare = _NORMAL_95**2 / count
    reach = np.sqrt(spare * share * (1 - share) + spare**2 / 4)
    ends = (share + spare / 2 + np.array([-reach, reach])) / (1 + spare)
    return [float(min(max(ends[0], 0), share)), float(max(min(ends[1], 1), share))]


def jackknife(measure: Measure, predicted: np.ndarray, true: np.ndarray) -> float:
    """Half of a score's 95% interval, from leaving out each of some groups of samples in turn."""
    rows = np.random.default_rng(0).permutation(len(true))[:_JACKKNIFED]
    groups = min(_GROUPS, len(rows))
    kept = (np.delete(rows, np.s_[group::groups]) for group in range(groups))
    variance = (groups - 1) * np.var([measure(predicted[each], true[each]) for each in kept])
    return float(_STUDENT_95 * np.sqrt(variance * len(rows) / len(true)))
