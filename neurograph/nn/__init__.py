"""SLAYER blocks with Lava's exact arithmetic, and the classifier made of them."""

from neurograph.kernels.windows import Windows
from neurograph.network.neurons import Neurons
from neurograph.nn.block import Conv, Dense
from neurograph.nn.graph import GraphConv
from neurograph.nn.model import SpikingClassifier, export
from neurograph.nn.recurrent import Recurrent

__all__ = [
    "Conv",
    "Dense",
    "GraphConv",
    "Neurons",
    "Recurrent",
    "SpikingClassifier",
    "Windows",
    "export",
]
