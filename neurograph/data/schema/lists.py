"""Vectors and sets of ids in a cell, and features that come as triplets."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc
from scipy import sparse

from neurograph.data.schema.identities import Nodes, natural_order
from neurograph.data.schema.numbers import Numbers, forms
from neurograph.data.table import Table, as_text, characters, is_text, mask, matching

_BRACKETED = r"(?s)^(\[.*\]|\{.*\}|\(.*\))$"
_NUMERIC = r"^([-+]?\d*\.?\d+([eE][-+]?\d+)?([\s,;|]+|$))+$"
_SOME = 0.1  # of the cells; fewer would be mistakes in a column of numbers


def holds_lists(column: pa.Array) -> bool:
    if not (is_text(column) and len(cells := column[:2000].drop_null())):
        return False
    if matching(cells, r"[\d)\]}][\s,;|]+[-+\d]|^[\[{(]|[;|]").mean() < _SOME:
        return False
    _, point, comma = forms(cells)
    if matching(cells, _BRACKETED).all() or matching(cells, _NUMERIC).all():
        return bool((~(point | comma)).mean() > _SOME)
    words, _ = _items(cells)  # tags such as drama|comedy recur, and the parts of a sentence do not
    return bool(matching(cells, "[;|]").mean() > _SOME and 4 * len(words.unique()) < len(words))


def _items(column: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Every item of every list, and its row."""
    bare, used = pc.utf8_trim(as_text(column), "[](){} "), characters(as_text(column))
    if matching(column, r'^\["').any():
        parsed = (json.loads(each or "[]") for each in column.to_pylist())
        lists = pa.array([list(map(str, each)) for each in parsed], pa.list_(pa.string()))
    elif (marks := [m for m in "|;," if ord(m) in used]) or matching(bare, r"^[\pL']").any():
        lists = pc.split_pattern(bare, [*marks, ","][0])
    else:
        lists = pc.utf8_split_whitespace(bare)
    words = pc.utf8_trim(lists.flatten(), "' \n")
    given = mask(pc.not_equal(words, ""))
    return words.filter(given), pc.list_parent_indices(lists).to_numpy()[given]


def from_lists(name: str, table: Table, index: int, role: str | None) -> tuple:
    """The role, names and matrix of a column of vectors or of sets."""
    words, rows = _items(table.columns[index])
    lengths = np.bincount(rows, minlength=len(table))
    width = int(np.median(lengths[lengths > 0])) if len(rows) else 0
    odd, values = (lengths > 0) & (lengths != width), None
    if role != "set":
        items = Table(table.origin, [name], [words], lambda item: table.where(rows[item]))
        numeric = role or forms(words[:10_000].unique())[1].mean() > 0.5 if len(rows) else True
        values = Numbers(items).read(0, needed=True) if numeric else None
    if values is not None and (role or _are_vectors(values, rows, odd.any())):
        if odd.any():
            raise table.fault(odd, f"this list in '{name}' is not {width} long like the others.")
        dense = np.full((len(table), width), np.nan, np.float32)
        dense[lengths > 0] = values.reshape(-1, width or 1)[:, :width]
        return "vector", [f"{name}[{at}]" for at in range(width)], sparse.csr_matrix(dense)
    names, feature = _vocabulary(name, words)
    members = np.ones(len(rows), bool), (rows, feature)
    return "set", names, sparse.csr_matrix(members, (len(table), len(names))).astype(np.float32)


def _are_vectors(values: np.ndarray, rows: np.ndarray, ragged: bool) -> bool:
    """Sets of ids have no fractions and few repeats; and if all have one length, no signs."""
    if not len(values) or (values != np.rint(values)).any():
        return bool(len(values))
    lists = np.split(values[:50_000], np.flatnonzero(np.diff(rows[:50_000])) + 1)[:500]
    distinct = np.array([len(set(each.tolist())) / len(each) for each in lists])
    return bool(distinct.mean() < 0.5 if ragged else values.min() < 0 or np.median(distinct) < 1)


def from_triplets(name: str, table: Table, node: Any, nodes: Nodes, values: Any) -> tuple:
    """Rows of (node, feature), each with its value. A repeated row counts once."""
    if table.columns[1].null_count:
        raise table.fault(mask(table.columns[1].is_null()), "the feature is missing.")
    names, feature = _vocabulary(name, as_text(table.columns[1]))
    pairs = node.astype(np.int64) * len(names) + feature
    _, first, pair = np.unique(pairs, return_index=True, return_inverse=True)
    if (differs := (values != values[first][pair]) & ~np.isnan(values)).any():
        earlier = table.where(int(first[pair[differs.argmax()]]))
        raise table.fault(differs, f"this feature has another value in {earlier}.")
    entries = values[first].astype(np.float32), (node[first], feature[first])
    return names, sparse.csr_matrix(entries, (len(nodes), len(names)))


def _vocabulary(name: str, items: pa.Array) -> tuple[list[str], np.ndarray]:
    """Small whole numbers keep their own place, as in a matrix; other ids go in natural order."""
    encoded = items.dictionary_encode()
    spelt = pc.replace_substring_regex(encoded.dictionary, r"\.0$", "")
    words = spelt.unique()
    if len(words) and matching(words, r"^(0|[1-9]\d{0,8})$").all():
        width = pc.max(words.cast(pa.int64())).as_py() + 1
        words = as_text(pa.array(np.arange(width))) if width <= 10 * len(words) + 1000 else words
    words = words.take(natural_order(words))
    places = pc.index_in(spelt, words).take(encoded.indices).to_numpy()
    return [f"{name}:{word}" for word in words.to_pylist()], places
