"""Runs the spiking network of this folder on stock Lava Processes: python run.py OUT.npz

OUT.npz gets `output`, the (nodes, classes, steps) spikes without latency, and `nodes`, their row
numbers. blueprint.json lists the Processes with their arguments and wiring, and arrays.npz holds
the weights and the input spikes. It needs lava-nc 0.10, NumPy and SciPy.
"""

from __future__ import annotations

import dataclasses
import json
import multiprocessing
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from operator import methodcaller
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

_MODULES = {
    "LIF": "lif",
    "LIFReset": "lif",
    "Dense": "dense",
    "Sparse": "sparse",
    "DelaySparse": "sparse",
    "Conv": "conv",
}
_BUFFER = 40_000_000  # input values at a time


@contextmanager
def repairs() -> Iterator[None]:
    """Import from Lava inside this block, which its last release needs on newer Pythons."""
    dataclass, set_start_method = dataclasses.dataclass, multiprocessing.set_start_method

    def hashable_byte_encoder(cls: Any = None, /, **options: Any) -> Any:
        # Lava uses a ByteEncoder as a field default, which Python 3.11 wants hashable.
        if cls is not None and cls.__name__ == "ByteEncoder":
            options["unsafe_hash"] = True
        return dataclass(cls, **options)

    dataclasses.dataclass = hashable_byte_encoder
    # Lava sets the start method when imported, which fails if anything has fixed it before.
    multiprocessing.set_start_method = lambda *_: None
    try:
        yield
    finally:
        dataclasses.dataclass = dataclass
        multiprocessing.set_start_method = set_start_method


def prepare_runtime() -> None:
    with repairs():
        from lava.magma.core.process.ports.ports import ReshapePort
        from lava.magma.core.process.process import AbstractProcess  # noqa: F401

    multiprocessing.set_start_method("fork", force=True)
    # Lava reshapes with a keyword that NumPy 2.4 has removed.
    ReshapePort.get_transform_func_fwd = lambda port: methodcaller("reshape", port.shape)


def _convolve(spikes: np.ndarray, weights: np.ndarray, *geometry: Any) -> np.ndarray:
    """Lava's own convolution, without the channels that are silent, since it loops over them all.

    It keeps its geometry in 8 bits, which under NumPy 2 overflow beside any size above 127.
    """
    from lava.proc.conv.utils import conv_scipy

    live = np.union1d(0, np.flatnonzero(spikes.any(axis=(0, 1))))
    wide = (each.astype(np.int64) for each in geometry)
    return conv_scipy(spikes[..., live], weights[..., live], *wide).astype(weights.dtype)


def connect(blueprint: Mapping[str, Any], ports: Mapping[str, Any], **own: type) -> dict[str, Any]:
    """Make the Processes, feed them from the `ports` of the sources, and return them by name.

    `own` gives the classes of any that are not Lava's.
    """
    from lava.utils.weightutils import SignMode

    def make(part: Mapping[str, Any], **more: Any) -> Any:
        name = part["process"]
        kind = own.get(name) or getattr(import_module(f"lava.proc.{_MODULES[name]}.process"), name)
        return kind(**part["arguments"], **more)

    made = {
        name: make(part, shape=(part["size"],)) for name, part in blueprint["populations"].items()
    }
    for number, part in enumerate(blueprint["synapses"]):
        source, image = part["source"], part["process"] == "Conv"
        synapses = make(part) if image else make(part, sign_mode=SignMode.MIXED)
        made[f"synapses {number}"] = synapses
        if image:
            import_module("lava.proc.conv.utils").conv = _convolve  # type: ignore[attr-defined]
        port = ports[source] if source in ports else made[source].s_out
        shape = synapses.s_in.shape
        (port if port.shape == shape else port.reshape(shape)).connect(synapses.s_in)
        (synapses.a_out.flatten() if image else synapses.a_out).connect(made[part["target"]].a_in)
    return made


def buffered(source: Mapping[str, Any], start: int, stop: int, steps: int, wait: int = 0) -> Any:
    """A Process that sends a source's spikes from step `start` to `stop`, and then none.

    It sends none in the first `wait` steps either.
    """
    from lava.proc.io.source import RingBuffer

    data, now = np.zeros((source["size"], steps), np.int32), source["times"]
    sent = (start + wait <= now) & (now < stop)
    data[source["lines"][sent], now[sent] - start] = 1
    return RingBuffer(data=data)


def by_node(record: np.ndarray, latency: int, period: int, turns: int, copies: int) -> np.ndarray:
    """A population's (Lava steps, size) record as (nodes, period, neurons)."""
    turn_by_turn = record[latency:][: turns * period].reshape(turns, period, copies, -1)
    return turn_by_turn.transpose(0, 2, 1, 3).reshape(turns * copies, period, -1)


def run(blueprint: Mapping[str, Any], first: int, turns: int) -> np.ndarray:
    """The output of some turns. In each, every copy of the network takes one node."""
    from lava.magma.core.run_conditions import RunSteps
    from lava.magma.core.run_configs import Loihi2SimCfg
    from lava.proc.io.sink import Read, RingBuffer

    period, copies, wait = blueprint["period"], blueprint["copies"], blueprint["lead_in"]
    steps = wait + turns * period + blueprint["latency"]
    span = first * period, wait + (first + turns) * period, steps, wait
    sources = {name: buffered(each, *span) for name, each in blueprint["sources"].items()}
    made, sinks = connect(blueprint, {name: each.s_out for name, each in sources.items()}), {}
    for name in blueprint["outputs"]:
        if blueprint["voltage"]:
            sinks[name] = Read(buffer=steps)
            sinks[name].connect_var(made[name].v)
        else:
            sinks[name] = RingBuffer(shape=made[name].s_out.shape, buffer=steps)
            made[name].s_out.connect(sinks[name].a_in)
    try:
        sources["input"].run(RunSteps(steps), Loihi2SimCfg(select_tag="fixed_pt"))
        records = {name: sink.data.get().T for name, sink in sinks.items()}
    finally:
        sources["input"].stop()
    parts = []
    for name, output in blueprint["outputs"].items():
        values = records[name] / 64 if blueprint["voltage"] else records[name].astype(np.int8)
        values = by_node(values, wait + output["latency"], period, turns, copies)
        fired = np.arange(period)[:, None] - output["delays"]  # the step that is read at each
        values = np.take_along_axis(values, fired.clip(0)[None], axis=1) * (fired >= 0)
        parts.append(values @ output["to_classes"])
    return sum(parts[1:], parts[0])[:, : blueprint["steps"]].transpose(0, 2, 1)


def read(folder: Path) -> dict[str, Any]:
    def revive(value: dict[str, Any]) -> Any:
        if "array" in value:
            return arrays[value["array"]]
        if "csr" in value:
            return sparse.csr_matrix(tuple(value["csr"]), tuple(value["shape"]))
        return {k: tuple(v) if k == "input_shape" else v for k, v in value.items()}

    with np.load(folder / "arrays.npz") as arrays:
        return dict(json.loads((folder / "blueprint.json").read_text(), object_hook=revive))


def main(target: str) -> None:
    prepare_runtime()
    blueprint = read(Path(__file__).parent)
    lines, turns = sum(each["size"] for each in blueprint["sources"].values()), blueprint["turns"]
    size = max(_BUFFER // (lines * blueprint["period"]), 1)
    waves = [run(blueprint, first, min(size, turns - first)) for first in range(0, turns, size)]
    output = np.concatenate(waves)[blueprint["reported"]]
    np.savez_compressed(target, output=output, nodes=blueprint["nodes"])
    print(f"Wrote {np.count_nonzero(output)} output spikes of {len(output)} nodes to {target}.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
