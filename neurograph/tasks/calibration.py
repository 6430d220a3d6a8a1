"""What is fitted to a trained network's output, on validation samples."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from neurograph.tasks.metrics import roc_auc

Link = Callable[[np.ndarray], np.ndarray]

_FITTED = 2**16  # logits
_HALVINGS, _ROUNDS = 20, 6
_WIDEST_OFFSET, _WIDEST_LOG_SCALE = 30.0, 7.0
_RARE, _RARE_OF_EVEN = 0.05, 0.25  # a rare class's most share: of all samples; of an even share
_KNEES = (None, 4.0, 2.0, 1.0)
_RANKED = 0.65  # the ROC-AUC below which a rare class is better left alone


@dataclass(frozen=True)
class Calibration:
    """An output's logit becomes logit x scale + offset. One entry an output."""

    scale: np.ndarray
    offset: np.ndarray
    lead: np.ndarray | None = None  # the logits by which each class may trail, and still be chosen
    knee: float | None = None  # logits beyond this size first grow only logarithmically

    def __call__(self, logits: np.ndarray) -> np.ndarray:
        return _bent(logits, self.knee) * self.scale + self.offset


def _bent(logits: np.ndarray, knee: float | None) -> np.ndarray:
    return logits if knee is None else knee * np.arcsinh(logits.astype(float) / knee)


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def _root(slope: Link, reach: float, size: int) -> np.ndarray:
    """Where each entry of a rising function is 0, by bisection within ±`reach`."""
    middle = np.zeros(size)
    for halving in range(1, _HALVINGS):
        middle -= np.sign(slope(middle)) * reach / 2**halving
    return middle


def likeliest(link: Link, logits: np.ndarray, targets: np.ndarray, free: np.ndarray) -> Calibration:
    """The one scale, and the offsets of the `free` outputs, that make the targets likeliest.

    Targets are softened by one sample's worth (Platt 1999), so that none is ever certain.
    """
    every = logits.size // _FITTED + 1
    logits, targets = logits[::every].astype(float), targets[::every]
    unsure = link(np.zeros_like(logits))
    targets = targets + (unsure - targets) / (len(targets) + 1)
    centre = logits.mean(axis=0) * free  # the offsets then hardly depend on the scale
    logits, scale, offset = logits - centre, np.ones(1), np.zeros(len(free))

    def errors(scale: np.ndarray, offset: np.ndarray) -> np.ndarray:
        return np.nan_to_num(link(logits * scale + offset * free) - targets)

    for _ in range(_ROUNDS if free.any() else 1):
        if free.any():
            offset = _root(lambda at: errors(scale, at).sum(axis=0), _WIDEST_OFFSET, len(free))  # noqa: B023
        steep = _root(lambda at: np.sum(errors(np.exp(at), offset) * logits), _WIDEST_LOG_SCALE, 1)  # noqa: B023
        scale = np.exp(steep)
    return Calibration(np.repeat(scale, len(free)), offset * free - scale * centre)


def of_classes(logits: np.ndarray, targets: np.ndarray) -> Calibration:
    """Spikes that neighbours hand on pile up, so the tenth may say far less than the first. The
    knee is the one that makes the targets likeliest.
    """
    lead, some = leads(logits, targets), slice(None, None, logits.size // _FITTED + 1)

    def fitted(knee: float | None) -> Calibration:
        found = likeliest(softmax, _bent(logits[some], knee), targets[some], lead > 0)
        return replace(found, lead=lead if lead.any() else None, knee=knee)

    def likelihood(each: Calibration) -> float:
        return float(np.sum(np.log(softmax(each(logits[some])) + 1e-12) * targets[some]))

    return max(map(fitted, _KNEES), key=likelihood)


def cut(scores: np.ndarray, count: int) -> float:
    """The score that `count` of the scores lie above."""
    return float(np.sort(scores)[-count - 1 :][:2].mean())


def overlooked(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Which classes are rare, and score highest less than half as often as they occur."""
    (samples, classes), counts = scores.shape, np.count_nonzero(targets, axis=0)
    wins = np.bincount(scores.argmax(axis=1), minlength=classes)
    return (counts <= samples * min(_RARE, _RARE_OF_EVEN / classes)) & (2 * wins < counts)


def leads(logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """A rare class seldom wins outright, even where the network ranks its samples well. One that
    is overlooked gets the lead with which it wins as often as it occurs.
    """
    counts, lead = np.count_nonzero(targets, axis=0), np.zeros(logits.shape[1])
    for each in np.flatnonzero(overlooked(logits, targets)):
        ahead = logits[:, each] - np.delete(logits, each, axis=1).max(axis=1)
        if roc_auc(ahead, targets[:, each]) >= _RANKED:
            lead[each] = -cut(ahead, counts[each])
    return lead
