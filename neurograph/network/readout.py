"""From output spikes to classes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

UNDECIDED = -1


class Decision(NamedTuple):
    classes: np.ndarray  # UNDECIDED where the output is silent or tied
    counts: np.ndarray  # (nodes, classes)
    silent: np.ndarray


def decide(output: np.ndarray) -> Decision:
    """The class with the most spikes; among equals, the one whose spikes came earlier on average.

    `output` is (nodes, classes, steps).
    """
    steps = output.shape[2]
    counts = output.sum(axis=2, dtype=np.int64)
    earliness = np.einsum("nct,t->nc", output, np.arange(steps, 0, -1))
    score = counts * (4 * steps * (steps + 1)) + earliness
    alone = (score == score.max(axis=1, keepdims=True)).sum(axis=1) == 1
    classes = np.where(alone, score.argmax(axis=1), UNDECIDED)
    return Decision(classes, counts, np.logical_not(output.any(axis=(1, 2))))


def expected_level(rates: np.ndarray, scale: float, levels: np.ndarray) -> np.ndarray:
    """The mean of the levels, whose logits are the (nodes, levels) firing rates times `scale`."""
    odds = np.exp((rates - rates.max(axis=1, keepdims=True)) * scale)
    return (odds * levels).sum(axis=1) / odds.sum(axis=1)


def rmse(predicted: np.ndarray | float, true: np.ndarray) -> float:
    return float(np.sqrt(np.mean((predicted - true) ** 2)))


def accuracy(output: np.ndarray, labels: np.ndarray) -> float:
    """The fraction right. An undecided node counts as wrong."""
    return float(np.mean(decide(output).classes == labels))
