"""neurograph's own Processes.

This package must stay one file: Lava's compiler executes every module beside a Process.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from neurograph.door import runtime as lava
from neurograph.door.script import connect
from neurograph.support.errors import InputError

if TYPE_CHECKING:
    from neurograph.network import Network

_DENSE_SHARE = 0.1  # of a matrix, from which on a dense product is faster


class EventSource(lava.AbstractProcess):
    """Spikes on `lines[starts[t]:starts[t + 1]]` at step t."""

    def __init__(self, *, size: int, lines: np.ndarray, starts: np.ndarray) -> None:
        super().__init__(size=size, lines=lines, starts=starts)
        self.s_out = lava.OutPort(shape=(size,))


@lava.implements(proc=EventSource, protocol=lava.LoihiProtocol)
@lava.requires(lava.CPU)
@lava.tag("fixed_pt")
class EventSourceModel(lava.PyLoihiProcessModel):
    s_out = lava.LavaPyType(lava.PyOutPort.VEC_DENSE, bool, precision=1)

    def run_spk(self) -> None:
        start, stop = self.proc_params["starts"][self.time_step - 1 : self.time_step + 1]
        spikes = np.zeros(self.proc_params["size"], dtype=bool)
        spikes[self.proc_params["lines"][start:stop]] = True
        self.s_out.send(spikes)


class SharedSink(lava.AbstractProcess):
    """Writes step t into `record[t]`, an array in memory shared with the parent process."""

    def __init__(self, *, record: np.ndarray) -> None:
        super().__init__(record=record)
        self.a_in = lava.InPort(shape=record.shape[1:])


@lava.implements(proc=SharedSink, protocol=lava.LoihiProtocol)
@lava.requires(lava.CPU)
@lava.tag("fixed_pt")
class SharedSinkModel(lava.PyLoihiProcessModel):
    a_in = lava.LavaPyType(lava.PyInPort.VEC_DENSE, np.int32)

    def run_spk(self) -> None:
        self.proc_params["record"][self.time_step - 1] = self.a_in.recv()


class SharedProbe(lava.AbstractProcess):
    """Copies a Var at the end of each of those steps of Lava into such an array."""

    def __init__(self, *, record: np.ndarray, times: range) -> None:
        super().__init__(record=record, times=times)
        self.state = lava.RefPort(shape=record.shape[1:])


@lava.implements(proc=SharedProbe, protocol=lava.LoihiProtocol)
@lava.requires(lava.CPU)
@lava.tag("fixed_pt")
class SharedProbeModel(lava.PyLoihiProcessModel):
    state = lava.LavaPyType(lava.PyRefPort.VEC_DENSE, np.int32)

    def post_guard(self) -> bool:
        return self.time_step in self.proc_params["times"]

    def run_post_mgmt(self) -> None:
        row = self.proc_params["times"].index(self.time_step)
        self.proc_params["record"][row] = self.state.read()


class SharedSparse(lava.AbstractProcess):
    """Lava's `DelaySparse` for many `copies` of both its ends, with the weights held once."""

    def __init__(self, *, weights: Any, delays: np.ndarray, copies: int, **options: Any) -> None:
        super().__init__(delays=delays, **options)
        (targets, sources), slots = weights.shape, int(delays.max()) + 1
        self.s_in = lava.InPort(shape=(copies * sources,))
        self.a_out = lava.OutPort(shape=(copies * targets,))
        self.weights = lava.Var(shape=weights.shape, init=sparse.csr_matrix(weights))
        self.delays = lava.Var(shape=(1,), init=slots - 1)  # which Lava checks against its limit
        self.a_buff = lava.Var(shape=(copies * targets, slots), init=0)
        self.num_message_bits = lava.Var(shape=(1,), init=0)


@lava.implements(proc=SharedSparse, protocol=lava.LoihiProtocol)
@lava.requires(lava.CPU)
@lava.tag("fixed_pt")
class SharedSparseModel(lava.DelaySparseModel):
    """Lava's own model rounds the weights, and scales and delays their sums. Only the product is
    replaced; its sums are whole numbers below 2^24, and so exact in float32.
    """

    implements_process = None  # which the decorator wants unset
    delays = lava.LavaPyType(np.ndarray, np.int32, precision=6)
    matrix: Any = None  # (sources, targets x delays)

    def calc_act(self, s_in: np.ndarray) -> np.ndarray:
        (targets, sources), slots = self.weights.shape, self.a_buff.shape[1]
        if self.matrix is None:
            entries = self.weights.tocoo()
            delays = np.broadcast_to(self.proc_params["delays"], entries.shape)
            places = entries.col, entries.row * slots + delays[entries.row, entries.col]
            matrix = sparse.csc_matrix((entries.data, places), (sources, targets * slots), "f4")
            full = matrix.nnz > _DENSE_SHARE * sources * targets * slots
            self.matrix = matrix.toarray() if full else matrix
        sums = s_in.reshape(-1, sources).astype(np.float32) @ self.matrix
        return sums.astype(np.int32, order="C").reshape(-1, slots)


class NetworkProcess(lava.AbstractProcess):
    """A trained network to wire into your own graph, made of stock Processes.

    Send each node's spikes to `s_in` from Lava's first step on, one node every `period` steps.
    `s_out` answers `latency` steps later: one line a class, followed, for a network with negative
    spikes, by one line a class for those. Run with the tag `fixed_pt`.
    """

    def __init__(self, network: Network) -> None:
        # Lava's own process does not wait for these imports.
        from neurograph.network.circuit import lower
        from neurograph.targets.blueprint import blueprint
        from neurograph.targets.layouts import require_single_nodes

        super().__init__()
        require_single_nodes(network, "a NetworkProcess")
        circuit = lower(network)
        if network.readout or circuit.lead_in:
            raise InputError(
                "A NetworkProcess cannot apply a readout, or wait for biases to settle; export "
                "this network with --format lava."
            )
        outputs = {name: circuit.populations[name] for name in network.outputs}
        if len({(population.size, population.offset) for population in outputs.values()}) > 1:
            raise InputError("The branches of this network differ in depth or in spike signs.")
        self.blueprint, self.outputs = blueprint(circuit), network.outputs
        self.period, self.latency = circuit.period, outputs[self.outputs[0]].offset - 1
        self.s_in = lava.InPort(shape=(network.inputs,))
        self.s_out = lava.OutPort(shape=(outputs[self.outputs[0]].size,))


@lava.implements(proc=NetworkProcess, protocol=lava.LoihiProtocol)
@lava.tag("fixed_pt")
class NetworkProcessModel(lava.AbstractSubProcessModel):
    def __init__(self, proc: Any) -> None:
        processes = connect(proc.blueprint, {"input": proc.s_in})
        self.__dict__.update(processes)  # Lava looks for sub-Processes among the attributes
        for name in proc.outputs:
            processes[name].s_out.connect(proc.s_out)
