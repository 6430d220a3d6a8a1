"""CSV that a spreadsheet opens as it was written."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def _inert(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    risky = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if risky else value


def rows_to_csv(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_inert, header))
    writer.writerows(map(_inert, row) for row in rows)
    return text.getvalue().encode()


def to_csv(records: Sequence[Mapping[str, Any]]) -> bytes:
    header = list(dict.fromkeys(key for record in records for key in record))
    return rows_to_csv(header, (map(record.get, header) for record in records))
