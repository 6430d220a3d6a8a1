"""How the host reads a network's outputs, where it does more than add their spikes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from neurograph.network.populations import NEVER, Population, outside


def delayed(values: np.ndarray, delays: np.ndarray) -> np.ndarray:
    """(steps, nodes, neurons) values, each neuron's so many steps later."""
    later, steps = np.zeros_like(values), len(values)
    for delay in (distinct := np.unique(delays))[distinct < steps]:
        own = delays == delay if len(distinct) > 1 else np.s_[:]
        later[delay:, :, own] = values[: steps - delay, :, own]
    return later


@dataclass(frozen=True)
class Readout:
    """Each class is a weighted sum of the output neurons, taken one population after another.

    `delays` holds each neuron back by so many steps. With `voltage`, the neurons never fire, their
    v is read in weight units, and the class with the highest mean wins.
    """

    weights: np.ndarray  # (classes, neurons)
    delays: np.ndarray | None = None
    voltage: bool = False

    def faults(self, outputs: Sequence[Population]) -> Iterator[str]:
        neurons = sum(each.size for each in outputs)
        if self.weights.shape[1:] != (neurons,) or self.lags.shape != (neurons,):
            yield f"its readout needs a column of weights and a delay for each of {neurons} neurons"
        yield from outside("the readout's weights", self.weights, -127, 127)
        yield from outside("the readout's delays", self.lags, 0, 2**31)
        if self.voltage and any((each.threshold != NEVER).any() for each in outputs):
            yield f"neurons whose voltage is read have a threshold of {NEVER}"

    @property
    def lags(self) -> np.ndarray:
        return np.zeros(self.weights.shape[1], np.int64) if self.delays is None else self.delays

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """(nodes, classes, steps), from (nodes, neurons, steps)."""
        sums = delayed(values.transpose(2, 0, 1), self.lags) @ self.weights.T.astype(float)
        return sums.transpose(1, 2, 0).astype(float if self.voltage else np.int32)
