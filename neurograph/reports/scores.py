"""How well a network classified."""

from __future__ import annotations

from typing import Any

import numpy as np

from neurograph.network.readout import UNDECIDED


def scores(decided: np.ndarray, labels: np.ndarray, classes: int) -> dict[str, Any]:
    """`confusion` has a row for each true class; its last column counts undecided nodes."""
    confusion = np.zeros((classes, classes + 1), dtype=np.int64)
    np.add.at(confusion, (labels, decided), 1)
    right, true = np.diag(confusion), confusion.sum(axis=1)
    either = true + confusion.sum(axis=0)[:-1]
    return {
        "test": float(right.sum() / len(labels)),
        "macro_f1": float(np.mean(2 * right[either > 0] / either[either > 0])),
        "majority_rate": float(true.max() / len(labels)),
        "undecided": float(np.mean(decided == UNDECIDED)),
        "confusion": confusion.tolist(),
    }
