"""The three ways from propagated features to rates."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from neurograph.data.graph import fingerprint
from neurograph.features.cache import cached, is_caching
from neurograph.features.propagation import propagate
from neurograph.features.rates import Rates
from neurograph.features.views import GROUP, Views, hops, rectified
from neurograph.kernels.budget import Block, apportion
from neurograph.kernels.csr import as_csr, sparse_product, stacked
from neurograph.kernels.products import product
from neurograph.support.limits import reserve

if TYPE_CHECKING:
    from neurograph.features.preprocessing import Preprocessing

_OVER = 1.0001  # a value above this counts as clipped


def densely(fitted: Preprocessing, views: Views) -> Rates:
    """Clipped at 1, for narrow features that propagation fills up."""
    blocks, nodes, inputs = list(_blocks(fitted, views)), views.graph.nodes, len(fitted.gain)

    def finished(values: np.ndarray) -> sparse.csr_matrix:
        return as_csr(np.minimum(values + np.float32(fitted.settings.offset), 1))

    def of(rows: np.ndarray) -> sparse.csr_matrix:
        reserve(8 * len(rows) * inputs, "The propagated features", "use the default recipe")
        return stacked(map(finished, rectified(blocks, rows, inputs)), len(rows) * inputs)

    def survey() -> tuple[float, float]:
        """The work is what a sparse product would do."""
        degree, macs = np.diff(views.smooth.indptr).astype(np.int64), []

        def hop(values: np.ndarray) -> np.ndarray:
            macs.append(int(degree @ np.count_nonzero(values, axis=(0, 2))))
            return product(views.smooth, values)

        for number, view in enumerate(fitted.settings.views):
            for columns in views.groups(np.unique(fitted.column[fitted.view == number])):
                views.compute(view, columns, hop)
        chunks = (
            each + np.float32(fitted.settings.offset)
            for each in rectified(blocks, np.arange(nodes), inputs)
        )
        over, filled = np.sum(
            [[np.count_nonzero(each > bar) for bar in (_OVER, 0)] for each in chunks], axis=0
        )
        return sum(macs) / nodes, float(over / max(filled, 1))

    return Rates(of, nodes, survey)


def sparsely(fitted: Preprocessing, views: Views) -> Rates:
    """Clipped at 1, by sparse products."""

    def compute() -> list[np.ndarray]:
        values, macs = sparse_values(fitted, views)
        return [values.data, values.indices, values.indptr, np.array([macs])]

    inputs, nodes = (
        (str(fitted.settings.views), fitted.view, fitted.column, fitted.gain),
        views.graph.nodes,
    )
    *parts, (macs,) = cached(lambda: fingerprint(views.key(), *inputs), compute)
    values = sparse.csr_matrix(tuple(parts), (nodes, len(fitted.gain)))
    if fitted.settings.offset:
        reserve(24 * np.prod(values.shape, dtype=float), "Rates with an offset", "set it to 0")
        values = as_csr(values.toarray() + np.float32(fitted.settings.offset))
    over = np.flatnonzero(values.data > 1)
    clipped = np.count_nonzero(values.data[over] > _OVER) / max(values.nnz, 1)
    values.data[over] = 1
    return Rates.held(values, lambda: (int(macs) / nodes, clipped))


def sparse_values(fitted: Preprocessing, views: Views) -> tuple[sparse.csr_matrix, int]:
    """With the multiply-accumulates that they took."""
    features, smooth, macs = views.features(), views.smooth, [0]
    degree = np.diff(smooth.indptr).astype(np.int64)

    def hop(values: sparse.csr_matrix) -> sparse.csr_matrix:
        macs[0] += int(degree @ np.diff(values.indptr))
        return sparse_product(smooth, values)

    parts = []
    for number, view in enumerate(fitted.settings.views):
        mine = np.flatnonzero(fitted.view == number)
        entries = fitted.gain[mine], (fitted.column[mine], np.arange(len(mine)))
        picked = features
        if (fitted.gain[mine] != 1).any() or not np.array_equal(
            entries[1][0], np.arange(features.shape[1])
        ):
            pick = sparse.csr_matrix(entries, (features.shape[1], len(mine)), np.float32)
            picked = sparse_product(features, pick)
        parts.append(propagate(hop, picked, view) if view else picked.copy())
    values = sparse.hstack(parts, "csr", np.float32) if parts[1:] else parts[0]
    if values.data.min(initial=1) <= 0:
        np.maximum(values.data, 0, out=values.data)
        values.eliminate_zeros()
    return values, macs[0]


def budgeted(fitted: Preprocessing, views: Views, steps: int) -> Rates:
    """A large graph's narrow views stay on the disk, and give rates a batch at a time."""
    graph = views.graph

    def of(rows: np.ndarray) -> sparse.csr_matrix:
        values = apportion(
            _blocks(fitted, views), rows, len(fitted.gain), fitted.settings.spikes, steps
        )
        values.data /= np.float32(steps)
        vars(views).pop("smooth", None)  # it is as large as the graph, and no longer needed
        return values

    passes = sum(
        hops(view) * len(np.unique(fitted.column[fitted.view == number]))
        for number, view in enumerate(fitted.settings.views)
    )
    macs = passes * (graph.adjacency.nnz / graph.nodes + 1)
    if graph.large and is_caching() and views.narrow:
        return Rates(of, graph.nodes, lambda: (macs, 0.0))
    return Rates.held(of(np.arange(graph.nodes)), lambda: (macs, 0.0))


def _blocks(fitted: Preprocessing, views: Views) -> Iterator[Block]:
    keep = views.narrow and is_caching()
    for number, view in enumerate(fitted.settings.views):
        mine = np.flatnonzero(fitted.view == number)
        for columns in views.groups(
            np.arange(views.width) if keep else np.unique(fitted.column[mine])
        ):
            read = fitted.column[mine]
            inputs = mine[(columns[0] <= read) & (read <= columns[-1])]
            if not len(inputs):
                continue
            blocks, places = np.divmod(np.searchsorted(columns, fitted.column[inputs]), GROUP)
            for block, values in enumerate((views.kept if keep else views.compute)(view, columns)):
                own = inputs[blocks == block]
                yield Block(
                    values, places[blocks == block], fitted.gain[own].astype(np.float32), own
                )
