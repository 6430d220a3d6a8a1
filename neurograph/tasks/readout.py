"""From output spikes to classes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

UNDECIDED = -1
STATUSES = np.array(["ok", "timing", "membrane", "tie", "silent"])


class Decision(NamedTuple):
    classes: np.ndarray  # or UNDECIDED
    status: np.ndarray  # an index into STATUSES
    counts: np.ndarray  # (nodes, classes)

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
    counts = output.sum(axis=2, dtype=np.int32)
    leading = counts == counts.max(axis=1, keepdims=True)
    level = leading.sum(axis=1) > 1
    if membrane is not None:
        classes = np.where(leading, membrane, -np.inf).argmax(axis=1)
        return Decision(classes, np.int8(2) * level, counts)
    earliness = np.einsum("nct,t->nc", output, np.arange(output.shape[2], 0, -1))
    score = np.where(leading, earliness, -np.inf)
    alone = (score == score.max(axis=1, keepdims=True)).sum(axis=1) == 1
    status = np.select([~output.any(axis=(1, 2)), ~alone, level], [4, 3, 1]).astype(np.int8)
    return Decision(np.where(alone, score.argmax(axis=1), UNDECIDED), status, counts)
