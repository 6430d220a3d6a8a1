"""CSV that a spreadsheet opens as it was written."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

_ROWS = 8192
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def inert(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    risky = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if risky else value


def lines(rows: Iterable[Iterable[Any]]) -> bytes:
    """For rows whose text is already `inert`."""
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def rows_to_csv(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> bytes:
    return lines(map(inert, row) for row in chain([header], rows))


def columns_to_csv(columns: Mapping[str, np.ndarray]) -> Iterator[bytes]:
    """A long table, in pieces."""
    yield lines([map(inert, columns)])
    for start in range(0, max(map(len, columns.values())), _ROWS):
        parts = (column[start : start + _ROWS] for column in columns.values())
        cells = (
            each.tolist() if each.dtype.kind in "iuf" else map(inert, each.tolist())
            for each in parts
        )
        yield lines(zip(*cells, strict=True))


def to_csv(records: Sequence[Mapping[str, Any]]) -> bytes:
    header = list(dict.fromkeys(key for record in records for key in record))
    return rows_to_csv(header, (map(record.get, header) for record in records))
