"""Reading a column as numbers, however a spreadsheet wrote them."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from neurograph.data.table import Table, is_text, mask

MISSING = pa.array(["na", "n/a", "#n/a", "nan", "null", "none", "?", "-"])
_TRUE, _FALSE = pa.array(["true", "yes"]), pa.array(["false", "no"])
_PLAIN = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_POINT = r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"  # 1,234.5
_COMMA = r"^[+-]?([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d+)?(e[+-]?\d+)?$"  # 1.234,5
_DECORATION = r"[\s\x{a0}\x{202f}'’$€£¥%]"  # noqa: RUF001
_FEW = 12
_MOSTLY = 0.5  # a column with a larger share of numbers is numeric, and the rest are mistakes


class Numbers:
    """Whether a point or a comma marks decimals is settled by the column, else by the table."""

    def __init__(self, table: Table) -> None:
        self.table = table

    def read(self, index: int) -> np.ndarray | None:
        """The column's values, NaN where one is missing; None if it is text."""
        column = self.table.columns[index]
        try:
            if is_text(column) and self.table.separator == ";" and _has(column, r"\.\d{3}$"):
                raise pa.ArrowInvalid("the point may group thousands")
            values = pc.cast(column, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            values = self._spelt(index)
            if values is None:
                return None
        too_large = np.abs(values) > np.finfo(np.float32).max
        if too_large.any():
            row, name = too_large.argmax(), self.table.names[index]
            problem = f"column '{name}' holds the infinite or too large value {column[int(row)]}."
            raise self.table.fault(row, f"{problem} Correct it, or leave the cell empty.")
        return values

    def require_numeric(self, index: int) -> np.ndarray:
        values = self.read(index)
        if values is None:
            raise self.table.fault(
                0, f"column '{self.table.names[index]}' needs numbers, not text."
            )
        return values

    def require(self, index: int) -> np.ndarray:
        """For a column that must have a number in every row."""
        values = self.require_numeric(index)
        if np.isnan(values).any():
            row = int(np.isnan(values).argmax())
            raise self.table.fault(row, f"column '{self.table.names[index]}' needs a number here.")
        return values

    def _spelt(self, index: int) -> np.ndarray | None:
        column, name = self.table.columns[index], self.table.names[index]
        text, point, comma = _forms(column)
        given = mask(text.is_valid())
        if not (point | comma).sum() > _MOSTLY * given.sum() and given.any():
            return None
        words = text.filter(given & ~(point | comma))
        if 0 < 2 * len(words.unique()) <= len(words) and len(text.unique()) <= _FEW:
            return None  # categories such as 1, 2 and 3+
        # "0,5" must be a decimal comma and "0.5" a decimal point, but "1,500" could be either.
        only_point, only_comma = (point & ~comma).any(), (comma & ~point).any()
        unsure = mask(pc.match_substring_regex(text, r"[.,]")) & point & comma
        uses_comma = only_comma and not only_point
        if unsure.any() and not (only_point or only_comma):
            if self._decimal_comma is None:
                row = int(unsure.argmax())
                problem = f"'{column[row]}' in column '{name}' could be a decimal or thousands."
                raise self.table.fault(row, f"{problem} Save it without thousands separators.")
            uses_comma = self._decimal_comma
        wrong = given & ~(comma if uses_comma else point)
        if wrong.any():
            row = int(wrong.argmax())
            problem = f"'{column[row]}' is not a number like the others in column '{name}'."
            raise self.table.fault(row, f"{problem} Correct it, empty it, or --ignore the column.")
        text = pc.replace_substring(text, "." if uses_comma else ",", "")
        values = (
            pc.replace_substring(text, ",", ".").cast(pa.float64()).to_numpy(zero_copy_only=False)
        )
        return np.where(mask(pc.ends_with(column, "%")), values / 100, values)

    @cached_property
    def _decimal_comma(self) -> bool | None:
        seen = set()
        for column in filter(is_text, self.table.columns):
            _, point, comma = _forms(column)
            seen |= {
                mark
                for mark, only in ((False, point & ~comma), (True, comma & ~point))
                if only.any()
            }
        return seen.pop() if len(seen) == 1 else None


def _has(column: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(column, pattern)).as_py())


def _forms(column: pa.Array) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """The bare text, and which cells are numbers with a decimal point and with a decimal comma."""
    text = pc.utf8_lower(column)
    text = pc.if_else(pc.is_in(text, MISSING), None, text)
    if pc.all(pc.is_in(text.drop_null(), pa.concat_arrays([_TRUE, _FALSE]))).as_py():
        text = pc.if_else(text.is_valid(), pc.if_else(pc.is_in(text, _TRUE), "1", "0"), None)
    text = pc.replace_substring(pc.replace_substring_regex(text, _DECORATION, ""), "\u2212", "-")
    text = pc.replace_substring_regex(text, r"^\((.*)\)$", r"-\1")  # an accountant's minus
    point, comma = (
        mask(pc.match_substring_regex(text, form)) for form in (f"{_PLAIN}|{_POINT}", _COMMA)
    )
    return text, point, comma
