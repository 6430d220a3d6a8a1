"""From output spikes to classes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

UNDECIDED = -1
STATUSES = np.array(["ok", "timing", "membrane", "tie", "silent", "rare class"])
RARE = len(STATUSES) - 1


class Decision(NamedTuple):
    classes: np.ndarray  # or UNDECIDED
    status: np.ndarray  # an index into STATUSES
    counts: np.ndarray  # (nodes, classes)
    rates: np.ndarray  # the counts over the steps, with what breaks ties as a part of a spike

    @classmethod
    def joined(cls, parts: Iterable[Decision]) -> Decision:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> Decision:
        return Decision(*(each[rows] for each in self))


def decide(output: np.ndarray, membrane: np.ndarray | None = None) -> Decision:
    """The class with the most spikes in the (nodes, classes, steps) `output`.

    Among equals it is the one with the highest `membrane` left at the end, and then the first, so
    every node gets a class. Without membranes it is the one whose spikes came earlier on average.
    """
    counts, steps = output.sum(axis=2, dtype=np.int32), output.shape[2]
    by_class = np.asfortranarray(counts)  # NumPy is slow along many short rows
    leading = by_class == by_class.max(axis=1, keepdims=True)
    level = leading.sum(axis=1, dtype=np.int32) > 1
    if membrane is not None:
        classes = _first_highest(np.where(leading, np.asfortranarray(membrane), -np.inf))
        return Decision(classes, np.int8(2) * level, counts, _rates(counts + membrane, steps))
    earliness = np.einsum("nct,t->nc", output, np.arange(steps, 0, -1))
    score = np.where(leading, earliness, -np.inf)
    alone = (score == score.max(axis=1, keepdims=True)).sum(axis=1) == 1
    status = np.select([~output.any(axis=(1, 2)), ~alone, level], [4, 3, 1]).astype(np.int8)
    # Evenly spread spikes add nothing, and the earliest add less than half a spike.
    rates = _rates(counts + (earliness - counts * (steps + 1) / 2) / (steps**2 / 4 + 1), steps)
    return Decision(np.where(alone, score.argmax(axis=1), UNDECIDED), status, counts, rates)


def _first_highest(scores: np.ndarray) -> np.ndarray:
    """`argmax` along the rows of a column-major array."""
    left = np.arange(scores.shape[1], 0, -1, dtype=np.int32)
    return len(left) - ((scores == scores.max(axis=1, keepdims=True)) * left).max(axis=1).astype(
        int
    )


def _rates(spikes: np.ndarray, steps: int) -> np.ndarray:
    return (spikes / steps).astype(np.float32)
