"""Tables of user, item and rating."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from neurograph.data.graph import UNLABELLED, split_from
from neurograph.data.identities import natural_order
from neurograph.data.numbers import Numbers
from neurograph.data.samples import Ratings
from neurograph.data.table import Table, as_text, key, make_table, mask, read_text
from neurograph.data.targets import read_parts
from neurograph.support.errors import InputError
from neurograph.support.limits import within

MOST_LEVELS = 11
_COLUMNS = {
    "user": "(user|customer|reviewer|member)_?(id)?|uid",
    "item": "(item|movie|film|product|book|song)_?(id)?|iid|isbn|asin",
    "rating": "(.*[_-])?ratings?|stars",
}
_MOVIELENS_VALIDATION = 20  # every twentieth rating of u1.base


def _named(table: Table, role: str) -> int | None:
    names = (key(name).replace("-", "_") for name in table.names)
    return next((at for at, name in enumerate(names) if re.fullmatch(_COLUMNS[role], name)), None)


def holds_ratings(table: Table) -> bool:
    return all(_named(table, role) is not None for role in _COLUMNS)


def _ids(table: Table, index: int, role: str) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ids in their natural order, and the place of each row's."""
    column = as_text(table.columns[index])
    if column.null_count:
        raise table.fault(mask(column.is_null()).argmax(), f"the {role} is missing.")
    distinct = column.unique()
    distinct = distinct.take(natural_order(distinct))
    return distinct.to_numpy(zero_copy_only=False), pc.index_in(column, distinct).to_numpy()


def _levels(values: np.ndarray, notes: list[str]) -> tuple[np.ndarray, tuple[str, ...]]:
    known = ~np.isnan(values)
    if len(np.unique(values[known])) > MOST_LEVELS:
        low, step = values[known].min(), np.ptp(values[known]) / (MOST_LEVELS - 1)
        values = low + np.rint((values - low) / step) * step
        notes.append(
            f"Ratings are learned as {MOST_LEVELS} levels; errors are from their own values."
        )
    levels, places = np.unique(values[known], return_inverse=True)
    labels = np.full(len(values), UNLABELLED)
    labels[known] = places
    return labels, tuple(f"{level:.10g}" for level in levels)


def from_table(name: str, whole: Table, rating: str | None, labelled: bool) -> Ratings:
    """Without the usual names, the first three columns are the user, the item and the rating."""
    table, notes = whole.without_total() if len(whole) else whole, []
    user, item, value = (_named(table, role) for role in _COLUMNS)
    value = table.require(rating, "--label") if rating and labelled else value
    if user is None or item is None or (labelled and value is None):
        if len(table.names) < 2 + labelled or user or item == 0:
            raise InputError(
                f"{table.origin} needs the columns user, item and rating; {table.listing}."
            )
        if table.header_guessed and _is_data(table):
            table = table.with_header_as_row()
        user, item, value = 0, 1, value or 2
    if not len(table):
        raise InputError(f"{table.origin} has no rows.")
    within(table.origin, edges=len(table))
    (users, first), (items, second) = _ids(table, user, "user"), _ids(table, item, "item")
    pairs, values = np.column_stack([first, second]), np.full(len(table), np.nan)
    notes.append(f"Users: '{table.names[user]}'. Items: '{table.names[item]}'.")
    parts = None
    if labelled and value is not None:
        # In order of id, so that the order of the rows changes nothing but which repeat is last.
        _, last = np.unique((first.astype(np.int64) * len(items) + second)[::-1], return_index=True)
        kept, parts = len(table) - 1 - last, read_parts(table)[0]
        if len(kept) < len(table):
            notes.append(
                f"Left out, as their pair is rated again later: {len(table) - len(kept):,} rows."
            )
        pairs, values = pairs[kept], Numbers(table).require_numeric(value)[kept]
        parts = None if parts is None else parts[kept]
        notes[0] += f" Ratings: '{table.names[value]}'."
    labels, class_names = _levels(values, notes)
    return Ratings(
        name=name,
        labels=labels,
        class_names=class_names,
        split=split_from(parts, labels),
        notes=tuple(notes),
        users=users,
        items=items,
        pairs=pairs,
        values=values,
    )


def _is_data(table: Table) -> bool:
    """Whether the header is really a row: its rating is a number, or one of its ids comes again."""
    again = (pc.index(as_text(table.columns[at]), table.names[at]).as_py() >= 0 for at in (0, 1))
    return any(again) or any(re.fullmatch(r"[-+]?[\d.,]+", name) for name in table.names[:3])


def read_movielens(folder: Path, name: str) -> Ratings:
    """The u1 split. Validation ratings come out of u1.base."""
    base, test = (read_text(folder / f"u1.{part}", "\t", header=False) for part in ("base", "test"))
    held = np.arange(len(base)) % _MOVIELENS_VALIDATION == 0
    parts = np.append(np.where(held, "val", "train"), ["test"] * len(test))
    columns = [pa.concat_arrays([base.columns[at], test.columns[at]]) for at in range(3)]
    table = make_table(str(folder), [*_COLUMNS, "split"], [*columns, parts])
    return replace(from_table(name, table, None, True), notes=())
