"""What the host does before the spikes: propagate, select and scale features."""

from neurograph.features.preprocessing import Preprocessing
from neurograph.features.settings import Features

__all__ = ["Features", "Preprocessing"]
