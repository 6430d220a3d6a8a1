"""A `Schema` in the making. A role comes from the user, the stored run, the format or the name."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import pyarrow as pa
from pyarrow import compute as pc

from neurograph.data.graph import OF_NODES, VALUED
from neurograph.data.schema import FEATURES, Column, Schema, key
from neurograph.data.table import Table, as_text, matching, numbered
from neurograph.support.errors import InputError

ROLES = (*FEATURES[:-1], "class", "split", "source", "target", "weight", "user", "item")
# The usual names of each role, the surest first.
USUAL = {
    "id": (r"(.*[_.:-])?(ids?|uuid)|node(id)?|suid", "index|idx|unnamed:_0|index_level_0__|"),
    "label": ("label", "class", "target", "y", "(node|class)_?labels?|labels|labelv"),
    "split": ("split",),
    "source": ("(source|src|from)_?(node)?_?(id)?|start_id", "id_1|node_?1|u"),
    "target": ("(target|dst|to)_?(node)?_?(id)?|end_id", "id_2|node_?2|v"),
    "weight": ("(edge_?)?weights?", "value|w|wt|strength|count|edge_attr"),
    "user": ("(user|customer|reviewer|member)[_-]?(id)?|uid",),
    "item": ("(item|movie|film|product|book|song)[_-]?(id)?|iid|isbn|asin",),
    "rating": ("(.*[_-])?ratings?|stars", "score"),
}
_ANY_USUAL = re.compile("|".join(pattern for each in USUAL.values() for pattern in each))
# Neo4j and Gremlin write `:START_ID(Person)`, `~from` and `age:int`.
_MARKS = re.compile(r"^[~:_#]+|\(.*\)$|:(int|long|float|double|bool|boolean|string)(\[\])?$")
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?")


@lru_cache(2**14)
def plain(name: str) -> str:
    return _MARKS.sub("", key(name))


def usual(names: Sequence[str], patterns: Sequence[str]) -> Iterator[int]:
    for pattern in map(re.compile, patterns):
        yield from (at for at, name in enumerate(names) if pattern.fullmatch(plain(name)))


def _closes(column: pa.Array) -> bool:
    """Whether its last cell is empty, or the sum of the others."""
    values = pc.if_else(matching(column, r"^-?\d*\.?\d+$"), column, None).cast("double", safe=False)
    last, total = values[-1].as_py(), pc.sum(values).as_py()
    return not column[-1].is_valid or (last is not None and math.isclose(2 * last, total))


@dataclass
class Draft:
    asked: dict[str, str]  # the roles that the user gave, by the column's name
    given: dict[str, Any]  # the `edges`, `features` and `labels` that came apart from the data
    decimal: str | None
    task: str | None
    trained: Schema | None  # to predict
    known: Callable[[], Sequence[str]] | None = None  # the ids of the training graph's nodes
    directed: bool = False
    columns: list[Column] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    copies: Sequence[int] = ()
    first: int = 0  # the number of the first node in arrays of edges and of indices
    of_arrays: bool = False  # whose features keep their places

    def __post_init__(self) -> None:
        if unknown := {*self.asked.values()} - {*ROLES, "id", "label", "unused"}:
            raise InputError(f"Unknown role '{unknown.pop()}'; choose from {', '.join(ROLES)}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark is '.' or ',', not '{self.decimal}'.")
        self.all_classes = "class" in self.asked.values()  # every value of the label is one
        self.asked = {key(n): role.replace("class", "label") for n, role in self.asked.items()}
        if [*self.asked.values()].count("label") > 1 and self.task in (None, "nodes"):
            self.task = "multilabel"
        self.labelled, trained = self.trained is None, self.trained or Schema()
        self.decimal, self.only_stored = self.decimal or trained.decimal, trained.named
        self.directed = self.directed if self.labelled else trained.directed
        self.stored = {(key(each.name), each.role) for each in trained.columns}
        self.features = {key(c.name): c.role for c in trained.columns if c.role in FEATURES}

    @property
    def of_nodes(self) -> bool:
        """Whether the task is known to be about the nodes of one graph."""
        return self.task in OF_NODES

    def role(self, name: str) -> str | None:
        return self.asked.get(key(name)) or self.asked.get(plain(name))

    def feature_role(self, name: str) -> str | None:
        return role if (role := self.role(name)) in FEATURES else self.features.get(key(name))

    def candidates(self, names: Sequence[str], role: str, fixed: Any = None) -> list[int]:
        """The columns that may have the role, the surest first."""
        if asked := [at for at, name in enumerate(names) if self.role(name) == role]:
            return asked
        stored = [at for at, name in enumerate(names) if (key(name), role) in self.stored]
        found = [at for at, name in enumerate(names) if (fixed or {}).get(name) == role]
        found = found or [*stored, *usual(names, USUAL[role])]
        of_edges = role in ("source", "target", "weight")  # a node's column may share the name
        return [at for at in found if of_edges or not self.role(names[at])]

    def find(self, table: Table, role: str) -> int | None:
        found = self.candidates(table.names, role, table.roles)
        wanted = [name for name, each in self.asked.items() if each == role]
        if wanted and self.labelled and not (found and self.role(table.names[found[0]]) == role):
            raise InputError(f"{table.origin} has no column '{wanted[0]}'; {table.listing}.")
        return found[0] if found else None

    def take(self, name: str, role: str, **details: Any) -> None:
        self.columns.append(Column(name, role, **details))

    def leave(self, names: Iterable[str], reason: str) -> None:
        for name in names:
            self.take(name, "unused", reason="as asked" if self.role(name) == "unused" else reason)

    def headed(self, table: Table, is_row: bool = False) -> Table:
        """The table with its true header. A first row of data has numbers, or cells that recur."""

        def named(names: Sequence[str]) -> bool:
            return any(self.role(name) or _ANY_USUAL.fullmatch(plain(name)) for name in names)

        if not table.guessed or (named(table.names) and not is_row):
            return table
        comment = table.comment if len(table.comment) == len(table.names) else ()
        cells = [(n, as_text(c)) for n, c in zip(table.names, table.columns, strict=True)]
        recurs = (pc.index(column[:10_000], name).as_py() >= 0 for name, column in cells)
        is_row = is_row or named(comment) or all(map(_NUMBER.fullmatch, table.names))
        if not (is_row or any(recurs)):
            return table
        self.notes.append(f"The first row of {table.origin} is data, not a header.")
        names = [*comment] if named(comment) else numbered(len(cells))
        columns = [pa.concat_arrays([pa.array([n or None], pa.string()), c]) for n, c in cells]
        return Table(table.origin, names, columns, lambda r: table.where(r - 1), table.separator)

    def body(self, table: Table) -> Table:
        """The rows that are samples. A last row that is a total is none."""
        if not len(table := self.headed(table)):
            raise InputError(f"{table.origin} has no rows.")
        called = re.fullmatch("(grand_)?totals?:?|sum:?", key(str(table.columns[0][-1].as_py())))
        if not (called and any(map(_closes, table.columns[1:]))):
            return table
        self.notes.append("The last row is a total, and is left out.")
        return replace(table, columns=[column[:-1] for column in table.columns])

    def done(self, origin: object) -> dict[str, Any]:
        """The `schema` and `notes` of the data."""
        seen = {form(column.name) for column in self.columns for form in (key, plain)}
        for name, role in self.asked.items():
            if name not in seen and (self.labelled or role != "label"):
                names = ", ".join(column.name for column in self.columns[:12])
                raise InputError(f"{origin} has no column '{name}'; its columns are {names}.")
        schema = Schema(
            tuple(self.columns), tuple(self.copies), self.decimal, directed=self.directed
        )
        described = schema.describe("Targets" if self.task in VALUED else "Classes")
        return {"schema": schema, "notes": (*described, *self.notes)}
