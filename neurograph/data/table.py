"""Tables from any source, as columns that know where each row came from."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from neurograph.support.errors import InputError


@dataclass(frozen=True)
class Table:
    """Each column is numeric or trimmed text, and null where its cell is empty."""

    origin: str
    names: list[str]
    columns: list[pa.Array]
    where: Callable[[int], str] = lambda row: f"row {row + 1}"
    separator: str = ""  # of a text file
    guessed: bool = False  # the names are just the first row of a file
    comment: Sequence[str] = ()  # the cells of a comment just above that row
    roles: Mapping[str, str] = field(default_factory=dict)  # those that the format itself fixes
    records: bool = False  # a row need not have every attribute
    undirected: bool = False  # the format says that these edges have no direction

    def __len__(self) -> int:
        return len(self.columns[0])

    @property
    def listing(self) -> str:
        return f"its columns are {', '.join(self.names[:12])}{', ...' * (len(self.names) > 12)}"

    def fault(self, rows: np.ndarray, problem: str, column: int = 0) -> InputError:
        """About the first of `rows`, whose cell in `column` takes the place of {} in `problem`."""
        row = int(rows.argmax())
        problem = problem.replace("{}", (cell(self.columns[column][row].as_py()) or "")[:60], 1)
        return InputError(f"{self.origin}, {self.where(row)}: {problem}")


def numbered(width: int) -> list[str]:
    """The names of columns that have none."""
    return [f"column {number + 1}" for number in range(width)]


def is_text(column: pa.Array) -> bool:
    return bool(pa.types.is_string(column.type))


def as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):  # whole numbers must not get an exponent
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
        digits = pc.cast(pc.if_else(whole, column, None), pa.int64(), safe=False).cast(pa.string())
        return pc.if_else(whole, digits, column.cast(pa.string()))
    return column.cast(pa.string())


def mask(condition: pa.Array) -> np.ndarray:
    return condition.fill_null(False).to_numpy(zero_copy_only=False)


def matching(column: pa.Array, pattern: str) -> np.ndarray:
    return mask(pc.match_substring_regex(as_text(column), pattern))


def characters(column: pa.Array) -> np.ndarray:
    """The bytes behind a column of text, which are far quicker to search than its cells."""
    return np.frombuffer(column.buffers()[2] or b"", np.int8)


def cell(value: Any) -> str | None:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple | set):
        return json.dumps(list(value), default=float)
    if isinstance(value, float):
        return None if np.isnan(value) else str(int(value) if value.is_integer() else value)
    return value.decode() if isinstance(value, bytes) else None if value is None else str(value)


def _tidy(values: Any) -> pa.Array:
    try:
        column = values if hasattr(values, "null_count") else pa.array(values, from_pandas=True)
    except pa.ArrowException, OverflowError:  # mixed types
        column = pa.array(map(cell, values), pa.string())
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    if pa.types.is_integer(column.type):
        return column
    if pa.types.is_float32(column.type) or pa.types.is_float64(column.type):
        return pc.if_else(pc.is_nan(column), None, column)
    if not (is_text(column) or pa.types.is_large_string(column.type)):
        column = pa.array(map(cell, column.to_pylist()), pa.string())
    column = column.cast(pa.string())
    if characters(column).min(initial=127) <= ord(" "):  # a space, a control code, or not ASCII
        column = pc.utf8_trim_whitespace(column)
    empty = pc.equal(pc.binary_length(column), 0)
    return pc.if_else(empty, None, column) if pc.any(empty).as_py() else column


def make_table(origin: object, names: Iterable[Any], columns: list[Any], **options: Any) -> Table:
    """Nameless empty columns are dropped, and so are a file's empty rows.

    The list of columns is emptied, so that a large table is never held twice.
    """
    pairs = [("" if name is None else str(name).strip(), _tidy(columns.pop(0))) for name in names]
    pairs = [(name, column) for name, column in pairs if name or column.null_count < len(column)]
    if not pairs:
        raise InputError(f"{origin} is empty.")
    kept = [column for _, column in pairs]
    if all(column.null_count for column in kept):
        filled = np.logical_or.reduce([mask(column.is_valid()) for column in kept])
        kept = [column.filter(filled) for column in kept]
    return Table(str(origin), [name for name, _ in pairs], kept, **options)


def from_columns(origin: object, columns: Mapping[Any, Any], **options: Any) -> Table:
    return make_table(origin, columns, list(columns.values()), **options)


def from_records(origin: object, records: Sequence[Mapping], roles: dict[str, str]) -> Table:
    """Attributes that hold further attributes, such as a node's colour and shape, are not read."""
    names = dict.fromkeys([*roles, *(name for record in records for name in record)])
    columns: dict[str, Any] = {name: [record.get(name) for record in records] for name in names}
    nested = {name: "unused" for name, values in columns.items() if dict in set(map(type, values))}
    columns |= {name: np.zeros(len(records)) for name in nested}
    return from_columns(origin, columns, roles=roles | nested, records=True)
