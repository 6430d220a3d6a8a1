"""Which columns of an edge table are its ends and its weight."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc
from scipy import sparse

from neurograph.data.schema.draft import USUAL, Draft, plain, usual
from neurograph.data.schema.identities import Nodes, found_in
from neurograph.data.schema.numbers import Numbers
from neurograph.data.table import Table, as_text, characters, mask, matching
from neurograph.support.errors import InputError
from neurograph.support.limits import within

_ENDS, _SAMPLED_EDGES = ("source", "target"), 2000
_SURE_WEIGHT = f"{USUAL['weight'][0]}|column_3"
_FIX = "Name them with --column NAME=source --column NAME=target."


def possible_ends(edges: Table, draft: Draft) -> dict[int, pa.Array]:
    """The columns that may be the ends, each with a sample of its cells."""
    ends = [at for end in _ENDS for at in draft.candidates(edges.names, end, edges.roles)[:1]]
    if len(set(ends)) < 2:
        others = {*draft.candidates(edges.names, "weight")[:1], *usual(edges.names, ["|id|index"])}
        ends = [at for at in range(len(edges.names)) if at not in others or not edges.names[2:]]
    if len(ends) < 2:
        raise InputError(f"{edges.origin} needs two columns of node ids; {edges.listing}.")
    rows = np.linspace(0, len(edges) - 1, min(len(edges), _SAMPLED_EDGES)).astype(int)
    return {at: as_text(edges.columns[at].take(rows)) for at in ends}


def _ends(edges: Table, nodes: Nodes, draft: Draft) -> list[int]:
    cells = possible_ends(edges, draft)
    if len(cells) == 2 or not len(edges):
        return list(cells)[:2]
    ends = [at for at, each in cells.items() if found_in(each, nodes.ids).mean() > 0.9]
    distinct = [len(cells[at].unique()) for at in ends]
    if len(ends) == 2:
        return ends
    # A list without a header has its ends first. A weight after them takes fewer values.
    weighted = ends[:2] == [0, 1] and max(distinct[2:]) < min(distinct[:2])
    if edges.names[0] == "column 1" and (weighted or not ends[1:]):
        return [0, 1]
    names = ", ".join(f"'{edges.names[at]}'" for at in (ends if ends[1:] else cells))
    many = "could each hold" if ends[1:] else "do not have two that hold"
    raise InputError(f"{edges.origin}: {names} {many} node ids, so the ends are unclear. {_FIX}")


def _weights(edges: Table, ends: list[int], draft: Draft) -> tuple[int | None, np.ndarray]:
    """A column called `weight` must hold weights, and one called `value` or the like may."""
    third = [2] * (ends == [0, 1] and edges.names[2:3] == ["column 3"])
    found = [*draft.candidates(edges.names, "weight"), *third] * (draft.task != "graphs")
    found = [at for at in found if at not in ends and edges.columns[at].null_count < len(edges)]
    for at in (at for at in found if draft.role(edges.names[at]) != "unused"):
        numbers, name = Numbers(edges, draft.decimal), edges.names[at]
        sure = draft.role(name) == "weight" or re.fullmatch(_SURE_WEIGHT, plain(name))
        with nullcontext() if sure else suppress(InputError):
            if (values := numbers.read(at, name != "column 3", edges.records)) is None:
                continue
            if ((values := np.nan_to_num(values, nan=1)) < 0).any():
                fix = f"Weights are strengths; remove the edge, or --ignore '{name}'."
                raise edges.fault(values < 0, f"the weight is negative. {fix}")
            if sure or values.all():
                return at, values
    return None, np.ones(len(edges), bool)


def _without_comments(edges: Table, nodes: Nodes) -> Table:
    """A row that starts with # or % is a comment, unless a node is called so."""
    if characters(first := edges.columns[0]).min(initial=127) > ord("%"):
        return edges
    kept = np.flatnonzero(~matching(first, "^[#%]") | mask(pc.is_in(first, nodes.ids)))
    columns = [column.take(kept) for column in edges.columns]
    return replace(edges, columns=columns, where=lambda row: edges.where(kept[row]))


def read_edges(edges: Any, nodes: Nodes, draft: Draft) -> sparse.spmatrix:
    """From a table, a matrix or None."""
    if edges is None:
        return sparse.coo_matrix((len(nodes), len(nodes)))
    if not isinstance(edges, Table):
        rows = nodes.rows_of(edges.shape[0], "adjacency")
        return edges if rows is None else edges[rows][:, rows]
    within(edges.origin, edges=len(edges))
    if draft.directed and edges.undirected:
        raise InputError(
            f"{edges.origin} is undirected, and --directed needs edges with a direction."
        )
    if edges.guessed and not all(draft.candidates(edges.names, end) for end in _ENDS):
        edges = draft.headed(edges, any(name in nodes for name in edges.names))
    edges = _without_comments(draft.body(edges), nodes) if edges.separator and len(edges) else edges
    ends = _ends(edges, nodes, draft)
    with ThreadPoolExecutor(len(ends)) as threads:
        source, target = threads.map(partial(nodes.locate, edges), ends)
    weight, values = _weights(edges, ends, draft)
    roles = {weight: "weight", ends[0]: "source", ends[1]: "target"}
    for at, name in enumerate(edges.names):
        draft.take(name, roles[at]) if at in roles else draft.leave([name], "of the edges")
    return sparse.coo_matrix((values, (source, target)), (len(nodes), len(nodes)))
