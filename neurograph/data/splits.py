"""Seeded ways to divide the labelled nodes into training, validation and test nodes."""

import numpy as np

from neurograph.data.graph import UNLABELLED, VALUED, Graph, Split, check_values
from neurograph.data.samples import Samples
from neurograph.support.errors import InputError

CHOICES = "auto, public, per-class, or percentages such as 10/10/80"
# SpikingGCN's Split I, after Yang et al. 2016.
PER_CLASS, VALIDATION_NODES, TEST_NODES = 20, 500, 1000
# With fewer labels than this, a tenth of them is too few to train on.
MANY_LABELS = 1500


def choose_split(graph: Graph | Samples, how: str = "auto", seed: int = 0) -> Split:
    """`auto` is the graph's own split if it has one, else a stratified random one."""
    labelled = np.flatnonzero(graph.labels != UNLABELLED)
    valued, noun = graph.task in VALUED, "nodes" if isinstance(graph, Graph) else graph.task
    if not valued and len(np.unique(graph.labels[labelled])) < 2:
        found = f"only one class, '{graph.class_names[0]}'" if graph.class_names else "no labels"
        raise InputError(f"{graph.name} has {found}; label {graph.task} of two classes or more.")
    if how == "auto":
        random = "10/10/80" if noun == "nodes" else "80/10/10"
        random = random if len(labelled) >= MANY_LABELS else "60/20/20"
        how = "public" if graph.split else random
    shuffled = np.random.default_rng(seed).permutation(labelled)
    members = [shuffled[graph.labels[shuffled] == label] for label in range(graph.classes)]
    if how == "public":
        if graph.split is None:
            raise InputError(f"{graph.name} has no split of its own; choose from {CHOICES}.")
        split = _completed(graph.split, members)
    elif how == "per-class":
        train = np.concatenate([nodes[:PER_CLASS] for nodes in members])
        rest = shuffled[~np.isin(shuffled, train)]
        parts = train, rest[:VALIDATION_NODES], rest[VALIDATION_NODES:][:TEST_NODES]
        split = Split(*map(np.sort, parts))
    else:
        split = _stratified(members, _shares(how))
    for part, nodes in vars(split).items():
        if not len(nodes):
            problem = f"The split '{how}' leaves {graph.name} no {part} {noun}"
            raise InputError(f"{problem}; label more of them or choose another --split.")
    if isinstance(graph, Graph):
        check_values(graph, split.train, "training nodes")
    return split


def _completed(split: Split, members: list[np.ndarray]) -> Split:
    """A missing validation or test part is a fifth of the training nodes."""
    missing = np.array([not len(split.validation), not len(split.test)]) / 5
    if not missing.any():
        return split
    training = [nodes[np.isin(nodes, split.train)] for nodes in members]
    cut = _stratified(training, np.array([1 - missing.sum(), *missing]))
    validation = np.union1d(split.validation, cut.validation)
    return Split(cut.train, validation, np.union1d(split.test, cut.test))


def _shares(how: str) -> np.ndarray:
    parts = how.split("/")
    if len(parts) != 3 or not all(map(str.isdecimal, parts)) or sum(map(int, parts)) != 100:
        raise InputError(f"Unknown split '{how}'; choose from {CHOICES} that add up to 100.")
    return np.array([int(part) for part in parts]) / 100


def _stratified(members: list[np.ndarray], shares: np.ndarray) -> Split:
    """Cut every class in the same proportions; a rare class still gets a training node."""
    ends = np.cumsum(shares[:2])
    cut = [np.split(rows, np.maximum(np.rint(ends * len(rows)).astype(int), 1)) for rows in members]
    return Split(*(np.sort(np.concatenate(part)) for part in zip(*cut, strict=True)))
