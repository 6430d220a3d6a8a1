"""Small made-up images, graphs and ratings, and recipes that learn them in seconds."""

import networkx as nx
import numpy as np
import pandas as pd

import neurograph

TINY = {
    "images": {
        "images.convolutions": [
            {"filters": 8, "kernel": 3, "stride": 2},
            {"filters": 8, "stride": 2},
        ],
        "neurons.hidden": [16],
        "training": {"epochs": 15, "batch_size": 16, "learning_rate": 0.005},
    },
    "graphs": {
        "graphs": {"channels": 8, "knots": 3, "grid": 2},
        "neurons.hidden": [16],
        "training": {"epochs": 20, "batch_size": 16, "learning_rate": 0.01},
    },
    "ratings": {"ratings.channels": 8, "training": {"epochs": 12, "learning_rate": 0.03}},
}


def bars(count=120, seed=0):
    """Noisy images of 9 x 11 with a bright row or a bright column."""
    random = np.random.default_rng(seed)
    pixels = random.integers(60, size=(count, 9, 11), dtype=np.uint8)
    labels = np.array(["row", "column"])[np.arange(count) % 2]
    for image, label in zip(pixels, labels, strict=True):
        (image if label == "row" else image.T)[random.integers(2, 7)] = 255
    return pixels, labels


def shapes(count=90, seed=0):
    """Rings and stars, which only their edges tell apart."""
    random, graphs = np.random.default_rng(seed), []
    for number in range(count):
        size = int(random.integers(6, 12))
        graph = nx.star_graph(size - 1) if number % 2 else nx.cycle_graph(size)
        graph.graph["label"] = "star" if number % 2 else "ring"
        for _, values in graph.nodes(data=True):
            values.update(mass=round(random.random(), 3), kind=str(random.choice(["c", "n", "o"])))
        graphs.append(graph)
    return graphs


def tastes(seed=0):
    """Users like their own half of the items, so no bias of a user or an item predicts anything."""
    random = np.random.default_rng(seed)
    user, item = np.divmod(random.permutation(60 * 40)[:1200], 40)
    rating = np.where(user % 2 == item % 2, 4, 1) + random.integers(2, size=len(user))
    return pd.DataFrame({"user": [f"u{n}" for n in user], "item": item, "rating": rating})


def data_of(task):
    if task == "images":
        pixels, labels = bars()
        return neurograph.load(pixels, label=labels)
    return neurograph.load(shapes() if task == "graphs" else tastes())


def rings_and_stars(count, seed):
    random, graphs = np.random.default_rng(seed), []
    for number in range(count):
        size = int(random.integers(5, 12))
        graphs.append(nx.cycle_graph(size) if number % 2 else nx.star_graph(size - 1))
        graphs[-1].graph["label"] = "ring" if number % 2 else "star"
    return graphs
