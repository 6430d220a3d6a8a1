"""Collecting a graph's features, and deciding which columns are none."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from pyarrow import compute as pc
from scipy import sparse

from neurograph.data.schema import FEATURES, SEPARATE, Column, key, leaks, lists
from neurograph.data.schema.draft import Draft, plain
from neurograph.data.schema.identities import Nodes, looks_like_id
from neurograph.data.schema.labels import categories
from neurograph.data.schema.numbers import Numbers
from neurograph.data.table import Table, is_text, matching
from neurograph.kernels.csr import as_csr
from neurograph.support.errors import InputError
from neurograph.support.limits import within

MOST_CATEGORIES = 256  # in one column; more, or one for every other node, is free text


class Block(NamedTuple):
    """The features that one column gives."""

    column: Column
    names: list[str]
    values: Any  # by node: a CSR matrix, or one number or category each, which may be NaN

    @property
    def matrix(self) -> Any:
        if self.column.role != "category":
            return self.values
        rows = np.flatnonzero(self.values >= 0)
        ones = np.ones(len(rows), np.float32), (rows, self.values[rows].astype(int))
        return sparse.csr_matrix(ones, (len(self.values), len(self.names)))


def from_matrix(matrix: sparse.csr_matrix, name: str = SEPARATE) -> Block:
    width = matrix.shape[1]
    return Block(
        Column(name, "matrix", width=width), [f"{SEPARATE}:{n}" for n in range(width)], matrix
    )


def _read(numbers: Numbers, index: int, name: str, role: str | None) -> Block | None:
    column = numbers.table.columns[index]
    if role in (None, "number"):
        try:
            values = numbers.require(index, gaps=True) if role else numbers.read(index)
        except InputError:
            if role or not lists.holds_lists(column):
                raise
            values = None
        if values is not None:
            percent = is_text(column) and "%" in (column.drop_null()[:1].to_pylist() or [""])[0]
            return Block(Column(name, "number", percent=percent), [name], values.astype(np.float32))
    if role in ("set", "vector") or (not role and lists.holds_lists(column)):
        role, names, matrix = lists.from_lists(name, numbers.table, index, role)
        return Block(Column(name, str(role), width=len(names) * (role == "vector")), names, matrix)
    if not role and pc.count_distinct(column).as_py() > 4 * MOST_CATEGORIES:
        return None
    codes, words = categories(column)
    if not role and len(words) > min(MOST_CATEGORIES, max(np.count_nonzero(codes >= 0) / 2, 2)):
        return None
    names = [f"{name}={word}" for word in words]
    return Block(Column(name, "category"), names, np.where(codes < 0, np.nan, codes).astype("f"))


def from_columns(table: Table, indices: Iterable[int], rows: Any, draft: Draft) -> list[Block]:
    """`rows` has each node's row. To predict, each column is read as it was in training."""
    numbers, blocks = Numbers(table, draft.decimal), []
    stored = {key(each.name): each.role for each in draft.trained.columns if each.role in FEATURES}
    for index in indices:
        name = table.names[index]
        role = draft.role(name) or table.roles.get(name) or stored.get(key(name))
        role = role if role in (*FEATURES[:-1], "unused") else None
        if role == "unused" or (draft.trained.features is not None and key(name) not in stored):
            draft.leave(name, "not a plain value" if role else "not used in training")
        elif not role and looks_like_id(name):
            draft.leave(name, "an id")
        elif not role and table.columns[index].null_count == len(table):
            draft.leave(name, "empty")
        elif block := _read(numbers, index, name, role):
            blocks.append(block._replace(values=block.values[rows]))
        else:
            draft.leave(name, "free text")
    return blocks


def from_file(table: Table, nodes: Nodes, taken: set[str], draft: Draft) -> list[Block]:
    """Features in a table of their own, whose first column is the node."""
    if table.header_guessed:
        table = draft.headed(table, len(table.names) <= 3 and bool(table.names[0] in nodes))
    node, width = nodes.locate(table, 0), len(table.names)
    stored = next(
        (c.role for c in draft.trained.columns if c.name == SEPARATE and c.role != "matrix"), None
    )
    once = len(np.unique(node)) == len(node)
    if width == 2 and once and lists.holds_lists(table.columns[1]):
        role, names, matrix = lists.from_lists(SEPARATE, table, 1, draft.role(SEPARATE) or stored)
        matrix = sparse.identity(len(nodes), np.float32, "csc")[:, node].tocsr() @ matrix
        return [Block(Column(SEPARATE, role, width=len(names) * (role == "vector")), names, matrix)]
    if width in (2, 3) and (
        plain(table.names[1]) in ("feature", "feature_id", "feature_name")
        or not (once or matching(table.columns[1], r"^-?\d+[.,]\d*[1-9]").any())
    ):
        values = Numbers(table, draft.decimal).require(2, True) if width > 2 else np.ones(len(node))
        role, names, matrix = lists.from_triplets(SEPARATE, table, node, len(nodes), values)
        return [Block(Column(SEPARATE, role), names, matrix)]
    if len(own := Nodes(table, 0)) < len(nodes):
        raise InputError(f"{table.origin} lacks a row for some of the nodes; add them.")
    for name in (name for name in table.names[1:] if key(name) in taken):
        draft.leave(name, f"in {table.origin}")
    columns = [at for at, name in enumerate(table.names) if at and key(name) not in taken]
    return from_columns(table, columns, own.order, draft)


def _without_copies(blocks: list[Block], labels: np.ndarray, draft: Draft) -> list[Block]:
    """A column that restates the classes is dropped. Of an array, the Schema marks the features."""
    tried = [at for at, block in enumerate(blocks) if not draft.role(block.column.name)]
    found = [
        (tried[at], place)
        for at, place in leaks.copies([blocks[at].values for at in tried], labels)
    ]
    guilty, kept, marked = dict(found), [], []
    for at, block in enumerate(blocks):
        name, role = block.column.name, block.column.role
        if at in guilty and block.values.ndim == 1 and not (draft.by_position and role == "number"):
            draft.leave(name, "it restates the classes")
            continue
        if places := [place for owner, place in found if owner == at]:
            marked += [sum(len(each.names) for each in kept) + place for place in places]
            names = ", ".join(block.names[place] for place in places)
            draft.notes.append(f"Hidden from the network, as they restate the classes: {names}.")
        kept.append(block)
    if found:
        column = blocks[found[0][0]].column
        option = f"--column '{column.name}={column.role.replace('matrix', 'vector')}'"
        draft.notes.append(f"To keep a true feature that restates the classes, add {option}.")
    draft.copies = marked
    return kept


def joined(blocks: list[Block], labels: np.ndarray, draft: Draft) -> tuple[Any, Any]:
    """The matrix and its names. `labels` are the training rows'. The list is emptied."""
    blocks[:] = _without_copies(blocks, labels, draft)
    draft.columns += [block.column for block in blocks]
    names, seen = tuple(name for block in blocks for name in block.names), set()
    for name in (block.column.name for block in blocks):
        if key(name) in seen:
            raise InputError(f"Two columns are called '{name}'; rename one.")
        seen.add(key(name))
    within("The input", features=len(names))
    bare = draft.by_position and [block.column.role for block in blocks] == ["matrix"]
    runs = [
        [each.matrix for each in run]
        for _, run in groupby(blocks, lambda b: b.column.role == "number")
    ]
    blocks.clear()
    parts = [sparse.csr_matrix((len(labels), 0), dtype=np.float32)] * (not runs)
    while runs:  # a run of numbers is stacked, and let go of, before it is made sparse
        parts += runs.pop(0) if runs[0][0].ndim > 1 else [as_csr(np.stack(runs.pop(0)).T)]
    matrix = sparse.hstack(parts, "csr", np.float32) if parts[1:] else parts[0]
    if not matrix.data.all():
        matrix.eliminate_zeros()
    return matrix, None if bare else names
