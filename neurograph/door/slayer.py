"""lava-dl's SLAYER."""

import logging
import sys
import types

from neurograph.door.script import repairs
from neurograph.support.imports import postponed

# SLAYER's own passes use torch's CUDA extension builder, which warns of a missing GPU.
logging.getLogger("torch.utils.cpp_extension").addFilter(
    lambda record: "No CUDA runtime" not in record.msg
)

# Its object detection needs OpenCV and torchvision, and prints when imported.
_DETECTION = "lava.lib.dl.slayer.object_detection"
sys.modules.setdefault(_DETECTION, types.ModuleType(_DETECTION))

# Only its plots and its own CUDA kernels need these, which take a second to import.
_SELDOM = ("matplotlib", "matplotlib.animation", "matplotlib.pyplot", "torch.utils.cpp_extension")

with repairs(), postponed(*_SELDOM):
    from lava.lib.dl.slayer.axon import Delay
    from lava.lib.dl.slayer.block import base, cuba
    from lava.lib.dl.slayer.block.cuba import Conv as CubaConv
    from lava.lib.dl.slayer.block.cuba import Dense as CubaDense
    from lava.lib.dl.slayer.neuron.cuba import Neuron as CubaNeuron
    from lava.lib.dl.slayer.neuron.dynamics.leaky_integrator import dynamics
    from lava.lib.dl.slayer.neuron.norm import MeanOnlyBatchNorm
    from lava.lib.dl.slayer.spike import Spike
    from lava.lib.dl.slayer.utils import quantize

PARTS = "lava.lib.dl.slayer.block", "lava.lib.dl.slayer.neuron"  # where its classes come from
RESHAPING = base.AbstractFlatten, base.AbstractAverage

__all__ = [
    "CubaConv",
    "CubaDense",
    "CubaNeuron",
    "Delay",
    "MeanOnlyBatchNorm",
    "Spike",
    "cuba",
    "dynamics",
    "quantize",
]
