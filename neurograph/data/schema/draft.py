"""A `Schema` in the making. A role comes from the user, the stored run, the format or the name."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from pyarrow import compute as pc

from neurograph.data.schema import FEATURES, Column, Schema, key
from neurograph.data.table import Table, as_text
from neurograph.support.errors import InputError

ROLES = (*FEATURES[:-1], "class", "split", "source", "target", "weight", "user", "item")
# The usual names of each role, the surest first.
USUAL = {
    "id": (r"(.*[_.:-])?(id|uuid)|node(id)?|suid", "index|idx|unnamed:_0|index_level_0__|"),
    "label": ("label", "class", "target", "y", "(node|class)_?labels?|labels|labelv"),
    "split": ("split",),
    "source": ("(source|src|from)_?(node)?_?(id)?|start_id", "id_1|node_?1|u"),
    "target": ("(target|dst|to)_?(node)?_?(id)?|end_id", "id_2|node_?2|v"),
    "weight": ("(edge_?)?weights?", "value|w|wt|strength|count|edge_attr"),
    "user": ("(user|customer|reviewer|member)[_-]?(id)?|uid",),
    "item": ("(item|movie|film|product|book|song)[_-]?(id)?|iid|isbn|asin",),
    "rating": ("(.*[_-])?ratings?|stars",),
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


class Draft:
    """The arguments are `load`'s."""

    def __init__(
        self,
        label: Any,
        id: Any,
        ignore: Any,
        columns: Mapping,
        decimal: Any,
        task: Any,
        trained: Any,
    ) -> None:
        if unknown := {*columns.values()} - {*ROLES}:
            raise InputError(f"Unknown role '{unknown.pop()}'; choose from {', '.join(ROLES)}.")
        if decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark is '.' or ',', not '{decimal}'.")
        ignored = dict.fromkeys([ignore] if isinstance(ignore, str) else ignore, "unused")
        asked = {**ignored, label: "label", id: "id", **columns}
        self.classes = [key(name) for name, role in columns.items() if role == "class"]
        self.asked = {
            key(n): r.replace("class", "label") for n, r in asked.items() if n is not None
        }
        self.labelled, self.trained = trained is None, trained or Schema()
        self.label, self.task, self.decimal = label, task, decimal or self.trained.decimal
        self.columns: list[Column] = []
        self.notes: list[str] = []
        self.copies: Sequence[int] = ()
        self.by_position = False  # the input is arrays, whose features keep their places

    def role(self, name: str) -> str | None:
        return self.asked.get(key(name)) or self.asked.get(plain(name))

    def candidates(self, names: Sequence[str], role: str, fixed: Mapping = {}) -> list[int]:
        """The columns that may have the role, the surest first."""
        if asked := [at for at, name in enumerate(names) if self.role(name) == role]:
            return asked
        stored = {key(each.name) for each in self.trained.columns if each.role == role}
        found = [at for at, name in enumerate(names) if fixed.get(name) == role] or [
            *(at for at, name in enumerate(names) if stored and key(name) in stored),
            *usual(names, USUAL[role]),
        ]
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

    def leave(self, name: str, reason: str) -> None:
        self.take(name, "unused", reason="as asked" if self.role(name) == "unused" else reason)

    def headed(self, table: Table, is_row: bool = False) -> Table:
        """The table with its true header. A first row of data has numbers, or cells that recur."""

        def named(names: Sequence[str]) -> bool:
            return any(self.role(name) or _ANY_USUAL.fullmatch(plain(name)) for name in names)

        if not table.header_guessed or (named(table.names) and not is_row):
            return table
        comment = table.comment if len(table.comment) == len(table.names) else ()
        cells = zip(table.names, table.columns, strict=True)
        recurs = (pc.index(as_text(column[:10_000]), name).as_py() >= 0 for name, column in cells)
        if is_row or named(comment) or all(map(_NUMBER.fullmatch, table.names)) or any(recurs):
            numbered = [f"column {number + 1}" for number in range(len(table.names))]
            self.notes.append(f"The first row of {table.origin} is data, not a header.")
            return table.with_header_as_row(comment if named(comment) else numbered)
        return table

    def done(self, origin: object) -> dict[str, Any]:
        """The `schema` and `notes` of the data."""
        seen = {form(column.name) for column in self.columns for form in (key, plain)}
        for name, role in self.asked.items():
            if name not in seen and (self.labelled or role != "label"):
                names = ", ".join(column.name for column in self.columns[:12])
                raise InputError(f"{origin} has no column '{name}'; its columns are {names}.")
        schema = Schema(tuple(self.columns), tuple(self.copies), self.decimal)
        return {"schema": schema, "notes": (*schema.describe(), *self.notes)}
