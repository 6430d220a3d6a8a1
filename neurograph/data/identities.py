"""Node ids: finding their column, putting them in order and looking them up."""

from __future__ import annotations

import re
from functools import cached_property

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc
from scipy import sparse

from neurograph.data.table import Table, as_text, key, mask
from neurograph.support.errors import InputError

_ID = re.compile(r"(.*[_.-])?(id|uuid)|node|nodeid|index|idx|unnamed:_0|__index_level_0__|")
_CAMEL_ID = re.compile(r".*[a-z](Id|ID)")
_MEASURE = r"^[-+]\d|^\d*[.,]\d+$"  # ids have no sign or decimals
_LEADING = 6  # columns that may be the id without being called so


def looks_like_id(name: str) -> bool:
    return bool(_ID.fullmatch(key(name)) or _CAMEL_ID.fullmatch(name))


def natural_order(texts: pa.Array) -> np.ndarray:
    """Shorter first, then alphabetical, so that n2 comes before n10."""
    keys = pa.table({"length": pc.utf8_length(texts), "text": texts})
    return pc.sort_indices(keys, [("length", "ascending"), ("text", "ascending")]).to_numpy()


def id_column(table: Table, endpoints: pa.Array | None, taken: set[str]) -> int | None:
    """The column that the edges refer to; None for row numbers. `taken` names other columns."""
    free = [at for at, name in enumerate(table.names) if key(name) not in taken]
    called = [at for at in free if looks_like_id(table.names[at])]
    # A frame's saved index comes after the columns that are really called ids.
    proper = [at for at in called if re.search("id$|^node$", key(table.names[at]))]
    columns = {at: as_text(table.columns[at]) for at in (*proper, *called, *free[:_LEADING])}

    def unique(at: int) -> bool:
        return bool(pc.count_distinct(columns[at]).as_py() == len(table))

    if endpoints is None or not len(endpoints):
        if called or 0 not in columns:
            return next(iter(proper or called), None)
        measured = not unique(0) or mask(pc.match_substring_regex(columns[0], _MEASURE)).any()
        return None if measured else 0
    found = {  # hashing the few endpoints is quicker than hashing every id
        at: mask(pc.is_in(endpoints, ids.filter(pc.is_in(ids, endpoints)))).mean()
        for at, ids in columns.items()
    }
    whole = [at for at in columns if found[at] == 1]
    if len(whole) == 1 and whole[0] in called:
        return whole[0]
    whole = list(filter(unique, whole))
    if not whole:  # a likely column still gives a better message about the fault
        likely = called or [at for at in found if at == 0 and found[at] > 0.9]
        return max(likely, key=found.__getitem__, default=None)
    for other in whole[1:]:
        if other in proper and not columns[other].equals(columns[whole[0]]):
            names = f"'{table.names[whole[0]]}' or '{table.names[other]}'"
            raise InputError(f"{table.origin}: the edges could refer to {names}; choose with --id.")
    return whole[0]


class Nodes:
    """The ids in their natural order, so that the order of a file's rows changes nothing."""

    def __init__(self, table: Table, column: int | None) -> None:
        ids = as_text(pa.array(np.arange(len(table))) if column is None else table.columns[column])
        if ids.null_count:
            raise table.fault(int(mask(ids.is_null()).argmax()), "the node has no id.")
        self.origin = (
            table.origin if column is not None else f"{table.origin}, which has no id column"
        )
        self.order = natural_order(ids)
        self.ids = ids.take(self.order)
        repeated = mask(pc.equal(self.ids[1:], self.ids[:-1]))
        if repeated.any():
            first, second = self.order[repeated.argmax() :][:2].tolist()
            problem = f"the id '{ids[second]}' is already used in {table.where(first)}."
            raise table.fault(second, f"{problem} Give each node one row.")

    def __len__(self) -> int:
        return len(self.ids)

    def holds(self, name: str) -> bool:
        return bool(pc.index(self.ids, name).as_py() >= 0)

    def rows_of(self, matrix: sparse.spmatrix, what: str) -> np.ndarray:
        """The matrix's row for each node: by id if the ids count from 0 or 1, else by table row."""
        if matrix.shape[0] != len(self):
            sizes = f"{matrix.shape[0]:,} rows for the {len(self):,} nodes"
            raise InputError(f"The {what} matrix has {sizes} of {self.origin}.")
        rows = np.arange(len(self))
        counted = any(self.ids.equals(as_text(pa.array(rows + first))) for first in (0, 1))
        return rows if counted else self.order

    @cached_property
    def _places(self) -> pa.Array | None:
        """Where ids are small whole numbers, the node of each; far quicker than matching text."""
        try:
            pc.cast(self.ids[-1:], pa.uint32())  # refuses most text at once
            ids = pc.cast(self.ids, pa.uint32())
        except pa.ArrowInvalid:
            return None
        largest = pc.max(ids).as_py()
        if largest > 8 * len(ids) or not as_text(ids).equals(self.ids):
            return None
        table = np.full(largest + 1, -1, np.int32)
        table[ids.to_numpy()] = np.arange(len(ids))
        return pa.array(table)

    def _by_number(self, names: pa.Array) -> np.ndarray | None:
        if self._places is None or names.null_count:
            return None
        try:
            places = self._places.take(pc.cast(names, pa.uint32()))
            spelt = pc.binary_length(self.ids).cast(pa.int8()).take(places)
        except (pa.ArrowInvalid, pa.ArrowIndexError):
            return None
        # A number with a leading zero is longer than the id that it equals.
        return places.to_numpy() if pc.sum(spelt) == pc.sum(pc.binary_length(names)) else None

    def locate(self, table: Table, column: int) -> np.ndarray:
        """The node that each row of another table names."""
        names = as_text(table.columns[column])
        if (counted := self._by_number(names)) is not None:
            return counted
        places = pc.index_in(names, self.ids)
        if places.null_count:
            row = int(mask(places.is_null()).argmax())
            name = names[row].as_py() or ""
            alike = pc.equal(
                pc.utf8_lower(pc.utf8_ltrim(self.ids, "0")),
                name.lstrip("0").lower().removesuffix(".0"),
            )
            similar = self.ids.filter(alike)[:1].to_pylist()
            fix = f"Write it as '{similar[0]}'." if similar else "Add that node or remove this row."
            raise table.fault(row, f"the node '{name}' is not in {self.origin}. {fix}")
        return places.to_numpy()
