"""The one place that imports Lava, with the repairs that its last release needs.

`door.slayer` gives the training blocks and `door.runtime` the Processes; each is slow to import,
so neither imports the other. `door.script` builds a graph of stock Processes. It imports nothing
from this package, since it is also the `run.py` of an exported folder.
"""
