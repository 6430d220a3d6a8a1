"""Spike trains and their encoders."""

from neurograph.spikes.trains import Events, SpikeTrains, encode, in_sequence, joined, listed

__all__ = ["Events", "SpikeTrains", "encode", "in_sequence", "joined", "listed"]
