"""Encoders, spike events and the compiled kernels."""

from neurograph.spikes.trains import Events, SpikeTrains, encode

__all__ = ["Events", "SpikeTrains", "encode"]
