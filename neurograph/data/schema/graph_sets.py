"""Many labelled graphs, from one table of all their nodes."""

import numpy as np
from scipy import sparse

from neurograph.data.graph import UNLABELLED, from_edges
from neurograph.data.readers.objects import Members
from neurograph.data.samples import Graphs
from neurograph.data.schema import attributes, key
from neurograph.data.schema.draft import Draft
from neurograph.data.schema.images import sample_fields
from neurograph.data.schema.numbers import Numbers
from neurograph.data.table import Table
from neurograph.support.errors import InputError
from neurograph.support.limits import reserve


def as_graphs(name: str, members: Members, samples: Table, draft: Draft) -> Graphs:
    """The nodes' columns `x`, `y` and `z` are positions."""
    table, sizes, ends = members.nodes, members.sizes, members.ends
    starts, fields = np.append(0, np.cumsum(sizes)), sample_fields(samples, draft)
    if not min(sizes):
        raise InputError(f"{name}: graph {np.argmin(sizes)} has no nodes.")
    if len(fields["labels"]) != len(sizes):
        raise InputError(f"{name} has {len(fields['labels']):,} labels for {len(sizes):,} graphs.")
    owners = np.searchsorted(starts, ends, side="right")
    if ((owners[0] != owners[1]) | (owners[0] == 0) | (owners[0] == len(starts))).any():
        raise InputError(f"{name}: an edge names a node outside its graph.")
    free = {key(each): at for at, each in enumerate(table.names) if at and not draft.role(each)}
    axes = [free[axis] for axis in "xyz" if axis in free]
    axes = axes if axes[1:] or "position" in table.roles.values() else []
    positions = np.array([Numbers(table).require(at) for at in axes], np.float32)
    for at in axes:
        draft.take(table.names[at], "position")
    for each in members.unused:
        draft.leave(each, "not an attribute of the nodes")
    others = [at for at in range(1, len(table.names)) if at not in axes]
    blocks = attributes.from_columns(table, others, np.s_[:], draft)
    if members.features is not None:
        blocks.append(attributes.from_matrix(members.features, "x"))
    training = fields["labels"].copy()
    if split := fields.get("split"):
        training[np.setdiff1d(np.arange(len(sizes)), split.train)] = UNLABELLED
    features, names = attributes.joined(blocks, np.repeat(training, sizes), draft)
    reserve(8 * np.prod(features.shape, dtype=float), "The nodes' features", "use fewer")
    if np.isinf(features.data).any():
        raise InputError(f"{name}: the features hold infinite values.")
    return Graphs(
        name=name,
        starts=starts,
        adjacency=sparse.csr_matrix(from_edges(ends[0], ends[1], starts[-1]), dtype=bool),
        features=features.toarray(),
        positions=np.ascontiguousarray(positions.reshape(-1, len(table)).T),
        feature_names=names,
        **fields,
        **draft.done(name),
    )
