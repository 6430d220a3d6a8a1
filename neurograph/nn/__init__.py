"""SLAYER blocks with Lava's exact arithmetic, and the classifier made of them."""

from neurograph.kernels.windows import Windows
from neurograph.network.neurons import Neurons
from neurograph.nn.block import Conv, Dense
from neurograph.nn.model import SpikingClassifier

__all__ = ["Conv", "Dense", "Neurons", "SpikingClassifier", "Windows"]
