"""Populations of LIF neurons, in Lava's integers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from neurograph.support.errors import InputError

FULL_DECAY = 4096
MIN_WEIGHT, MAX_WEIGHT = -256, 254
MAX_THRESHOLD = 2**17 - 1
NEVER = 2**17  # a threshold that v cannot pass
MAX_BIAS = 2**12 - 1
# Feedback weights have 8 bits and a shared exponent; biases must span the thresholds' spread.
MAX_SUBTRACTED = MAX_WEIGHT << 6
VECTORS = ("threshold", "bias", "subtract", "negative_threshold", "negative_subtract")


def feedback_exponent(largest: float) -> int:
    """The smallest weight exponent at which a synapse can carry `largest`."""
    return max(int(np.ceil(np.log2(max(largest, 1) / MAX_WEIGHT))), 0)


def outside(name: str, given: object, low: int, high: int) -> Iterator[str]:
    """The fault, if `given` is not integers in that range."""
    values = np.asarray(given)
    if not values.size:
        return
    if values.dtype.kind != "i" or values.min() < low or values.max() > high:
        found = f"{values.dtype} from {values.min()} to {values.max()}"
        yield f"{name} must be integers from {low} to {high}, not {found}"


def refuse(what: str, faults: Iterator[str]) -> None:
    if fault := next(faults, None):
        raise InputError(f"Lava cannot run {what} exactly: {fault}.")


@dataclass(frozen=True)
class Population:
    """The neurons that each node has. Every vector has one entry a neuron.

    Each step, with decays in 4096ths and `a` the summed weights of the spikes that arrive:

        u = wrap24(trunc(u (1 - current_decay)) + 64 a)
        v = clip24(trunc(v (1 - voltage_decay)) + u + 64 bias)
        spike and set v to 0 if v > 64 threshold

    With `subtract`, u is the membrane (v has no memory) and a spike lowers the next step's `a`
    by that amount. With `negative_threshold` too, v < -64 negative_threshold gives a spike of -1
    and raises the next `a` by `negative_subtract`.
    """

    threshold: np.ndarray
    current_decay: int
    voltage_decay: int
    bias: np.ndarray | None = None
    subtract: np.ndarray | None = None
    negative_threshold: np.ndarray | None = None
    negative_subtract: np.ndarray | None = None

    def __post_init__(self) -> None:
        refuse("this population", self._faults())

    def _faults(self) -> Iterator[str]:
        if np.ndim(self.threshold) != 1 or not self.size:
            yield f"thresholds of shape {np.shape(self.threshold)} are not one a neuron"
        subtracts, negative = self.subtract is not None, self.signs == 2
        highest = MAX_SUBTRACTED if subtracts else NEVER
        ranges = {
            "current_decay": (0, FULL_DECAY),
            "voltage_decay": (FULL_DECAY if subtracts else 0, FULL_DECAY),
            "bias": (0, 0) if subtracts else (-MAX_BIAS, MAX_BIAS),
            "threshold": (1, highest),
            "negative_threshold": (1, highest),
            "subtract": (0, highest),
            "negative_subtract": (0, highest),
        }
        for name, (low, high) in ranges.items():
            if (values := getattr(self, name)) is None:
                continue
            if name in VECTORS and np.shape(values) != (self.size,):
                yield f"{name} has shape {np.shape(values)} for {self.size} neurons"
            yield from outside(name, values, low, high)
        if negative != (self.negative_subtract is not None) or (negative and not subtracts):
            yield "negative spikes need subtract, negative_threshold and negative_subtract"
        if subtracts:
            amounts = self.both("subtract")
            grid = 2 << feedback_exponent(amounts.max())
            if (amounts % grid).any() or (self.both("threshold") % 2).any():
                yield f"subtracted amounts must be multiples of {grid}, and their thresholds even"

    @property
    def size(self) -> int:
        return len(self.threshold)

    @property
    def biases(self) -> np.ndarray:
        return np.zeros(self.size, np.int64) if self.bias is None else self.bias

    @property
    def signs(self) -> int:
        """Two if it has negative spikes, which on Lava are those of twin neurons."""
        return 1 if self.negative_threshold is None else 2

    def both(self, name: str) -> np.ndarray:
        """A vector, followed by its negative counterpart where the population has one."""
        vectors = getattr(self, name), getattr(self, f"negative_{name}")
        return np.concatenate([each for each in vectors if each is not None]).astype(np.int64)
