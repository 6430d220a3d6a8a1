"""Node features from table columns, lists and triplets, each with a name that `predict` can match.

A number is `age`, a category `colour=red`, a member of a set `words:17` and an entry of a vector
`embedding[3]`.
"""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc
from scipy import sparse

from neurograph.data.identities import Nodes, natural_order
from neurograph.data.numbers import Numbers
from neurograph.data.table import Table, as_text, is_text, key, mask
from neurograph.data.targets import categories
from neurograph.errors import InputError
from neurograph.limits import within

MOST_CATEGORIES = 256  # in one column; more, or one for every other node, is free text
SEPARATE = "features"  # stands for the column name of features that come in their own file


@dataclass
class Attributes:
    """Collects features. With `known`, the names that a network was trained on, each column is
    read as the kind that it was then.
    """

    nodes: int
    known: tuple[str, ...] | None = None
    names: list[str] = field(default_factory=list)
    entries: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = field(default_factory=list)
    sources: set[str] = field(default_factory=set)
    left_out: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._kinds = {key(name): "" for name in self.known or ()}
        for name in self.known or ():
            self._kinds.update(
                {
                    key(name[: m.start()]): m[0]
                    for m in re.finditer(r"[=:\[]", name)
                    if key(name[: m.start()]) not in self._kinds
                }
            )

    def _add(
        self, source: str, names: list[str], node: np.ndarray, column: np.ndarray, value: np.ndarray
    ) -> None:
        within(source, features=len(self.names) + len(names))
        self.entries.append((node, column + len(self.names), value.astype(np.float32)))
        self.names += names
        self.sources.add(key(source))

    def add_columns(self, table: Table, indices: list[int], node: np.ndarray) -> None:
        """`node` is the node of each of the table's rows."""
        numbers = Numbers(table)
        for index in indices:
            name, column = table.names[index], table.columns[index]
            kind = self._kinds.get(key(name))
            if key(name) in self.sources:
                raise InputError(f"{table.origin}: two columns are called '{name}'; rename one.")
            if self.known is not None and kind is None:
                continue
            if kind in (":", "[") or (
                is_text(column) and pc.all(pc.starts_with(column, "[")).as_py()
            ):
                self.add_lists(name, table, index, node)
            elif (
                kind != "="
                and (
                    values := numbers.require_numeric(index) if kind == "" else numbers.read(index)
                )
                is not None
            ):
                stored = np.flatnonzero(values != 0)
                self._add(name, [name], node[stored], np.zeros(len(stored), int), values[stored])
            else:
                codes, names = categories(column)
                if not self.known and len(names) > min(
                    MOST_CATEGORIES, max((codes >= 0).sum() / 2, 2)
                ):
                    self.left_out.append(f"{name} (free text)")
                    continue
                given = codes >= 0
                self._add(
                    name,
                    [f"{name}={each}" for each in names],
                    node[given],
                    codes[given],
                    given[given],
                )

    def add_lists(self, name: str, table: Table, index: int, node: np.ndarray) -> None:
        """Lists of one length that cannot be sets are vectors; all others are sets of ids."""
        lists = []
        for row, cell in enumerate(table.columns[index].to_pylist()):
            try:
                lists.append(json.loads(cell or "[]"))
                if not isinstance(lists[-1], list):
                    raise TypeError
            except (TypeError, ValueError):
                raise table.fault(row, f"'{str(cell)[:30]}' is not a JSON list.") from None
        lengths = np.array([len(each) for each in lists])
        items, rows = (
            [item for each in lists for item in each],
            np.repeat(np.arange(len(lists)), lengths),
        )
        numeric = all(isinstance(item, int | float) for item in items)
        fractions = numeric and any(
            isinstance(item, float) and not item.is_integer() for item in items
        )
        vectors = numeric and len(set(lengths[lengths > 0])) == 1
        if self.known:
            vectors = vectors and self._kinds.get(key(name)) == "["
        elif vectors and not fractions:
            vectors = min(items) < 0 or 2 * sum(len(set(each)) < len(each) for each in lists) > len(
                lists
            )
        if vectors:
            values, width = np.array(items, np.float64), lengths.max()
            self._add(
                name,
                [f"{name}[{k}]" for k in range(width)],
                node[rows],
                np.arange(len(items)) % width,
                values,
            )
        elif fractions:
            row = int((lengths != np.median(lengths)).argmax())
            raise table.fault(
                row, f"this list of {lengths[row]} values differs in length from the others."
            )
        else:
            names, column = _vocabulary(
                name, pa.array([str(item).removesuffix(".0") for item in items], pa.string())
            )
            pairs = np.unique(node[rows].astype(np.int64) * len(names) + column)
            self._add(
                name,
                names,
                pairs // max(len(names), 1),
                pairs % max(len(names), 1),
                np.ones(len(pairs)),
            )

    def add_matrix(self, matrix: sparse.csr_matrix) -> None:
        entries = matrix.tocoo()
        names = [f"{SEPARATE}:{column}" for column in range(matrix.shape[1])]
        self._add(SEPARATE, names, entries.row, entries.col, entries.data)

    def add_triplets(self, table: Table, nodes: Nodes) -> None:
        """Rows of (node, feature) or (node, feature, value). A repeated row counts once."""
        node = nodes.locate(table, 0)
        if table.columns[1].null_count:
            raise table.fault(
                int(mask(table.columns[1].is_null()).argmax()), "the feature is missing."
            )
        names, column = _vocabulary(SEPARATE, as_text(table.columns[1]))
        values = Numbers(table).require_numeric(2) if len(table.names) > 2 else np.ones(len(table))
        _, first, place = np.unique(
            node.astype(np.int64) * len(names) + column, return_index=True, return_inverse=True
        )
        differs = (values != values[first][place]) & ~np.isnan(values)
        if differs.any():
            row = int(differs.argmax())
            earlier = table.where(int(first[place[row]]))
            raise table.fault(row, f"this feature has another value in {earlier}; keep one.")
        self._add(SEPARATE, names, node[first], column[first], values[first])

    def matrix(self, origin: str) -> tuple[sparse.csr_matrix, tuple[str, ...]]:
        """With `known`, exactly those features, in that order."""
        names = tuple(self.names) if self.known is None else self.known
        for name in self.known or ():
            stems = (name, *(name[: mark.start()] for mark in re.finditer(r"[=:\[]", name)))
            if not any(key(stem) in self.sources for stem in stems):
                stem = stems[:2][-1]
                wanted = "--features" if stem == SEPARATE else f"the column '{stem}'"
                raise InputError(f"{origin} lacks {wanted}, which the network was trained with.")
        places = {key(name): place for place, name in enumerate(names)}
        place = np.array([places.get(key(name), -1) for name in self.names], dtype=np.int64)
        if (place < 0).any():
            unseen = [name for name, at in zip(self.names, place, strict=True) if at < 0]
            self.left_out.append(
                f"{len(unseen):,} values that training never saw, such as {unseen[0]}"
            )
        empty = np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32)
        node, column, value = map(np.concatenate, zip(empty, *self.entries, strict=True))
        kept = (place[column] >= 0) & (value != 0)
        return sparse.csr_matrix(
            (value[kept], (node[kept], place[column[kept]])), (self.nodes, len(names))
        ), names


def _vocabulary(name: str, items: pa.Array) -> tuple[list[str], np.ndarray]:
    """Small whole numbers keep their own place, as in a matrix; other ids go in natural order."""
    words = items.unique()
    if len(words) and pc.all(pc.match_substring_regex(words, r"^(0|[1-9]\d{0,8})$")).as_py():
        width = pc.max(words.cast(pa.int64())).as_py() + 1
        if width <= 10 * len(words) + 1000:
            words = as_text(pa.array(np.arange(width)))
    words = words.take(natural_order(words))
    return [f"{name}:{word}" for word in words.to_pylist()], pc.index_in(items, words).to_numpy()
