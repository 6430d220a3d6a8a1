"""Node ids: finding their column, putting them in order and looking them up."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from neurograph.data.table import Table, as_text, key, mask
from neurograph.errors import InputError

_ID = re.compile(r"(.*[_.-])?(id|uuid)|node|nodeid|index|idx|unnamed:_0|__index_level_0__|")
_CAMEL_ID = re.compile(r".*[a-z](Id|ID)")


def looks_like_id(name: str) -> bool:
    return bool(_ID.fullmatch(key(name)) or _CAMEL_ID.fullmatch(name))


def natural_order(texts: pa.Array) -> np.ndarray:
    """Shorter first, then alphabetical, so that n2 comes before n10."""
    keys = pa.table({"length": pc.utf8_length(texts), "text": texts})
    return pc.sort_indices(keys, [("length", "ascending"), ("text", "ascending")]).to_numpy()


def id_column(table: Table, named: str | None, endpoints: pa.Array | None) -> int | None:
    """The column that the edges refer to; None if they refer to row numbers."""
    if named is not None:
        return table.require(named, "--id")
    called = [index for index, name in enumerate(table.names) if looks_like_id(name)]
    # A frame's saved index is the last resort.
    called.sort(key=lambda index: not re.search("id$|^node$", key(table.names[index])))
    columns = {index: as_text(table.columns[index]) for index in [*called, 0]}
    unique = [
        index for index, ids in columns.items() if pc.count_distinct(ids).as_py() == len(table)
    ]
    if endpoints is None or not len(endpoints):
        named_by_text = [
            i
            for i in unique
            if not mask(pc.match_substring_regex(columns[i], r"^[-+.,\de]+$")).all()
        ]
        return next(iter(called or named_by_text), None)
    found = {index: mask(pc.is_in(endpoints, ids)).mean() for index, ids in columns.items()}
    whole = [index for index in unique if found[index] == 1]
    rivals = [i for i in whole if i in called and not columns[i].equals(columns[whole[0]])]
    if rivals and all(re.search("id$", key(table.names[i])) for i in (whole[0], rivals[0])):
        names = " or ".join(f"'{table.names[index]}'" for index in (whole[0], rivals[0]))
        raise InputError(f"{table.origin}: the edges could refer to {names}; choose with --id.")
    best = max(found, key=found.__getitem__)
    return whole[0] if whole else (best if called or found[best] > 0.9 else None)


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

    def holds(self, *names: str) -> bool:
        return bool(mask(pc.is_in(pa.array(names), self.ids)).all())

    def locate(self, table: Table, column: int) -> np.ndarray:
        """The node that each row of another table names."""
        names = as_text(table.columns[column])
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
