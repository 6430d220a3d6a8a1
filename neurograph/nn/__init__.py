"""SLAYER blocks with Lava's exact arithmetic, and the classifier made of them."""

from neurograph.network.neurons import Neurons
from neurograph.nn.block import Dense
from neurograph.nn.model import SpikingClassifier

__all__ = ["Dense", "Neurons", "SpikingClassifier"]
