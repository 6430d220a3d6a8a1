"""The integer network: what training produces and every target runs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from neurograph.support.errors import InputError

if TYPE_CHECKING:
    from neurograph.kernels.windows import Windows

FULL_DECAY = 4096
MIN_WEIGHT, MAX_WEIGHT = -256, 254
MAX_THRESHOLD = 2**17 - 1
MAX_BIAS = 2**12 - 1
# Feedback weights have 8 bits and a shared exponent; biases must span the thresholds' spread.
MAX_SUBTRACTED = MAX_WEIGHT << 6
VECTORS = ("threshold", "bias", "subtract", "negative_threshold", "negative_subtract")


def feedback_exponent(largest: float) -> int:
    """The smallest weight exponent at which a synapse can carry `largest`."""
    return max(int(np.ceil(np.log2(max(largest, 1) / MAX_WEIGHT))), 0)


@dataclass(frozen=True)
class Layer:
    """Dense or convolutional synapses into LIF neurons, in Lava's units.

    Each step, with decays in 4096ths and `a` the summed weights of the inputs that spike:

        u = wrap24(trunc(u (1 - current_decay)) + 64 a)
        v = clip24(trunc(v (1 - voltage_decay)) + u + 64 bias)
        spike and set v to 0 if v > 64 threshold

    With `subtract`, u is the membrane (v has no memory) and a spike lowers the next step's `a`
    by that amount. With `negative_threshold` too, v < -64 negative_threshold gives a spike of -1
    and raises the next `a` by `negative_subtract`.

    With `windows`, a row of `weights` is a filter, which has a neuron in each window. Those neurons
    share the filter's entry in each vector.
    """

    weights: np.ndarray  # (filters, inputs of a window), even
    threshold: np.ndarray
    current_decay: int
    voltage_decay: int
    bias: np.ndarray | None = None
    subtract: np.ndarray | None = None
    negative_threshold: np.ndarray | None = None
    negative_subtract: np.ndarray | None = None
    sparse: bool = False  # whether the deployed layer leaves out its zero weights
    windows: Windows | None = None

    def __post_init__(self) -> None:
        fault = next(self._faults(), None)
        if fault:
            raise InputError(f"Lava cannot run this layer exactly: {fault}.")

    def _faults(self) -> Iterator[str]:
        if self.weights.ndim != 2 or not self.weights.size:
            yield f"weights of shape {self.weights.shape} are not a matrix"
        subtracts, negative = self.subtract is not None, self.negative_threshold is not None
        if (windows := self.windows) is not None:
            if min(*windows[:-1], *windows.grid) < 1 or not 0 <= windows.padding < windows.kernel:
                yield f"{windows} has an empty window, or none"
            if self.weights.shape[1] != windows.size:
                yield f"its windows hold {windows.size} inputs, not {self.weights.shape[1]}"
            if subtracts or self.sparse or len(np.unique(self.threshold)) > 1:
                yield "a convolution resets to zero, stores every weight and has one threshold"
        highest = MAX_SUBTRACTED if subtracts else MAX_THRESHOLD
        ranges = {
            "weights": (-MAX_WEIGHT if negative else MIN_WEIGHT, MAX_WEIGHT),
            "current_decay": (1, FULL_DECAY),
            "voltage_decay": (FULL_DECAY if subtracts else 0, FULL_DECAY),
            "bias": (0, 0) if subtracts else (-MAX_BIAS, MAX_BIAS),
            "threshold": (1, highest),
            "negative_threshold": (1, highest),
            "subtract": (0, highest),
            "negative_subtract": (0, highest),
        }
        for name, (low, high) in ranges.items():
            if getattr(self, name) is None:
                continue
            values = np.asarray(getattr(self, name))
            if values.dtype.kind != "i" or values.min() < low or values.max() > high:
                found = f"{values.dtype} from {values.min()} to {values.max()}"
                yield f"{name} must be integers from {low} to {high}, not {found}"
            if name in VECTORS and values.shape != (len(self.weights),):
                yield f"{name} has shape {values.shape} for {len(self.weights)} rows of weights"
        if (self.weights % 2).any():
            yield "weights must be even, since Lava drops the last bit of mixed-sign weights"
        if np.abs(self.weights).sum(axis=1, dtype=np.int64).max() >= 2**24:
            yield "one neuron's weights add up to more than 24 bits"
        if negative != (self.negative_subtract is not None) or (negative and not subtracts):
            yield "negative spikes need subtract, negative_threshold and negative_subtract"
        if subtracts:
            amounts = self.both("subtract")
            grid = 2 << feedback_exponent(amounts.max())
            if (amounts % grid).any() or (self.both("threshold") % 2).any():
                yield f"subtracted amounts must be multiples of {grid}, and their thresholds even"

    @property
    def view(self) -> Windows:
        """The windows; a dense layer has one, over all its inputs."""
        from neurograph.kernels.windows import Windows  # Lava's process does not wait for Numba

        return self.windows or Windows(1, 1, self.weights.shape[1])

    @property
    def neurons(self) -> int:
        return len(self.weights) * self.view.places

    @property
    def inputs(self) -> int:
        return self.view.inputs

    def both(self, name: str) -> np.ndarray:
        """A vector, by neuron, followed by its negative counterpart where the layer has one."""
        vectors = getattr(self, name), getattr(self, f"negative_{name}")
        joined = np.concatenate([vector for vector in vectors if vector is not None])
        return np.tile(joined.astype(np.int64), self.view.places)


@dataclass(frozen=True)
class Network:
    """Chains of layers that read the same input; their output spikes are added.

    Most networks are one chain. State starts at zero for every node.
    """

    branches: tuple[tuple[Layer, ...], ...]
    steps: int

    def __post_init__(self) -> None:
        if not self.branches or not all(self.branches) or self.steps < 1:
            raise InputError("A network needs at least one layer and one step.")
        for layers in self.branches:
            given = [self.inputs, *(layer.neurons for layer in layers)]
            taken = [*(layer.inputs for layer in layers), self.classes]
            if given != taken:
                raise InputError(f"Layers that give {given} values cannot feed {taken}.")
            if len({layer.subtract is None for layer in layers}) > 1:
                raise InputError("The layers of one branch must all reset in the same way.")
            if any(above.windows and not below.windows for below, above in pairwise(layers)):
                raise InputError("Convolutions must come before the dense layers.")

    @property
    def inputs(self) -> int:
        return self.branches[0][0].inputs

    @property
    def classes(self) -> int:
        return self.branches[0][-1].neurons

    @property
    def layers(self) -> dict[str, Layer]:
        """Every layer, named `BRANCH.DEPTH`."""
        return {
            f"{branch}.{depth}": layer
            for branch, layers in enumerate(self.branches)
            for depth, layer in enumerate(layers)
        }
