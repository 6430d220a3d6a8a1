"""Sharing the nodes among local processes or a cluster's workers."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from neurograph.network import Network
from neurograph.network.activity import Activity
from neurograph.network.edges import Edges
from neurograph.network.emulator import States
from neurograph.spikes import SpikeTrains
from neurograph.support.workers import in_order
from neurograph.targets.target import Input, Target

SHARD = 2500  # nodes


def _run(target: Target, network: Network, part: Input) -> Activity:
    return target.run(network, *part)


@dataclass(frozen=True)
class Sharded(Target):
    """With no number of `processes`, it takes as many as pay."""

    target: Target
    processes: int | None = None
    scheduler: str | None = None

    def states(self, network: Network, given: Input, name: str) -> States:
        return self.target.states(network, given, name)

    def run(self, network: Network, trains: SpikeTrains, edges: Edges | None = None) -> Activity:
        jobs = self.target.jobs(network, len(trains)) if self.processes is None else self.processes
        # The emulator would have to run a whole graph just to cut it into shards.
        alone = jobs >= 1 and edges is not None and self.target.name == "emulator"
        if alone or (jobs == 1 and not self.scheduler):
            return self.target.run(network, trains, edges)
        size = SHARD if edges is None else 8 * SHARD
        shards = min(max(jobs, -(-len(trains) // size)), len(trains))
        parts = Input(trains, edges).parts(network, np.array_split(np.arange(len(trains)), shards))
        work = partial(_run, self.target, network)
        return Activity.joined(list(in_order(work, parts, jobs, self.scheduler)))
