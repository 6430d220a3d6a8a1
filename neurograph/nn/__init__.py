"""SLAYER blocks with Lava's exact arithmetic, and the classifier made of them."""

from neurograph.network.neurons import Neurons
from neurograph.nn.block import Conv, Dense
from neurograph.nn.model import SpikingClassifier
from neurograph.spikes.windows import Windows

__all__ = ["Conv", "Dense", "Neurons", "SpikingClassifier", "Windows"]
