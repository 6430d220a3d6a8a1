"""Collecting a graph's features, and deciding which columns are none."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from pyarrow import compute as pc
from scipy import sparse

from neurograph.data.schema import FEATURES, Column, key, leaks, lists
from neurograph.data.schema.draft import Draft, plain
from neurograph.data.schema.identities import Nodes, looks_like_id
from neurograph.data.schema.labels import categories
from neurograph.data.schema.numbers import Numbers
from neurograph.data.table import Table, characters, is_text, matching
from neurograph.kernels.csr import as_csr
from neurograph.support.errors import InputError
from neurograph.support.limits import within

MOST_CATEGORIES = 256  # in one column; more, or one for every other node, is free text
_FRACTION = r"^-?\d+[.,]\d*[1-9]"  # is no id of a feature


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


def _read(numbers: Numbers, index: int, name: str, role: str | None) -> Block | None:
    column = numbers.table.columns[index]
    if role in ("set", "vector") or (not role and lists.holds_lists(column)):
        role, names, matrix = lists.from_lists(name, numbers.table, index, role)
        return Block(Column(name, str(role)), names, matrix)
    if role != "category" and (values := numbers.read(index, needed=bool(role))) is not None:
        percent = is_text(column) and ord("%") in characters(column)
        return Block(Column(name, "number", percent=percent), [name], values.astype(np.float32))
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
    for index, name in ((at, table.names[at]) for at in indices):
        role = draft.role(name) or table.roles.get(name) or draft.feature_role(name)
        role = role if role in (*FEATURES[:-1], "unused", "rows") else None
        known = draft.feature_role(name) or (key(name), "position") in draft.stored
        if role in ("unused", "rows") or (draft.only_stored and not known):
            why = "not a plain value" if role == "unused" else "not used in training"
            draft.leave([name] * (role != "rows"), why)
        elif not role and (looks_like_id(name) or table.columns[index].null_count == len(table)):
            draft.leave([name], "an id" if looks_like_id(name) else "empty")
        elif block := _read(numbers, index, name, role):
            blocks.append(block._replace(values=block.values[rows]))
        else:
            draft.leave([name], "free text")
    return blocks


def from_part(name: str, part: Any, nodes: Nodes, taken: set[str], draft: Draft) -> list[Block]:
    """Features that come on their own: a matrix, or a table whose first column is the node."""
    if not isinstance(part, Table):
        rows, names = nodes.rows_of(part.shape[0], "feature"), range(part.shape[1])
        values = part if rows is None else part[rows]
        return [Block(Column(name, "matrix"), [f"{name}:{n}" for n in names], values)]
    table = draft.headed(part, part.guessed and len(part.names) <= 3 and part.names[0] in nodes)
    node, width = nodes.locate(table, 0), len(table.names)
    once = len(np.unique(node)) == len(node)
    if width == 2 and once and lists.holds_lists(table.columns[1]):
        role, titles, matrix = lists.from_lists(name, table, 1, draft.feature_role(name))
        placed = sparse.identity(len(nodes), np.float32, "csc")[:, node].tocsr() @ matrix
        return [Block(Column(name, role), titles, placed)]
    listed = width in (2, 3) and re.fullmatch("feature(_id|_name)?", plain(table.names[1]))
    if listed or (width in (2, 3) and not (once or matching(table.columns[1], _FRACTION).any())):
        values = Numbers(table, draft.decimal).read(2, True) if width > 2 else np.ones(len(node))
        return [Block(Column(name, "set"), *lists.from_triplets(name, table, node, nodes, values))]
    if len(own := Nodes(table, 0)) < len(nodes):
        raise InputError(f"{table.origin} lacks a row for some of the nodes; add them.")
    draft.leave((each for each in table.names[1:] if key(each) in taken), f"in {table.origin}")
    columns = [at for at, each in enumerate(table.names) if at and key(each) not in taken]
    return from_columns(table, columns, own.order, draft)


def _without_copies(blocks: list[Block], labels: np.ndarray, draft: Draft) -> list[Block]:
    """A column that restates the classes is dropped. Of an array, the Schema marks the features."""
    tried = {at: each.values for at, each in enumerate(blocks) if not draft.role(each.column.name)}
    found, kept = leaks.copies(tried, labels), list[Block]()
    for at, block in enumerate(blocks):
        name, role = block.column.name, block.column.role
        if at in found and (role == "category" or (role == "number" and not draft.of_arrays)):
            draft.leave([name], "it restates the classes")
            continue
        if places := found.get(at):
            start = sum(len(each.names) for each in kept)
            draft.copies = [*draft.copies, *(start + place for place in places)]
            names = ", ".join(block.names[place] for place in places)
            draft.notes.append(f"Hidden from the network, as they restate the classes: {names}.")
        kept.append(block)
    for column in [blocks[at].column for at in found][:1]:
        option = f"--column '{column.name}={column.role.replace('matrix', 'vector')}'"
        draft.notes.append(f"To keep a true feature that restates the classes, add {option}.")
    return kept


def joined(blocks: list[Block], labels: np.ndarray, draft: Draft) -> tuple[Any, Any]:
    """The matrix and its names. `labels` are the training rows'. The list is emptied."""
    blocks[:] = _without_copies(blocks, labels, draft)
    draft.columns += (columns := [block.column for block in blocks])
    names = tuple(name for block in blocks for name in block.names)
    for name, count in Counter(key(column.name) for column in columns).most_common(1):
        if count > 1:
            raise InputError(f"Two columns are called '{name}'; rename one.")
    within("The input", features=len(names))
    runs = [[b.matrix for b in run] for _, run in groupby(blocks, lambda b: b.column.role)]
    blocks.clear()
    parts = [sparse.csr_matrix((len(labels), 0), dtype=np.float32)] * (not runs)
    while runs:  # a run of numbers is stacked, and let go of, before it is made sparse
        parts += runs.pop(0) if runs[0][0].ndim > 1 else [as_csr(np.stack(runs.pop(0)).T)]
    matrix = sparse.hstack(parts, "csr", np.float32) if parts[1:] else parts[0]
    if not matrix.data.all():
        matrix.eliminate_zeros()
    return matrix, None if draft.of_arrays and [c.role for c in columns] == ["matrix"] else names
