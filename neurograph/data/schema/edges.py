"""Which columns of an edge table are its ends and its weight."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
from scipy import sparse

from neurograph.data.schema.draft import USUAL, Draft, plain, usual
from neurograph.data.schema.identities import Nodes, found_in
from neurograph.data.schema.numbers import Numbers
from neurograph.data.table import Table, as_text
from neurograph.support.errors import InputError
from neurograph.support.limits import within

_SAMPLED_EDGES = 2000
_FIX = "Name them with --column NAME=source --column NAME=target."


def possible_ends(edges: Table, draft: Draft) -> dict[int, pa.Array]:
    """The columns that may be the ends, each with enough of its cells to tell whose ids they are."""
    ends = [
        at
        for end in ("source", "target")
        for at in draft.candidates(edges.names, end, edges.roles)[:1]
    ]
    if len(set(ends)) < 2:
        others = {*draft.candidates(edges.names, "weight")[:1], *usual(edges.names, ["|id|index"])}
        ends = [at for at in range(len(edges.names)) if at not in others]
        ends = ends if ends[1:] else list(range(len(edges.names)))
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
    # A list without a header has its ends first. A weight after them takes fewer values.
    listed = edges.names[0] == "column 1" and ends[:2] == [0, 1]
    if len(ends) == 2 or (listed and max(distinct[2:]) < min(distinct[:2])):
        return ends[:2]
    names = ", ".join(f"'{edges.names[at]}'" for at in (ends if ends[1:] else cells))
    many = "could each hold" if ends[1:] else "do not have two that hold"
    raise InputError(f"{edges.origin}: {names} {many} node ids, so the ends are unclear. {_FIX}")


def _weights(edges: Table, ends: list[int], draft: Draft, ignored: set[str]) -> tuple:
    """A column called `weight` must hold weights, and one called `value` or the like may."""
    numbers, found = Numbers(edges, draft.decimal), draft.candidates(edges.names, "weight")
    found += [2] * (ends == [0, 1] and edges.names[2:3] == ["column 3"])
    for at in (at for at in found if at not in ends and plain(edges.names[at]) not in ignored):
        name = edges.names[at]
        if draft.role(name) == "weight" or any(
            True for _ in usual([name], [USUAL["weight"][0], "column_3"])
        ):
            values = numbers.require(at, gaps=edges.records)
            if (values < 0).any():
                fix = f"Weights are strengths; remove the edge, or --ignore '{name}'."
                raise edges.fault(values < 0, f"the weight is negative. {fix}")
            return at, np.nan_to_num(values, nan=1)
        with suppress(InputError):
            if ((values := np.nan_to_num(numbers.require(at, edges.records), nan=1)) > 0).all():
                return at, values
    return None, np.ones(len(edges), bool)


def read_edges(edges: Table, nodes: Nodes, draft: Draft, ignored: set[str]) -> sparse.coo_matrix:
    within(edges.origin, edges=len(edges))
    named = draft.candidates(edges.names, "source") and draft.candidates(edges.names, "target")
    if edges.header_guessed and not named:
        edges = draft.headed(edges, any(name in nodes for name in edges.names))
    ends = _ends(edges, nodes, draft)
    with ThreadPoolExecutor(len(ends)) as threads:
        source, target = threads.map(partial(nodes.locate, edges), ends)
    weight, values = _weights(edges, ends, draft, ignored)
    roles = {weight: "weight", ends[0]: "source", ends[1]: "target"}
    for at, name in enumerate(edges.names):
        draft.take(name, roles[at]) if at in roles else draft.leave(name, "of the edges")
    return sparse.coo_matrix((values, (source, target)), (len(nodes), len(nodes)))
