"""The split and the classes. Whatever is decided here is decided on the training rows."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from neurograph.data.graph import UNLABELLED, Split
from neurograph.data.schema import key
from neurograph.data.schema.draft import Draft, plain
from neurograph.data.schema.numbers import Numbers, forms
from neurograph.data.table import Table, as_text, is_text, matching, numbered
from neurograph.support.errors import InputError
from neurograph.support.limits import within

_WORDS = ("train training", "val valid validation dev", "test testing")
PARTS = {word: part for part, words in enumerate(_WORDS) for word in words.split()}
_PART = re.compile(
    rf"(?:(?:is|idx|mask)_)?({'|'.join(PARTS)})_?(?:masks?|idx|index|indices|ids?|nodes|set)?"
)
_NO_VALUE = {"na", "n/a", "#n/a", "<na>", "nan", "null", "?", "-", "unlabelled", "unlabeled"}
_NO_CLASS = r"-1|-100|-1000|-99+|unknown|missing|undefined|unassigned|n\.a\.|--+"
_BINARY = "(?i)^([01](.0)?|true|false|yes|no)$"
_MANY = 20  # classes


def part_of(name: str) -> int | None:
    """0, 1 or 2 for the name of a mask of training, validation or test samples."""
    return PARTS[found[1]] if (found := _PART.fullmatch(plain(name))) else None


def categories(column: pa.Array, votes: Any = None) -> tuple[np.ndarray, list[str]]:
    """Each cell's category or -1, and their names. Of several spellings, the commonest is used."""
    encoded = column.dictionary_encode()
    spellings = as_text(encoded.dictionary).to_pylist()
    codes, keys = encoded.indices.fill_null(-1).to_numpy(), list(map(_same, spellings))
    uses = np.bincount(codes + 1, votes, len(spellings) + 1)[1:]
    names: dict[str, str] = {}
    for same, _, spelling in sorted(zip(keys, -uses, spellings, strict=True)):
        if same not in _NO_VALUE:
            names.setdefault(same, spelling)
    numbers = {same: number for number, same in enumerate(names)}
    return np.array([*(numbers.get(same, -1) for same in keys), -1])[codes], list(names.values())


def _same(spelling: str) -> str:
    return re.sub(r"^(-?\d+)\.0$", r"\1", key(spelling))


def _number(name: str) -> float:
    return float(name) if re.fullmatch(r"[-+]?\d*\.?\d+", name) else np.inf


def read_parts(table: Table, draft: Draft) -> tuple[np.ndarray, list[int]]:
    """Each row's part of the split, or 3 for none, and the columns that said so.

    Unless the split names its training rows, each row that it leaves out is one.
    """
    index = draft.find(table, "split")
    free = {at: table.columns[at] for at, name in enumerate(table.names) if not draft.role(name)}
    for at, column in free.items() if index is None else ():  # it may be known by its words
        if is_text(column) and key(column[0].as_py() or "test") in PARTS:
            words = {key(word) for word in column.drop_null().unique()[:20].to_pylist()}
            index = at if len({PARTS.get(word) for word in words} - {None}) > 1 else index
    masks = {at: table.names[at] for at in free if part_of(table.names[at]) is not None}
    if all(plain(name) in PARTS and name not in table.roles for name in masks.values()):
        binary = (matching(free[at].drop_null().unique(), _BINARY).all() for at in masks)
        masks = masks if len(masks) > 1 and all(binary) else {}  # `test` may be a score
    used, parts = [*masks] if index is None else [index, *masks], np.full(len(table), 3, np.int8)
    if index is not None and draft.labelled:
        codes, names = categories(table.columns[index])
        parts = np.array([*(PARTS.get(name.lower(), -1) for name in names), 3], np.int8)[codes]
        if (parts < 0).any():
            fix = "train, val or test. Correct it, or --ignore the column."
            raise table.fault(parts < 0, "the split '{}' is not " + fix, index)
    for at, name in masks.items() if draft.labelled else ():
        chosen = np.nan_to_num(Numbers(table).read(at, needed=True)) != 0
        if (twice := chosen & (parts < 3) & (parts != part_of(name))).any():
            raise table.fault(twice, "the sample is in two masks of the split.")
        parts[chosen] = part_of(name) or 0
    for at in used:
        draft.take(table.names[at], "split")
    return parts if (parts == 0).any() else parts % 3, used


def split_from(parts: np.ndarray, labels: np.ndarray) -> Split | None:
    found = (np.flatnonzero((labels != UNLABELLED) & (parts == part)) for part in range(3))
    return Split(*found) if parts.any() else None


def _label_column(table: Table, draft: Draft, parts: np.ndarray) -> int | None:
    first = draft.find(table, "label")
    if first is None and table.names in (numbered(1), numbered(2)) and draft.labelled:
        return len(table.names) - 1
    if "label" in (*draft.asked.values(), *table.roles.values()) or not draft.labelled:
        return first
    doubts = {}
    for at in draft.candidates(table.names, "label"):
        column = table.columns[at].filter(parts == 0).drop_null()
        # Gephi's "Label" names each node, and Neo4j's may be the same for all of them.
        if (distinct := len(column.unique())) <= max(0.9 * len(column), _MANY):
            doubts[at] = distinct < 2 or distinct > 0.9 * len(column)
    if not doubts:
        names = [name for name in table.names if table.roles.get(name) != "rows"]
        listing = ", ".join([*names, *(c.name for c in draft.columns if c.reason)][:12])
        raise InputError(f"{table.origin} has no labels; name them with --label. It has {listing}.")
    return min(doubts, key=doubts.__getitem__)


def _measured(column: pa.Array) -> bool:
    """Whether numbers take too many values for classes, which recur or count from 0 or 1."""
    column = column[:: len(column) // 100_000 + 1].drop_null()
    if len(distinct := column.unique()) <= 5:
        return False
    text, point, comma = forms(as_text(distinct))
    values = np.array([_number(each) for each in text.filter(point | comma).to_pylist()])
    values = values[values >= 0] if np.count_nonzero(values < 0) == 1 else values
    many, scarce = len(values) > _MANY, 2 * len(values) > len(column)
    if len(values) < 0.8 * len(distinct):
        return False
    counted = (values == np.rint(values)).all() and 0 <= values.min() <= 1
    return (many and scarce) if counted and values.max() < 2 * len(values) else (many or scarce)


def read_labels(table: Table, draft: Draft) -> tuple[np.ndarray, tuple, np.ndarray, list[int]]:
    """The labels, the names of the classes, each row's part, and the columns that were used.

    Classes that no training row has come last, so that they renumber no other.
    """
    parts, used = read_parts(table, draft)
    if (index := _label_column(table, draft, parts)) is not None:
        used.append(index)
        draft.take(table.names[index], "label")
    if index is None or not draft.labelled:
        return np.full(len(table), UNLABELLED), (), parts, used
    name, column = table.names[index], table.columns[index]
    option = f"--column '{name}=class' makes each value a class"
    if not draft.all_classes and _measured(column.filter(parts == 0)):
        problem = f"{table.origin}: '{name}' holds measurements, not classes"
        raise InputError(f"{problem}. Add --task regression, or choose another --label; {option}.")
    within(f"The label '{name}' of {table.origin}", classes=pc.count_distinct(column).as_py())
    codes, names = categories(column, np.array([1, 1e-9, 0, 0])[parts])
    first = np.full(len(names) + 1, 3)  # the earliest part that has each class
    np.minimum.at(first, codes, parts.astype(int))
    words = [each for each in names if _number(each) == np.inf]
    pattern = _NO_CLASS + "|none" * (len(words) == 1)  # among words, `none` may be a class
    marks = [n for n in names if re.fullmatch(pattern, _same(n)) and not draft.all_classes]
    others = [_number(n) for at, n in enumerate(names) if first[at] == 0 and n not in marks]
    # -1 is a class beside one other, or beside negative ones, or where every graph has a label.
    if len(others) < 2 or min(others) < 0 or draft.task == "graphs":
        marks = [each for each in marks if _number(each) != -1 and len(others) > 1]
    if marks:
        draft.notes.append(f"Taken as no label: {', '.join(marks)}; {option}.")
    kept = (at for at in range(len(names)) if names[at] not in marks)
    order = sorted(kept, key=lambda at: (first[at], _number(names[at])))
    places = np.full(len(names) + 1, UNLABELLED)
    places[order] = range(len(order))
    return places[codes], tuple(names[at] for at in order), parts, used
