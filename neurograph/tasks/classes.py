"""One class for each node, image or whole graph."""

from neurograph.tasks.task import Task


class Nodes(Task):
    name, one, recipe = "nodes", "a node", "default"


class Images(Task):
    name, one, recipe, on_lava = "images", "an image", "images", 250


class Graphs(Task):
    name, one, recipe, on_lava = "graphs", "a graph", "graphs", 1000
    precomputed = "graphs"


class Spikes(Task):
    """Samples that a user gives as spikes."""

    name, one, recipe = "spikes", "a sample", "default"
