"""Collecting a graph's features, and deciding which columns are none."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import groupby
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc
from scipy import sparse

from neurograph.data import cells
from neurograph.data.cells import SEPARATE, Cells
from neurograph.data.graph import UNLABELLED
from neurograph.data.identities import Nodes, looks_like_id
from neurograph.data.numbers import Numbers
from neurograph.data.table import Table, as_text, key, mask
from neurograph.data.targets import categories
from neurograph.kernels.csr import as_csr
from neurograph.support.errors import InputError
from neurograph.support.limits import within

MOST_CATEGORIES = 256  # in one column; more, or one for every other node, is free text
_GLANCE = 10_000  # rows
_TRIPLET_HEADERS = ("feature", "feature_id", "feature_name")

Block: TypeAlias = sparse.spmatrix | np.ndarray  # an array is one column, mostly filled


def _readings(name: str) -> list[tuple[str, str]]:
    """Each (column, kind) that could have given a feature this name."""
    marks = re.finditer(r"[=:\[]", name)
    return [*((name[: mark.start()], mark[0]) for mark in marks), (name, cells.NUMBER)]


def kinds_of(names: Iterable[str]) -> dict[str, str]:
    """How each column was read, by its `key`, to give these features."""
    readings = [reading for name in names for reading in _readings(name)]
    readings.sort(key=lambda reading: reading[1] == cells.NUMBER)  # a whole name is the surest
    return {key(column): kind for column, kind in readings}


def _restates(column: pa.Array, labels: np.ndarray) -> bool:
    """Whether the column is the labels under other names. A 0/1 feature may equal them honestly."""
    classes = labels.max() + 1
    if classes < 2 or pc.count_distinct(column[:_GLANCE]).as_py() > 3 * classes:
        return False
    if not classes <= pc.count_distinct(column).as_py() <= 3 * classes:
        return False
    codes, names = categories(column)
    if len(names) != classes or (
        classes == 2 and all(map(str.isdecimal, "".join(names).split(".")))
    ):
        return False
    known = labels != UNLABELLED
    pairs = np.unique(codes[known] * classes + labels[known])
    return bool(len(pairs) == len(np.unique(codes[known])) == classes)


def _are_triplets(table: Table) -> bool:
    if len(table.names) not in (2, 3):
        return False
    repeats = pc.count_distinct(table.columns[0]).as_py() < len(table)
    fractions = mask(pc.match_substring_regex(as_text(table.columns[1]), r"^-?\d+[.,]\d*[1-9]"))
    return key(table.names[1]) in _TRIPLET_HEADERS or (repeats and not fractions.any())


def _joined(blocks: list[Block]) -> sparse.csr_matrix:
    """Blocks of one kind side by side. The list is emptied, so that they are not held twice."""
    if isinstance(blocks[0], np.ndarray):
        joined: Block = np.stack(blocks).T
    else:
        joined = sparse.hstack(blocks) if blocks[1:] else blocks[0]
    blocks.clear()
    return as_csr(joined) if isinstance(joined, np.ndarray) else joined.tocsr()


class Attributes:
    """With `known`, the features that a network was trained on, only their columns are read, each
    as the kind that it was then.
    """

    def __init__(self, nodes: Nodes, labels: np.ndarray, known: tuple[str, ...] | None) -> None:
        self.nodes, self.labels, self.known = nodes, labels, known
        self.kinds = kinds_of(known or ())
        self.names: list[str] = []
        self.sources: set[str] = set()
        self.left_out: list[str] = []
        self.blocks: list[Block] = []

    def add(self, source: str, found: Cells, node: np.ndarray) -> None:
        """`node` is the node of each row that `found` refers to."""
        entries = found.value.astype(np.float32), (node[found.row], found.feature)
        self.add_block(
            source, found.names, sparse.csc_matrix(entries, (len(self.nodes), len(found.names)))
        )

    def add_block(self, source: str, names: list[str], block: Block) -> None:
        if key(source) in self.sources:
            raise InputError(f"Two columns are called '{source}'; rename one.")
        within(source, features=len(self.names) + len(names))
        self.blocks.append(block)
        self.names += names
        self.sources.add(key(source))

    def add_columns(self, table: Table, indices: Iterable[int], node: np.ndarray) -> None:
        numbers = Numbers(table)
        for index in indices:
            name = table.names[index]
            if self.known is not None and key(name) not in self.kinds:
                continue
            if looks_like_id(name):
                self.left_out.append(f"{name or 'a nameless column'} (an id)")
            elif _restates(table.columns[index], self.labels[node]):
                self.left_out.append(f"{name} (it restates the classes)")
            elif (found := self._read(numbers, index)) is None:
                self.left_out.append(f"{name} (free text)")
            elif isinstance(found, np.ndarray):
                column = np.zeros(len(self.nodes), np.float32)
                column[node] = found
                mostly = 2 * np.count_nonzero(column) > len(column)
                self.add_block(name, [name], column if mostly else as_csr(column[None]).T)
            else:
                self.add(name, found, node)

    def _read(self, numbers: Numbers, index: int) -> Cells | np.ndarray | None:
        name, column = numbers.table.names[index], numbers.table.columns[index]
        kind = self.kinds.get(key(name))
        if kind in (cells.MEMBER, cells.ENTRY) or (kind is None and cells.holds_lists(column)):
            return cells.from_lists(name, numbers.table, index, kind)
        if kind == cells.NUMBER:
            return numbers.require_numeric(index)
        if kind is None and (values := numbers.read(index)) is not None:
            return values
        found = cells.from_categories(name, column)
        most = min(MOST_CATEGORIES, max(len(found.row) / 2, 2))
        return found if kind or len(found.names) <= most else None

    def add_file(self, table: Table, reserved: set[str]) -> None:
        """Features in a table of their own, whose first column is the node."""
        if table.header_guessed and len(table.names) <= 3 and self.nodes.holds(table.names[0]):
            table = table.with_header_as_row()
        node = self.nodes.locate(table, 0)
        if len(table.names) == 2 and cells.holds_lists(table.columns[1]):
            self.add(SEPARATE, cells.from_lists(SEPARATE, table, 1, self.kinds.get(SEPARATE)), node)
        elif _are_triplets(table):
            self.add(SEPARATE, cells.from_triplets(table, node), node)
        elif len(Nodes(table, 0)) < len(self.nodes):
            raise InputError(f"{table.origin} lacks a row for some of the nodes; add them.")
        else:
            columns = (
                at for at, name in enumerate(table.names) if at and key(name) not in reserved
            )
            self.add_columns(table, columns, node)

    def matrix(self, origin: str) -> tuple[sparse.csr_matrix, tuple[str, ...]]:
        """With `known`, exactly those features, in that order."""
        for readings in map(_readings, self.known or ()):
            if not any(key(column) in self.sources for column, _ in readings):
                column = readings[0][0]
                wanted = "--features" if column == SEPARATE else f"the column '{column}'"
                raise InputError(f"{origin} lacks {wanted}, which the network was trained with.")
        names = tuple(self.names) if self.known is None else self.known
        places = {key(name): place for place, name in enumerate(names)}
        place = np.array([places.get(key(name), -1) for name in self.names], dtype=np.int64)
        if unseen := [name for name, at in zip(self.names, place, strict=True) if at < 0]:
            self.left_out.append(f"values that training never saw, such as {unseen[0]}")
        blocks, self.blocks = self.blocks or [sparse.csr_matrix((len(self.nodes), 0))], []
        runs = [list(run) for _, run in groupby(blocks, lambda each: isinstance(each, np.ndarray))]
        del blocks
        joined = _joined([_joined(run) for run in runs])
        if not np.array_equal(place, np.arange(len(names))):
            given = np.flatnonzero(place >= 0)
            moves = np.ones(len(given), np.float32), (given, place[given])
            joined = joined @ sparse.csr_matrix(moves, (len(place), len(names)))
        if not joined.data.all():
            joined.eliminate_zeros()
        return joined.astype(np.float32, copy=False), names
