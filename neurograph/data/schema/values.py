"""Targets that are not one class a node: numbers, or several labels of 0 and 1."""

import numpy as np

from neurograph.data.schema import lists
from neurograph.data.schema.draft import Draft, plain
from neurograph.data.schema.numbers import Numbers
from neurograph.data.table import Table, is_text, mask
from neurograph.support.errors import InputError
from neurograph.support.limits import within


def _columns(table: Table, draft: Draft) -> list[int]:
    """Those that the user or the run named, in that order; else the one with a label's name."""
    found = draft.candidates(table.names, "label", table.roles)
    if not draft.labelled:
        return found
    places = {plain(table.names[at]): at for at in found}
    wanted = [name for name, role in draft.asked.items() if role == "label"]
    for name in (name for name in wanted if plain(name) not in places):
        raise InputError(f"{table.origin} has no column '{name}'; {table.listing}.")
    if not found:
        raise InputError(f"{table.origin} has no targets; name them with --label. {table.listing}.")
    return [places[plain(name)] for name in wanted] or found[:1]


def _read(table: Table, at: int, draft: Draft, alone: bool) -> tuple[list[str], np.ndarray]:
    """A column gives one target, unless its cells are lists: vectors, or sets of labels."""
    name, column, binary = table.names[at], table.columns[at], draft.task == "multilabel"
    numbers = None if lists.holds_lists(column) else Numbers(table, draft.decimal).read(at)
    if numbers is not None:
        names, values = [name], numbers[:, None]
    elif lists.holds_lists(column) or (binary and alone and is_text(column)):
        known = "vector" if table.roles.get(name) == "label" else None
        role, names, matrix = lists.from_lists(name, table, at, known if binary else "vector")
        within(f"The label '{name}' of {table.origin}", classes=len(names))
        values = matrix.toarray().astype(float)
        values[mask(column.is_null())] = np.nan
        names = [each.removeprefix(f"{name}:") for each in names] if role == "set" else names
    else:
        wanted = "0 or 1, as one of several labels" if binary else "numbers for regression"
        problem = f"'{name}' holds text such as '{{}}', and needs {wanted}."
        raise table.fault(mask(column.is_valid()), problem, at)
    if binary and (odd := (np.nan_to_num(values * (values - 1)) != 0).any(axis=1)).any():
        fix = "For numbers, add --task regression; for classes, give one --label."
        raise table.fault(odd, f"'{name}' is {{}}, and each of several labels is 0 or 1. {fix}", at)
    return names, values


def read_values(table: Table, draft: Draft) -> tuple[np.ndarray | None, tuple[str, ...], list[int]]:
    """The (rows, targets) values with NaN for an empty cell, their names, and their columns."""
    used = _columns(table, draft)
    for at in used:
        draft.take(table.names[at], "label")
    if not draft.labelled:
        return None, (), used
    names, values = zip(*(_read(table, at, draft, not used[1:]) for at in used), strict=True)
    return np.hstack(values), tuple(name for each in names for name in each), used
