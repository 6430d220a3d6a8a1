"""Tables of user, item and rating."""

import numpy as np
from pyarrow import compute as pc

from neurograph.data.graph import UNLABELLED
from neurograph.data.samples import Ratings
from neurograph.data.schema.draft import USUAL, Draft, usual
from neurograph.data.schema.identities import natural_order
from neurograph.data.schema.labels import read_parts, split_from
from neurograph.data.schema.numbers import Numbers
from neurograph.data.table import Table, as_text, mask
from neurograph.support.errors import InputError
from neurograph.support.limits import within

MOST_LEVELS = 11
_ROLES = ("user", "item", "rating")


def holds_ratings(table: Table, draft: Draft) -> bool:
    asked = {role for name, role in draft.asked.items() if role != "label" or "rating" not in name}
    user, item, value = (draft.candidates(table.names, role) for role in _ROLES)
    named = user and item and (value or "label" in draft.asked.values())
    return draft.task == "ratings" or bool(not draft.task and asked <= {*_ROLES} and named)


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


def as_ratings(name: str, whole: Table, draft: Draft) -> Ratings:
    """Without the usual names, the first three columns are the user, the item and the rating."""
    table = draft.body(whole)
    within(table.origin, edges=len(table))
    roles = "user", "item", "label" if "label" in draft.asked.values() else "rating"
    named, (parts, used) = [draft.find(table, role) for role in roles], read_parts(table, draft)
    others = *named, *used, *usual(table.names, USUAL["id"][1:])  # or a frame's saved index
    rest = (at for at, each in enumerate(table.names) if not (at in others or draft.role(each)))
    user, item, value = (next(rest, None) if at is None else at for at in named)
    if user is None or item is None or (draft.labelled and value is None):
        raise InputError(f"{table.origin} needs the columns user, item, rating; {table.listing}.")
    taken = {value if draft.labelled else None: "rating", user: "user", item: "item"}
    for at, each in enumerate(table.names):
        if at in taken:
            draft.take(each, taken[at], by_place=at not in named or each == f"column {at + 1}")
        elif at not in used:
            draft.leave([each], "not needed")
    (users, first), (items, second) = _ids(table, user, "user"), _ids(table, item, "item")
    pairs, values = np.column_stack([first, second]), np.full(len(table), np.nan)
    if draft.labelled and value is not None:
        # In order of id, so that the order of the rows changes nothing but which repeat is last.
        _, last = np.unique((first.astype(np.int64) * len(items) + second)[::-1], return_index=True)
        kept = len(table) - 1 - last
        if again := len(table) - len(kept):
            draft.notes.append(f"Left out, as their pair is rated again later: {again:,} rows.")
        values = Numbers(table, draft.decimal).read(value, needed=True)[kept]
        pairs, parts = pairs[kept], parts[kept]
    labels, levels = _levels(values, parts == 0, draft.notes)
    fields = {"users": users, "items": items, "pairs": pairs, "values": values, "labels": labels}
    fields |= {"class_names": levels, "split": split_from(parts, labels)}
    return Ratings(name=name, **fields, **draft.done(table.origin))
