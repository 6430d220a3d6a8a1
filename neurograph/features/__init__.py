"""From values to spike rates; for the papers' recipes also propagation and positions."""

from neurograph.features.levels import Levels
from neurograph.features.preprocessing import Preprocessing
from neurograph.features.settings import Features

__all__ = ["Features", "Levels", "Preprocessing"]
