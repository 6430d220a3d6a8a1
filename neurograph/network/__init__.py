"""The integer network, its circuit and its emulator. Nothing here needs torch or Lava."""

from neurograph.network.layers import Layer, Network

__all__ = ["Layer", "Network"]
