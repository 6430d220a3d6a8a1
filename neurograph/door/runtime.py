"""lava-nc's Processes and runtime. Importing this makes `fork` the start method, as Lava needs."""

import gc

from neurograph.door.script import prepare_runtime, repairs

prepare_runtime()

with repairs():
    from lava.magma.core.decorator import implements, requires, tag
    from lava.magma.core.model.py.model import PyLoihiProcessModel
    from lava.magma.core.model.py.ports import PyInPort, PyOutPort, PyRefPort
    from lava.magma.core.model.py.type import LavaPyType
    from lava.magma.core.model.sub.model import AbstractSubProcessModel
    from lava.magma.core.process.ports.ports import InPort, OutPort, RefPort
    from lava.magma.core.process.process import AbstractProcess, ProcessServer
    from lava.magma.core.process.variable import Var, VarServer
    from lava.magma.core.resources import CPU
    from lava.magma.core.run_conditions import RunSteps
    from lava.magma.core.run_configs import Loihi2HwCfg, Loihi2SimCfg
    from lava.magma.core.sync.protocols.loihi_protocol import LoihiProtocol
    from lava.proc.io.sink import RingBuffer as BufferSink
    from lava.proc.io.source import RingBuffer as BufferSource
    from lava.proc.sparse.models import PyDelaySparseModelBitAcc as DelaySparseModel


def forget_processes() -> None:
    """Lava's registries keep every Process and Var alive, even after their runtime has stopped."""
    ProcessServer().reset_server()
    VarServer().reset_server()
    gc.collect()


__all__ = [
    "CPU",
    "AbstractProcess",
    "AbstractSubProcessModel",
    "BufferSink",
    "BufferSource",
    "DelaySparseModel",
    "InPort",
    "LavaPyType",
    "Loihi2HwCfg",
    "Loihi2SimCfg",
    "LoihiProtocol",
    "OutPort",
    "PyInPort",
    "PyLoihiProcessModel",
    "PyOutPort",
    "PyRefPort",
    "RefPort",
    "RunSteps",
    "Var",
    "implements",
    "requires",
    "tag",
]
