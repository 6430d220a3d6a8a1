"""`trace`: the spikes, u and v of every population. It imports neither torch nor Lava."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neurograph.network import Network
from neurograph.network.emulator import States, states
from neurograph.reports import inside
from neurograph.spikes import SpikeTrains
from neurograph.storage.runs import Run, open_run
from neurograph.support.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOTTED = 5  # neurons


@dataclass(frozen=True, eq=False)
class Traces(Mapping[str, States]):
    """Each population's `spikes`, `u` and `v`, by name, as (samples, neurons, steps) arrays.

    u and v are in the unit of weights and thresholds, and v is taken before a spike resets it.
    """

    samples: tuple[int | str, ...]
    network: Network = field(repr=False)
    input: SpikeTrains = field(repr=False)
    populations: dict[str, States] = field(repr=False)

    def __getitem__(self, name: str) -> States:
        if name not in self.populations:
            raise KeyError(f"There is no population '{name}', only {', '.join(self)}.")
        return self.populations[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.populations)

    def __len__(self) -> int:
        return len(self.populations)

    def _row(self, sample: int | str | None) -> int:
        if sample is not None and sample not in self.samples:
            raise InputError(f"Sample {sample} is not among those traced: {self.samples}.")
        return 0 if sample is None else self.samples.index(sample)

    def raster(self, sample: int | str | None = None) -> Figure:
        """The spikes of the input and of every population, for the first sample or that one."""
        row = self._row(sample)
        spikes = {name: each.spikes[row] for name, each in self.items()}
        return inside.raster({"input": self.input[row : row + 1].dense()[0], **spikes})

    def plot(
        self,
        population: str | None = None,
        neurons: Sequence[int] | None = None,
        sample: int | str | None = None,
    ) -> Figure:
        """u and v through time; by default of the output's most active neurons."""
        name, row = population or self.network.outputs[0], self._row(sample)
        own = States(*(each[row] for each in self[name]))
        if neurons is None:
            order = np.lexsort((-own.v.max(axis=1), -np.abs(own.spikes).sum(axis=1)))
            neurons = sorted(order[:_PLOTTED].tolist())
        if not np.isin(neurons, np.arange(len(own.v))).all():
            raise InputError(f"The neurons of {name} go from 0 to {len(own.v) - 1}.")
        return inside.traces(name, own, self.network.populations[name].threshold, neurons)


def trace(run: Run | str | Path, samples: Any = None) -> Traces:
    """Run some samples on the emulator; by default the first test sample.

    Args:
        run: A `Run` or its folder.
        samples: One or several. A sample is its row number in the run's data or, as text, a
            node's id.
    """
    stored = open_run(run)
    test, network = stored.test, stored.network
    asked = (
        test.nodes[:1].tolist() if samples is None else np.ravel(np.array(samples, object)).tolist()
    )
    rows, order = np.unique([kept_row(stored, each) for each in asked], return_inverse=True)
    if not len(rows):
        raise InputError("Give at least one sample.")
    (part,) = test.given.parts(network, [rows])
    found = {name: States(*(e[order] for e in own)) for name, own in states(network, *part).items()}
    return Traces(tuple(asked), network, part.trains[order], found)


def kept_row(run: Run, sample: int | str) -> int:
    """Where a sample is in the input that a run keeps."""
    nodes, ids = run.test.given.trains.nodes, run.test.ids
    names = np.array(ids) if isinstance(sample, str) and ids else nodes.astype(str)
    if not len(rows := np.flatnonzero(names == str(sample))):
        raise InputError(f"The run keeps no sample {sample}; its first are {', '.join(names[:5])}.")
    return int(rows[0])
