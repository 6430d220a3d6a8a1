"""The input and output of a graph of stock Processes: Lava's buffers, and Intel's adapters."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from neurograph.targets.blueprint import Source

GRADED_BITS = 16  # of a spike that carries a value


def board_settings(environment: Mapping[str, str]) -> dict[str, str]:
    """What Intel's runtime needs, and the user has not set.

    Lava's own `use_slurm_host` would remove the user's PARTITION and BOARD.
    """
    wanted = {"LOIHI_GEN": "N3B3"} | ({} if "NOSLURM" in environment else {"SLURM": "1"})
    return {name: value for name, value in wanted.items() if name not in environment}


def input_adapter(source: Source) -> tuple[str, dict[str, int]]:
    """The name and the further arguments of the Process that carries a source onto the chip."""
    if "image" not in source:
        return "PyToNxAdapter", {}
    return "PyToN3ConvAdapter", {"num_message_bits": GRADED_BITS} if "value" in source else {}


class StockEnds:
    """Each end gives a way to read it. State is read between two steps, as a chip allows."""

    def __init__(self, steps: int, on_loihi: bool) -> None:
        self.steps, self.on_loihi = steps, on_loihi
        self.pauses: dict[int, list[Callable[[], None]]] = defaultdict(list)  # after which step
        if on_loihi:
            os.environ.update(board_settings(os.environ))

    def _through(self, port: Any, name: str, arguments: dict[str, int]) -> Any:
        if not self.on_loihi:
            return port
        kind = getattr(import_module("lava.proc.embedded_io.spike"), name)
        adapter = kind(shape=port.shape, **arguments)
        port.connect(adapter.inp)
        return adapter.out

    def source(self, spikes: Source) -> tuple[Any, Any]:
        """The Process and its port."""
        from neurograph.door import runtime as lava

        data = np.zeros((spikes["size"], self.steps), np.int32)
        data[spikes["lines"], spikes["times"]] = spikes.get("value", 1)
        source = lava.BufferSource(data=data.reshape(*spikes.get("image", [-1]), self.steps))
        return source, self._through(source.s_out, *input_adapter(spikes))

    def sink(self, port: Any) -> Callable[[], np.ndarray]:
        from neurograph.door import runtime as lava

        sink = lava.BufferSink(shape=port.shape, buffer=self.steps)
        self._through(port, "NxToPyAdapter", {}).connect(sink.a_in)
        return lambda: sink.data.get().T.astype("int8")

    def probe(self, variable: Any, times: range) -> Callable[[], np.ndarray]:
        values: list[np.ndarray] = []
        for time in times:
            self.pauses[time].append(lambda: values.append(variable.get().astype(np.int32)))
        return lambda: np.array(values)
