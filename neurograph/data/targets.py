"""A node table's label and split columns."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from neurograph.data.graph import UNLABELLED, number_classes
from neurograph.data.numbers import Numbers
from neurograph.data.table import Table, as_text, key
from neurograph.support.errors import InputError
from neurograph.support.limits import LIMITS

LABEL_NAMES = ("label", "class", "target", "y")
PARTS = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "test": 2}
MASKS = {f"{name}_mask": part for name, part in PARTS.items()}
_NO_LABEL = {"na", "n/a", "#n/a", "nan", "null", "?", "-", "unlabelled", "unlabeled"}


class Categories(NamedTuple):
    codes: np.ndarray  # -1 where the cell is empty
    names: list[str]


def categories(column: pa.Array) -> Categories:
    """Spellings that have one `key` are one category, named by the commonest."""
    encoded = as_text(column).dictionary_encode()
    spellings, codes = encoded.dictionary.to_pylist(), encoded.indices.fill_null(-1).to_numpy()
    uses = Counter(dict(zip(spellings, np.bincount(codes[codes >= 0]).tolist(), strict=True)))
    names: dict[str, str] = {}
    for spelling in sorted(spellings, key=lambda each: (key(each), -uses[each], each)):
        if key(spelling) not in _NO_LABEL:
            names.setdefault(key(spelling), spelling)
    numbers = {lowered: number for number, lowered in enumerate(names)}
    lookup = np.array([*(numbers.get(key(each), -1) for each in spellings), -1])
    return Categories(lookup[codes], list(names.values()))


def label_column(table: Table, named: str | None) -> int:
    if named is not None:
        return table.require(named, "--label")
    for index in [found for found in map(table.find, LABEL_NAMES) if found is not None]:
        column = table.columns[index]
        # Gephi's "Label" is a display name, different for each node.
        if pc.count_distinct(column).as_py() <= max(0.9 * (len(column) - column.null_count), 1):
            return index
    raise InputError(f"Name the class column of {table.origin} with --label; {table.listing}.")


def read_labels(table: Table, index: int) -> tuple[np.ndarray, tuple[str, ...]]:
    codes, names = categories(table.columns[index])
    if len(names) > LIMITS["classes"]:
        raise InputError(
            f"{table.origin}: column '{table.names[index]}' has {len(names):,} different values, "
            f"and the limit is {LIMITS['classes']:,} classes. Choose another --label."
        )
    try:
        values = np.array([*map(float, names), np.nan])
    except ValueError:
        return np.where(codes < 0, UNLABELLED, codes), tuple(names)
    return number_classes(values[codes])


def read_parts(table: Table) -> tuple[np.ndarray | None, list[int]]:
    """Each node's part of the split (0, 1, 2, or -1 for none), and the columns that said so."""
    index = table.find("split")
    if index is not None:
        codes, names = categories(table.columns[index])
        for code, name in enumerate(names):
            if name.lower() not in PARTS:
                problem = f"the split '{name}' is not train, val or test."
                raise table.fault(int((codes == code).argmax()), f"{problem} Correct or empty it.")
        return np.array([*(PARTS[name.lower()] for name in names), -1])[codes], [index]
    columns = {
        found: part for name, part in MASKS.items() if (found := table.find(name)) is not None
    }
    parts = np.full(len(table), -1)
    for found, part in columns.items():
        chosen = Numbers(table).require(found) != 0
        if (chosen & (parts >= 0)).any():
            raise table.fault(int((chosen & (parts >= 0)).argmax()), "the node is in two masks.")
        parts[chosen] = part
    return parts if columns else None, list(columns)
