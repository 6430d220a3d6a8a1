"""Choosing which views and features get the spikes, with a linear probe that is then discarded."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch.nn import functional

from neurograph.data import Graph
from neurograph.features import Preprocessing
from neurograph.features.propagation import propagate
from neurograph.features.settings import Features, View
from neurograph.kernels.propagation import normalised
from neurograph.training.operators import Operator
from neurograph.training.optimisers import Adam
from neurograph.training.recipe import Search

_EPOCHS, _LEARNING_RATE, _WEIGHT_DECAY = 60, 0.3, 1e-5


def _probe(
    features: Operator,
    smooth: Operator,
    views: tuple[View, ...],
    targets: np.ndarray,
    taught: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Every node's class, and the (views, columns) spread of the weights over the classes.

    Propagation is linear, so it is applied to the logits and no view is ever built.
    """
    classes = targets.shape[1]
    weights = torch.zeros(features.matrix.shape[1], len(views) * classes, requires_grad=True)
    optimiser = Adam([weights], _LEARNING_RATE, weight_decay=_WEIGHT_DECAY)
    wanted, rows = torch.from_numpy(targets[taught]), torch.from_numpy(taught)
    for _ in range(_EPOCHS):
        parts = features(weights).split(classes, dim=1)
        each = list(map(partial(propagate, smooth), parts, views, strict=False))
        logits = sum(each[1:], each[0])
        optimiser.zero_grad()
        functional.cross_entropy(logits.index_select(0, rows), wanted).backward()
        optimiser.step()
    spread = weights.detach().view(-1, len(views), classes).std(dim=2).T
    return logits.argmax(dim=1).numpy(), spread.numpy()


def select(
    graph: Graph,
    settings: Features,
    search: Search,
    targets: np.ndarray,
    taught: np.ndarray,
    validation: np.ndarray,
) -> list[Preprocessing]:
    """One for each candidate set of views, the most promising first.

    The probe never sees the validation nodes, so its agreement with their `targets` shows which
    views carry over to new nodes.
    """
    matrix = Preprocessing.fit(graph, settings).features(graph)
    features, smooth = Operator(matrix), Operator(normalised(graph.adjacency))
    sizes = np.sqrt(np.ravel(matrix.power(2).sum(axis=0)))
    unseen, answers = np.setdiff1d(taught, validation), targets[validation].argmax(axis=1)
    ranked = []
    for views in search.views or (settings.views,):
        classes, spreads = _probe(features, smooth, views, targets, unseen)
        whole = Preprocessing.fit(graph, settings.model_copy(update={"views": views}))
        spread, size = spreads[whole.view, whole.column], sizes[whole.column]
        kept = np.sort(np.argsort(-spread * size, kind="stable")[: search.inputs])
        kept = kept[size[kept] > 0]
        gain = whole.gain * spread if search.gains else whole.gain
        chosen = replace(whole, view=whole.view[kept], column=whole.column[kept], gain=gain[kept])
        ranked.append((np.mean(classes[validation] == answers), chosen))
    return [chosen for _, chosen in sorted(ranked, key=lambda pair: -pair[0])]
