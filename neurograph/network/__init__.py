"""The integer network, its circuit and its emulator. Nothing here needs torch or Lava."""

from neurograph.network.network import Network
from neurograph.network.populations import Population
from neurograph.network.projections import INPUT, EdgeProjection, Projection
from neurograph.network.readout import Readout

__all__ = ["INPUT", "EdgeProjection", "Network", "Population", "Projection", "Readout"]
