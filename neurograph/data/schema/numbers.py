"""Reading a column as numbers, however a spreadsheet wrote them."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from neurograph.data.table import Table, characters, is_text, mask, matching

MISSING = pa.array(["na", "n/a", "#n/a", "nan", "null", "none", "?", "-"])
_TRUE, _FALSE = pa.array(["true", "yes"]), pa.array(["false", "no"])
_PLAIN = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_POINT = r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"  # 1,234.5
_COMMA = r"^[+-]?([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d+)?(e[+-]?\d+)?$"  # 1.234,5
_DECIMAL = r"^[-+]?0?\.|\.(\d{0,2}$|\d{4})"  # a point that cannot mark thousands
_CLEANING = {
    r"[\s\pZ]*[$€£¥%][\s\pZ]*": "",
    r"[\pZ'’](\d{3})\b": r"\1",  # noqa: RUF001
    r"^\((.*)\)$|^[-\x{2212}]\s*": r"-\1",  # an accountant's or a typesetter's minus
}
_FEW = 12
_MOSTLY = 0.5  # a column with a larger share of numbers is numeric, and the rest are mistakes


def forms(column: pa.Array) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """The bare text, and which cells are numbers with a decimal point and with a decimal comma."""
    text = pc.utf8_lower(column)
    text = pc.if_else(pc.is_in(text, MISSING), None, text)
    if pc.all(pc.is_in(text.drop_null(), pa.concat_arrays([_TRUE, _FALSE]))).as_py():
        text = pc.if_else(text.is_valid(), pc.if_else(pc.is_in(text, _TRUE), "1", "0"), None)
    for pattern, replacement in _CLEANING.items():
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text, matching(text, f"{_PLAIN}|{_POINT}"), matching(text, _COMMA)


class Numbers:
    """The decimal mark is settled by the user, else by the column, else by the other columns."""

    def __init__(self, table: Table, decimal: str | None = None) -> None:
        self.table, self.decimal = table, decimal

    def _may_group(self, column: pa.Array) -> bool:
        """Whether every point in the column could be that of 1.200 for twelve hundred."""
        if not (is_text(column) and self.table.separator) or matching(column[:20], _DECIMAL).any():
            return False
        return ord(".") in characters(column) and not matching(column, _DECIMAL).any()

    def read(self, index: int, needed: bool = False, gaps: bool = True) -> Any:
        """The column's values, NaN where one is missing; None if it is text and not `needed`."""
        column, name = self.table.columns[index], self.table.names[index]
        try:
            values = pc.cast(column, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            values = None
        values = self._spelt(index) if values is None or self._may_group(column) else values
        if values is None and needed:
            problem = f"column '{name}' needs numbers, not text."
            raise self.table.fault(mask(column.is_valid()), problem)
        if values is not None and (large := np.abs(values) > np.finfo(np.float32).max).any():
            problem = f"column '{name}' holds the infinite or too large value {{}}."
            raise self.table.fault(large, f"{problem} Correct it, or leave the cell empty.", index)
        if values is not None and not gaps and np.isnan(values).any():
            raise self.table.fault(np.isnan(values), f"column '{name}' needs a number here.")
        return values

    def _spelt(self, index: int) -> np.ndarray | None:
        column, name = self.table.columns[index], self.table.names[index]
        text, point, comma = forms(column)
        given = mask(text.is_valid())
        if not (point | comma).sum() > _MOSTLY * given.sum() and given.any():
            return None
        words = text.filter(given & ~(point | comma))
        if 0 < 2 * len(words.unique()) <= len(words) and len(text.unique()) <= _FEW:
            return None  # categories such as 1, 2 and 3+
        # "0,5" must be a decimal comma and "0.5" a decimal point, but "1,500" could be either.
        mark = "." if (point & ~comma).any() else "," if (comma & ~point).any() else None
        if not mark and (unsure := matching(text, "[.,]") & point & comma).any():
            # A program that writes 1.200 between commas writes 950.000 too, and never 950.
            odd = matching(text, ",|0$")[unsure].any() and (given & ~unsure).any()
            usual = self.table.separator == "," and not odd and not matching(text, ",").any()
            if not (mark := self.decimal or self._table_mark or "." * bool(usual)):
                problem = f"'{{}}' in column '{name}' could be a decimal or thousands."
                fix = "Name the decimal mark with --decimal . or --decimal ,"
                raise self.table.fault(unsure, f"{problem} {fix}", index)
        if (wrong := given & ~(comma if mark == "," else point)).any():
            problem = f"'{{}}' is not a number like the others in column '{name}'. Correct it, "
            raise self.table.fault(wrong, problem + "empty it, or --ignore the column.", index)
        text = pc.replace_substring(text, "." if mark == "," else ",", "")
        text = pc.replace_substring(text, ",", ".")
        values = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
        return np.where(mask(pc.ends_with(column, "%")), values / 100, values)

    @cached_property
    def _table_mark(self) -> str | None:
        fitting = {".", ","}  # the marks with which every column of numbers can be read
        for column in filter(is_text, self.table.columns):
            text, point, comma = forms(column[:10_000])
            if (count := (point | comma).sum()) == len(text.drop_null()):
                fitting &= {m for m, own in ((".", point), (",", comma)) if own.sum() == count}
        return fitting.pop() if len(fitting) == 1 else None
