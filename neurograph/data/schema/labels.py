"""The split and the classes. Whatever is decided here is decided on the training rows."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from neurograph.data.graph import UNLABELLED, Split
from neurograph.data.schema import key
from neurograph.data.schema.draft import Draft, plain
from neurograph.data.schema.numbers import Numbers, forms
from neurograph.data.table import Table, as_text, is_text, matching
from neurograph.support.errors import InputError
from neurograph.support.limits import LIMITS

PARTS = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "test": 2, "testing": 2}
_PART = re.compile(
    rf"(?:(?:is|idx|mask)_)?({'|'.join(PARTS)})_?(?:masks?|idx|index|indices|ids?|nodes|set)?"
)
_NO_VALUE = {"na", "n/a", "#n/a", "<na>", "nan", "null", "?", "-", "unlabelled", "unlabeled"}
_NO_CLASS = re.compile(r"-1|-100|-1000|-99+|unknown|missing|undefined|unassigned|n\.a\.|--+")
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

    Without a split, any row may become a training row, and so each is in part 0.
    """
    free = [at for at, name in enumerate(table.names) if not draft.role(name)]
    index = draft.find(table, "split")
    for at in free if index is None else ():  # under another name, it is known by its words
        if is_text(column := table.columns[at]) and key(column[0].as_py() or "test") in PARTS:
            words = {key(word) for word in column.drop_null().unique()[:20].to_pylist()}
            index = at if {"train", "training"} & words and words <= {*PARTS} else index
    used = (
        [index]
        if index is not None
        else [at for at in free if part_of(table.names[at]) is not None]
    )
    if index is None and all(
        plain(n) in PARTS and n not in table.roles for n in map(table.names.__getitem__, used)
    ):
        binary = (
            matching(table.columns[at].drop_null().unique(), "(?i)^([01](.0)?|true|false|yes|no)$")
            for at in used
        )
        used = (
            used if used[1:] and all(each.all() for each in binary) else []
        )  # `test` may be a score
    parts = np.full(len(table), 3, np.int8)
    if index is not None and draft.labelled:
        codes, names = categories(table.columns[index])
        parts = np.array([*(PARTS.get(name.lower(), -1) for name in names), 3], np.int8)[codes]
        if (parts < 0).any():
            problem = (
                "the split '{}' is not train, val or test. Correct it, or --ignore the column."
            )
            raise table.fault(parts < 0, problem, index)
    for at in used if index is None and draft.labelled else ():
        chosen = np.nan_to_num(Numbers(table).require(at, gaps=True)) != 0
        if (twice := chosen & (parts < 3) & (parts != part_of(table.names[at]))).any():
            raise table.fault(twice, "the sample is in two masks of the split.")
        parts[chosen] = part_of(table.names[at])
    for at in used:
        draft.take(table.names[at], "split")
    return parts if (parts < 3).any() else np.zeros_like(parts), used


def split_from(parts: np.ndarray, labels: np.ndarray, own: bool) -> Split | None:
    found = [np.flatnonzero((labels != UNLABELLED) & (parts == part)) for part in range(3)]
    return Split(*found) if own else None


def label_column(table: Table, draft: Draft, parts: np.ndarray) -> int | None:
    first = draft.find(table, "label")
    if first is None and table.names in (["column 1"], ["column 1", "column 2"]):
        return len(table.names) - 1
    name = "" if first is None else table.names[first]
    if draft.role(name) == "label" or table.roles.get(name) or not draft.labelled:
        return first
    found = {}
    for at in draft.candidates(table.names, "label"):
        column = table.columns[at].filter(parts == 0).drop_null()
        # Gephi's "Label" names each node, and Neo4j's may be the same for all of them.
        if (distinct := len(column.unique())) <= max(
            0.9 * len(column), _MANY * (parts > 0).any(), 1
        ):
            found[at] = distinct < 2
    if not found:
        raise InputError(f"Name the class column of {table.origin} with --label; {table.listing}.")
    return min(found, key=found.__getitem__)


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


def read_labels(table: Table, draft: Draft) -> tuple[dict[str, Any], np.ndarray, list[int]]:
    """`labels`, `class_names` and `split`; each row's part; and the columns that were used.

    Classes that no training row has come last, so that they renumber no other.
    """
    parts, used = read_parts(table, draft)
    own, index = bool(used) and bool(parts.any()), label_column(table, draft, parts)
    if index is not None:
        used.append(index)
        draft.take(table.names[index], "label")
    if index is None or not draft.labelled:
        return {"labels": np.full(len(table), UNLABELLED), "class_names": ()}, parts, used
    name, column = table.names[index], table.columns[index]
    sure = key(name) in draft.classes
    if not sure and _measured(column.filter(parts == 0)):
        raise InputError(
            f"{table.origin}: '{name}' holds measurements, not classes. Choose another --label, "
            f"or add --column '{name}=class' if each of its values is a class."
        )
    if (count := len(column.unique()) - bool(column.null_count)) > LIMITS["classes"]:
        raise InputError(
            f"{table.origin}: column '{name}' has {count:,} different values, "
            f"and the limit is {LIMITS['classes']:,} classes. Choose another --label."
        )
    codes, names = categories(column, np.array([1, 1e-9, 0, 0])[parts])
    first = (
        np.bincount(4 * (codes + 1) + parts, None, 4 * len(names) + 4).reshape(-1, 4) > 0
    ).argmax(1)[1:]
    marks = [] if sure else [each for each in names if _NO_CLASS.fullmatch(_same(each))]
    others = [n for n, part in zip(names, first, strict=True) if part == 0 and n not in marks]
    if len(others) < 2 or min(map(_number, others)) < 0:
        marks = []
    elif draft.task == "graphs":  # where every graph has a label, and -1 is a usual one
        marks = [each for each in marks if _same(each) != "-1"]
    if marks:
        fix = f"--column '{name}=class' makes it a class"
        draft.notes.append(f"Taken as no label: {', '.join(marks)}; {fix}.")
    order = sorted(range(len(names)), key=lambda at: (first[at], _number(names[at])))
    order = [at for at in order if names[at] not in marks]
    places = np.full(len(names) + 1, UNLABELLED)
    places[order] = range(len(order))
    labels, kept = places[codes], tuple(names[at] for at in order)
    return (
        {"labels": labels, "class_names": kept, "split": split_from(parts, labels, own)},
        parts,
        used,
    )
