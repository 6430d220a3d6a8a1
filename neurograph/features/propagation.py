"""Smoothing features over the graph."""

from collections.abc import Callable
from typing import Any

from neurograph.features.settings import View

PAGERANK_HOPS, PAGERANK_RESTART = 8, 0.1


def pagerank[M: Any](hop: Callable[[M], M], values: M, hops: int, restart: float) -> M:
    """Personalised PageRank by power iteration, on any kind of matrix."""
    result, kept = values, values * restart
    for _ in range(hops):
        result = hop(result)
        result *= 1 - restart
        result += kept
    return result


def propagate[M: Any](hop: Callable[[M], M], values: M, view: View) -> M:
    """A view of `values`, where `hop` multiplies by S."""
    if view == "pagerank":
        return pagerank(hop, values, PAGERANK_HOPS, PAGERANK_RESTART)
    for _ in range(view):
        values = hop(values)
    return values
