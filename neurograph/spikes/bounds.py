"""How far one step of Bernoulli input can stray from the real-valued sum that it stands for."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neurograph.support.errors import InputError


class ErrorBound(NamedTuple):
    below: float  # bounds Pr(Z < E[Z] - epsilon)
    above: float  # bounds Pr(Z > E[Z] + epsilon)


def error_bound(weights: ArrayLike, rates: ArrayLike, epsilon: float) -> ErrorBound:
    """Eq. 11 and 12 of Zhu et al. 2022, for Z = sum of weights[j] x Bernoulli(rates[j]).

    The paper's form holds for weights that are not negative, and this equals it there. A negative
    weight gives the lower tail the heavier form of eq. 12, which the paper leaves out.

    Args:
        weights: One for each input.
        rates: Each input's chance of a spike.
        epsilon: How far Z may stray from its mean.
    """
    w, p = np.asarray(weights, dtype=float), np.asarray(rates, dtype=float)
    if w.ndim != 1 or w.shape != p.shape or not ((p >= 0) & (p <= 1)).all() or not epsilon > 0:
        raise InputError("Give one rate in [0, 1] for each weight, and an epsilon above zero.")
    sigma = w**2 @ p

    def tail(largest: float) -> float:
        return (
            float(np.exp(-(epsilon**2) / (2 * (sigma + largest * epsilon / 3)))) if sigma else 0.0
        )

    return ErrorBound(tail(-w.min(initial=0)), tail(w.max(initial=0)))
