"""Recipes and what carries them out. `training.recipe` alone does not import torch."""
