"""Tables of user, item and rating."""

from itertools import permutations

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from neurograph.data.graph import UNLABELLED
from neurograph.data.samples import Ratings
from neurograph.data.schema.draft import Draft
from neurograph.data.schema.identities import natural_order
from neurograph.data.schema.labels import read_parts, split_from
from neurograph.data.schema.nodes import body
from neurograph.data.schema.numbers import Numbers
from neurograph.data.table import Table, as_text, mask
from neurograph.support.errors import InputError
from neurograph.support.limits import within

MOST_LEVELS = 11
_ROLES = ("user", "item", "rating")


def holds_ratings(table: Table, draft: Draft) -> bool:
    roles = {role for name, role in draft.asked.items() if role != "label" or "rating" not in name}
    found = [draft.candidates(table.names, role) for role in _ROLES[:2]]
    rated = "label" in draft.asked.values() or draft.candidates(table.names, "rating")
    return draft.task == "ratings" or (
        not draft.task and roles <= {*_ROLES} and all([*found, rated])
    )


def _ids(table: Table, index: int, role: str) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ids in their natural order, and the place of each row's."""
    column = as_text(table.columns[index])
    if column.null_count:
        raise table.fault(mask(column.is_null()), f"the {role} is missing.")
    distinct = column.unique()
    distinct = distinct.take(natural_order(distinct))
    return distinct.to_numpy(zero_copy_only=False), pc.index_in(column, distinct).to_numpy()


def _levels(values: np.ndarray, training: np.ndarray, notes: list[str]) -> tuple:
    """The levels are the training ratings'; every rating's label is the nearest of them."""
    levels = np.unique(values[training & ~np.isnan(values)])
    if len(levels) > MOST_LEVELS:
        even = np.linspace(levels[0], levels[-1], MOST_LEVELS)
        levels = np.unique(even[np.rint((levels - even[0]) / (even[1] - even[0])).astype(int)])
        notes.append(f"Ratings are learned as {MOST_LEVELS} levels; errors use their own values.")
    nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, values)
    return np.where(np.isnan(values), UNLABELLED, nearest), tuple(f"{n:.10g}" for n in levels)


def _by_ids(table: Table, draft: Draft, user: int | None, item: int | None) -> tuple[int, int]:
    """The two columns that hold the most of the users and the items that training saw."""
    cells = [as_text(column[:100_000]) for column in table.columns[:8]]
    users, items = (
        [mask(pc.is_in(c, pa.array(ids, pa.string()))).mean() for c in cells]
        for ids in draft.trained.ids
    )
    pairs = [
        p
        for p in permutations(range(len(cells)), 2)
        if user in (None, p[0]) and item in (None, p[1])
    ]
    scores = sorted(((users[u] + items[i], u, i) for u, i in pairs), reverse=True)
    if not scores or (scores[1:] and scores[0][0] - scores[1][0] < 0.05):
        raise InputError(
            f"{table.origin}: neither the names nor the ids tell the users from the items; "
            f"{table.listing}. Add --column NAME=user --column NAME=item."
        )
    return scores[0][1:]


def as_ratings(name: str, whole: Table, draft: Draft) -> Ratings:
    """Without the usual names, the first three columns are the user, the item and the rating."""
    table = body(whole, draft)
    within(table.origin, edges=len(table))
    user, item, value = (draft.find(table, role) for role in _ROLES)
    value = draft.find(table, "label") if "label" in draft.asked.values() else value
    parts, used = read_parts(table, draft)
    if draft.trained.ids and (user is None or item is None):
        user, item = _by_ids(table, draft, user, item)
    rest = (at for at in range(len(table.names)) if at not in (user, item, value, *used))
    user, item, value = (next(rest, None) if at is None else at for at in (user, item, value))
    if user is None or item is None or (draft.labelled and value is None):
        raise InputError(
            f"{table.origin} needs the columns user, item and rating; {table.listing}."
        )
    roles = {value if draft.labelled else None: "rating", user: "user", item: "item"}
    for at, each in enumerate(table.names):
        if at not in used:
            draft.take(each, roles[at]) if at in roles else draft.leave(each, "not needed")
    (users, first), (items, second) = _ids(table, user, "user"), _ids(table, item, "item")
    pairs, values = np.column_stack([first, second]), np.full(len(table), np.nan)
    if draft.labelled and value is not None:
        # In order of id, so that the order of the rows changes nothing but which repeat is last.
        _, last = np.unique((first.astype(np.int64) * len(items) + second)[::-1], return_index=True)
        kept = len(table) - 1 - last
        if again := len(table) - len(kept):
            draft.notes.append(f"Left out, as their pair is rated again later: {again:,} rows.")
        values = Numbers(table, draft.decimal).require(value, gaps=True)[kept]
        pairs, parts = pairs[kept], parts[kept]
    labels, levels = _levels(values, parts == 0, draft.notes)
    fields = {"users": users, "items": items, "pairs": pairs, "values": values}
    split = split_from(parts, labels, bool(parts.any()))
    return Ratings(
        name=name,
        labels=labels,
        class_names=levels,
        split=split,
        **fields,
        **draft.done(table.origin),
    )
