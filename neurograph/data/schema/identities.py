"""Node ids: finding their column, putting them in order and looking them up."""

import re
from functools import cached_property

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from neurograph.data.schema.draft import USUAL, Draft, plain, usual
from neurograph.data.table import Table, as_text, is_text, mask, matching
from neurograph.support.errors import InputError

_ID, _CAMEL_ID = re.compile("|".join(USUAL["id"])), re.compile(r".*[a-z](Id|ID)")
_MEASURE = r"^[-+]\d|^\d*[.,]\d+$"  # ids have no sign or decimals
_LEADING = 6  # columns that may be the id without being called so


def looks_like_id(name: str) -> bool:
    return bool(_ID.fullmatch(plain(name)) or _CAMEL_ID.fullmatch(name))


def natural_order(texts: pa.Array) -> np.ndarray:
    """Shorter first, then alphabetical, so that n2 comes before n10."""
    keys = pa.table({"length": pc.utf8_length(texts), "text": texts})
    return pc.sort_indices(keys, [("length", "ascending"), ("text", "ascending")]).to_numpy()


def found_in(cells: pa.Array, ids: pa.Array) -> np.ndarray:
    """Hashing the few cells is quicker than hashing every id."""
    return mask(pc.is_in(cells, ids.filter(pc.is_in(ids, cells))))


def id_column(table: Table, free: list[int], ends: list[pa.Array], draft: Draft) -> int | None:
    """The column that the edges refer to; None for row numbers. `ends` may be their ends."""
    first, fixed = draft.find(table, "id"), {*table.roles.values(), *draft.asked.values()}
    if fixed & {"id", "rows"}:
        return first if "id" in fixed else None
    free = [at for at in free if not draft.feature_role(table.names[at])]
    called = [at for at in free if looks_like_id(table.names[at])]
    # A frame's saved index comes after the columns that are really called ids.
    proper = [at for at in called if at not in usual(table.names, USUAL["id"][1:])]
    stored = [first] if first in free and first not in called else []
    tried = *stored, *proper, *called, *free[:_LEADING]
    columns = {at: as_text(table.columns[at]) for at in tried}

    def unique(at: int) -> bool:
        return bool(pc.count_distinct(columns[at]).as_py() == len(table))

    if len(ends) < 2 or not len(ends[0]):
        if stored or called or 0 not in columns:
            return next(iter(stored or proper or called), None)
        return None if not unique(0) or matching(columns[0], _MEASURE).any() else 0
    cells = pa.concat_arrays(ends)
    hits = {at: found_in(cells, ids).reshape(len(ends), -1) for at, ids in columns.items()}
    found = {at: np.sort(each.mean(axis=1))[-2:].mean() for at, each in hits.items()}
    whole = [at for at in columns if found[at] == 1]
    whole = whole if len(whole) == 1 and whole[0] in called else list(filter(unique, whole))
    if not whole:  # a likely column still gives a better message about the fault
        likely = stored or called or [at for at in found if at == 0 and found[at] > 0.9]
        return max(likely, key=found.__getitem__, default=None)
    for other in whole[1:]:
        if other in proper and not stored and not columns[other].equals(columns[whole[0]]):
            names = f"'{table.names[whole[0]]}' or '{table.names[other]}'"
            raise InputError(f"{table.origin}: the edges could refer to {names}; choose with --id.")
    return whole[0]


class Nodes:
    """The ids in their natural order, so that the order of a file's rows changes nothing."""

    def __init__(self, table: Table, column: int | None) -> None:
        self.numbered, self.order = column is None, np.arange(len(table))  # each node's row
        self.origin = table.origin + ", which has no id column" * self.numbered
        if column is None:
            return
        ids = as_text(table.columns[column])
        if ids.null_count:
            raise table.fault(mask(ids.is_null()), "the node has no id.")
        self.order = natural_order(ids)
        self.ids = ids.take(self.order)
        if (again := np.append(False, mask(pc.equal(self.ids[1:], self.ids[:-1])))).any():
            first, second = self.order[np.roll(again, -1)], self.order[again]
            cells = (as_text(column).fill_null("") for column in table.columns)
            unequal = [mask(pc.not_equal(each.take(first), each.take(second))) for each in cells]
            if (differs := np.any(unequal, axis=0)).any():
                row, earlier = int(second[differs][0]), table.where(int(first[differs][0]))
                problem = f"the id '{{}}' is already used in {earlier}. Give each node one row."
                raise table.fault(np.arange(len(table)) == row, problem, column)
            self.order, self.ids = self.order[~again], self.ids.filter(~again)

    def __len__(self) -> int:
        return len(self.order)

    def __contains__(self, name: str) -> bool:
        return bool(pc.index(self.ids, name).as_py() >= 0)

    @cached_property
    def ids(self) -> pa.Array:
        return as_text(pa.array(self.order))

    def rows_of(self, rows: int, what: str) -> np.ndarray | None:
        """A matrix's row for each node: that of the table; or None, if ids count from 0 or 1."""
        if rows != len(self):
            sizes = f"{rows:,} rows for the {len(self):,} nodes"
            raise InputError(f"The {what} matrix has {sizes} of {self.origin}.")
        counts = (as_text(pa.array(np.arange(rows) + first)) for first in (0, 1))
        counted = self.numbered or any(map(self.ids.equals, counts))
        return None if counted else np.argsort(np.argsort(self.order))

    @cached_property
    def _places(self) -> pa.Array | None:
        """Where ids are small whole numbers, the node of each; far quicker than matching text."""
        if not matching(self.ids[-1:], r"^\d{1,9}$").all():
            return None
        ids = pc.cast(self.ids, pa.uint32())
        if (largest := pc.max(ids).as_py()) > 8 * len(ids) or not as_text(ids).equals(self.ids):
            return None
        table = np.full(largest + 1, -1, np.int32)
        table[ids.to_numpy()] = np.arange(len(ids))
        return pa.array(table)

    def _by_number(self, names: pa.Array) -> np.ndarray | None:
        if self.numbered and pa.types.is_integer(names.type) and not names.null_count:
            rows = names.to_numpy()
            return rows if 0 <= rows.min(initial=0) <= rows.max(initial=0) < len(self) else None
        try:
            if self._places is None or names.null_count:
                return None
            places = self._places.take(pc.cast(names, pa.uint32()))
            spelt = pc.binary_length(self.ids).cast(pa.int8()).take(places)
        except pa.ArrowInvalid, pa.ArrowIndexError:
            return None
        # A number with a leading zero is longer than the id that it equals.
        same = not is_text(names) or pc.sum(spelt) == pc.sum(pc.binary_length(names))
        return places.to_numpy() if same else None

    def locate(self, table: Table, column: int) -> np.ndarray:
        """The node that each row of another table names."""
        if (counted := self._by_number(table.columns[column])) is not None:
            return counted
        places = pc.index_in(names := as_text(table.columns[column]), self.ids)
        if (absent := mask(places.is_null())).any():
            name = (names[int(absent.argmax())].as_py() or "").lower().removesuffix(".0")
            alike = pc.equal(pc.utf8_lower(pc.utf8_ltrim(self.ids, "0")), name.lstrip("0"))
            similar = self.ids.filter(alike)[:1].to_pylist()
            fix = f"Write it as '{similar[0]}'." if similar else "Add that node or remove this row."
            raise table.fault(absent, f"the node '{{}}' is not in {self.origin}. {fix}", column)
        return places.to_numpy()
