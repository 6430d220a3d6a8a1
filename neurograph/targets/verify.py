"""Comparing two runs spike by spike. Accuracy alone hides nearly every lowering error."""

from __future__ import annotations

from typing import Any

import numpy as np


def compare(expected: np.ndarray, found: np.ndarray, nodes: np.ndarray) -> dict[str, Any]:
    """Both are (nodes, classes, steps); `nodes` numbers their rows."""
    differs = expected != found
    first = None
    if differs.any():
        row, label, step = at = np.unravel_index(differs.argmax(), differs.shape)
        first = {
            "node": int(nodes[row]),
            "class": int(label),
            "step": int(step),
            "expected": int(expected[at]),
            "found": int(found[at]),
        }
    return {
        "nodes": len(found),
        "spikes": int(np.abs(found).sum()),
        "mismatched_spikes": int(differs.sum()),
        "first_difference": first,
    }
