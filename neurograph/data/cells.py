"""Node features from table columns, lists and triplets, each with a name that `predict` can match.

A number is `age`, a category `colour=red`, a member of a set `words:17` and an entry of a vector
`embedding[3]`. The mark after the column's name is the feature's kind.
"""

from __future__ import annotations

import json
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc
from scipy import sparse

from neurograph.data.identities import natural_order
from neurograph.data.numbers import Numbers
from neurograph.data.table import Table, as_text, is_text, mask
from neurograph.data.targets import categories

NUMBER, CATEGORY, MEMBER, ENTRY = "", "=", ":", "["
SEPARATE = "features"  # stands for the column name of features that come in their own file


class Cells(NamedTuple):
    """The entries of some features, by the rows of the table that they came from."""

    names: list[str]
    row: np.ndarray
    feature: np.ndarray
    value: np.ndarray


def holds_lists(column: pa.Array) -> bool:
    return is_text(column) and bool(pc.all(pc.starts_with(column, "[")).as_py())


def from_categories(name: str, column: pa.Array) -> Cells:
    codes, values = categories(column)
    rows = np.flatnonzero(codes >= 0)
    return Cells([f"{name}={value}" for value in values], rows, codes[rows], np.ones(len(rows)))


def matrix_names(matrix: sparse.spmatrix) -> list[str]:
    return [f"{SEPARATE}:{column}" for column in range(matrix.shape[1])]


def from_lists(name: str, table: Table, index: int, kind: str | None) -> Cells:
    """Vectors or sets of ids, as `kind` says or else as they look."""
    lists = [
        _parse_list(table, row, cell) for row, cell in enumerate(table.columns[index].to_pylist())
    ]
    lengths = np.array([len(each) for each in lists])
    items = [item for each in lists for item in each]
    rows = np.repeat(np.arange(len(lists)), lengths)
    if kind == ENTRY or (kind is None and _are_vectors(lists, items)):
        width = int(np.median(lengths[lengths > 0])) if items else 0
        if (odd := (lengths > 0) & (lengths != width)).any():
            raise table.fault(odd.argmax(), f"this list is not {width} long like the others.")
        names = [f"{name}[{place}]" for place in range(width)]
        return Cells(names, rows, np.arange(len(items)) % max(width, 1), np.array(items, float))
    words = pa.array([str(item).removesuffix(".0") for item in items], pa.string())
    names, feature = _vocabulary(name, words)
    _, first = np.unique(rows * len(names) + feature, return_index=True)
    return Cells(names, rows[first], feature[first], np.ones(len(first)))


def _parse_list(table: Table, row: int, cell: Any) -> list[Any]:
    try:
        parsed = json.loads(cell or "[]")
    except (TypeError, ValueError):
        parsed = None
    if not isinstance(parsed, list):
        raise table.fault(row, f"'{str(cell)[:30]}' is not a JSON list.")
    return parsed


def _are_vectors(lists: list[list[Any]], items: list[Any]) -> bool:
    """Sets of ids have no fractions; and if all have one length, no signs and few repeats."""
    if not items or not all(isinstance(item, int | float) for item in items):
        return False
    if any(isinstance(item, float) and not item.is_integer() for item in items):
        return True
    if len({len(each) for each in lists if each}) > 1:
        return False
    repeating = sum(len(set(each)) < len(each) for each in lists)
    return min(items) < 0 or 2 * repeating > len(lists)


def from_triplets(table: Table, node: np.ndarray) -> Cells:
    """Rows of (node, feature) or (node, feature, value). A repeated row counts once."""
    if table.columns[1].null_count:
        raise table.fault(mask(table.columns[1].is_null()).argmax(), "the feature is missing.")
    names, feature = _vocabulary(SEPARATE, as_text(table.columns[1]))
    values = Numbers(table).require_numeric(2) if len(table.names) > 2 else np.ones(len(table))
    pairs = node.astype(np.int64) * len(names) + feature
    _, first, pair = np.unique(pairs, return_index=True, return_inverse=True)
    if (differs := (values != values[first][pair]) & ~np.isnan(values)).any():
        earlier = table.where(int(first[pair[differs.argmax()]]))
        raise table.fault(differs.argmax(), f"this feature has another value in {earlier}.")
    return Cells(names, first, feature[first], values[first])


def _vocabulary(name: str, items: pa.Array) -> tuple[list[str], np.ndarray]:
    """Small whole numbers keep their own place, as in a matrix; other ids go in natural order."""
    words = items.unique()
    if len(words) and pc.all(pc.match_substring_regex(words, r"^(0|[1-9]\d{0,8})$")).as_py():
        width = pc.max(words.cast(pa.int64())).as_py() + 1
        if width <= 10 * len(words) + 1000:
            words = as_text(pa.array(np.arange(width)))
    words = words.take(natural_order(words))
    return [f"{name}:{word}" for word in words.to_pylist()], pc.index_in(items, words).to_numpy()
