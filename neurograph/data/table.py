"""Tables from CSV, Parquet, xlsx or memory, as columns that know where each row came from."""

from __future__ import annotations

import csv
import itertools
import json
import statistics
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv as arrow_csv

from neurograph.support.errors import InputError
from neurograph.support.limits import reserve, reserve_archive

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx")
_SEPARATORS = "\t;|, "  # the first wins a tie
_TOTALS = ("total", "totals", "grand_total", "sum")
_SAMPLE_ROWS = 50
_TEXT_GROWTH = 4  # bytes in memory for a byte of text


@dataclass(frozen=True)
class Table:
    """Each column is numeric or trimmed text, and null where its cell is empty."""

    origin: str
    names: list[str]
    columns: list[pa.Array]
    where: Callable[[int], str] = lambda row: f"row {row + 1}"
    separator: str = ""
    header_guessed: bool = False  # the names are just the first row of a file

    def __len__(self) -> int:
        return len(self.columns[0])

    def find(self, *names: str) -> int | None:
        """The first of `names` that is a column, whatever its case and spacing."""
        own = [key(name) for name in self.names]
        return next((own.index(key(name)) for name in names if key(name) in own), None)

    def require(self, name: str, option: str) -> int:
        found = self.find(name)
        if found is None:
            raise InputError(f"{self.origin} has no column '{name}' for {option}; {self.listing}.")
        return found

    @property
    def listing(self) -> str:
        return f"its columns are {', '.join(self.names[:12])}{', ...' * (len(self.names) > 12)}"

    def fault(self, row: int | np.integer, problem: str) -> InputError:
        return InputError(f"{self.origin}, {self.where(int(row))}: {problem}")

    def without_total(self) -> Table:
        """Less a last row that is called a total and has gaps."""
        last = [column[-1].as_py() for column in self.columns]
        if key(str(last[0])).rstrip(":") not in _TOTALS or None not in last:
            return self
        return replace(self, columns=[column[:-1] for column in self.columns])

    def with_header_as_row(self) -> Table:
        """For a file that turns out to have no header."""
        columns = [
            pa.concat_arrays([pa.array([name or None], pa.string()), as_text(column)])
            for name, column in zip(self.names, self.columns, strict=True)
        ]
        names = [f"column {number + 1}" for number in range(len(columns))]
        return Table(self.origin, names, columns, lambda row: self.where(row - 1), self.separator)


def release_tables() -> None:
    """Arrow keeps the memory of tables that are gone, unless it is asked for."""
    pa.default_memory_pool().release_unused()


def key(name: str) -> str:
    """What names that differ only in case, spacing or Unicode form have in common."""
    return "_".join(unicodedata.normalize("NFKC", name).lower().split())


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


def _cell(value: Any) -> str | None:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return json.dumps(value, default=float)
    if isinstance(value, float):
        return None if np.isnan(value) else str(int(value) if value.is_integer() else value)
    return None if value is None else str(value)


def _tidy(values: Any) -> pa.Array:
    try:
        column = (
            values if isinstance(values, pa.ChunkedArray) else pa.array(values, from_pandas=True)
        )
    except (pa.ArrowException, OverflowError):  # mixed types
        column = pa.array(map(_cell, values), pa.string())
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return (
            column
            if pa.types.is_integer(column.type)
            else pc.if_else(pc.is_nan(column), None, column)
        )
    if not (is_text(column) or pa.types.is_large_string(column.type)):
        column = pa.array(map(_cell, column.to_pylist()), pa.string())
    column = column.cast(pa.string())
    text = np.frombuffer(column.buffers()[2] or b"", np.int8)
    if text.min(initial=127) <= ord(" "):  # a space, a control character, or not ASCII
        column = pc.utf8_trim_whitespace(column)
    empty = pc.equal(pc.binary_length(column), 0)
    return pc.if_else(empty, None, column) if pc.any(empty).as_py() else column


def make_table(origin: str, names: Iterable[Any], columns: Iterable[Any], **options: Any) -> Table:
    """Empty rows, and empty columns without a name, are dropped."""
    pairs = [
        (str(name or "").strip() if name != 0 else "0", _tidy(values))
        for name, values in zip(names, columns, strict=True)
    ]
    pairs = [(name, column) for name, column in pairs if name or column.null_count < len(column)]
    if not pairs:
        raise InputError(f"{origin} is empty.")
    kept = [column for _, column in pairs]
    if all(column.null_count for column in kept):
        filled = np.logical_or.reduce([mask(column.is_valid()) for column in kept])
        kept = [column.filter(filled) for column in kept]
    return Table(origin, [name for name, _ in pairs], kept, **options)


def from_records(origin: str, records: Sequence[Mapping[Any, Any]]) -> Table:
    names = list(dict.fromkeys(name for record in records for name in record))
    return make_table(origin, names, ([record.get(name) for record in records] for name in names))


def from_frame(frame: Any, origin: str) -> Table:
    """A pandas frame. Its index is a column too, unless it only counts the rows."""
    if frame.index.name is not None or type(frame.index).__name__ != "RangeIndex":
        frame = frame.reset_index(names=frame.index.name or "index")
    return make_table(origin, frame.columns, (values for _, values in frame.items()))


def _filled(row: Sequence[Any]) -> int:
    return sum(cell is not None and str(cell).strip() != "" for cell in row)


def _header(rows: Sequence[Sequence[Any]]) -> int:
    """Titles and notes above a table fill fewer cells than its header does."""
    counts = [_filled(row) for row in rows]
    usual = max(statistics.median_low(filter(None, counts)), min(max(counts), 2))
    # The header of an index column may be blank.
    return next(i for i, n in enumerate(counts) if n and n + (not _filled(rows[i][:1])) >= usual)


def _records(path: Path, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with the number of its last line."""
    csv.field_size_limit(2**31 - 1)
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter=separator)
        yield from ((reader.line_num, row) for row in reader if _filled(row))


def _handed_over(columns: list[pa.ChunkedArray]) -> Iterator[pa.ChunkedArray]:
    """Lets go of each column as it is taken, so that a table is never held twice."""
    while columns:
        yield columns.pop(0)


def read_text(path: Path, separator: str | None = None, header: bool = True) -> Table:
    reserve(_TEXT_GROWTH * path.stat().st_size, f"Reading {path}", "use a smaller file")
    samples = {
        each: list(itertools.islice(_records(path, each), _SAMPLE_ROWS))
        for each in separator or _SEPARATORS
    }

    def regularity(each: str) -> int:
        widths = Counter(len(row) for _, row in samples[each] if len(row) > 1)
        return max(widths.values(), default=0)

    chosen = max(samples, key=regularity)
    sample = samples[chosen]
    if not sample:
        raise InputError(f"{path} is empty.")
    widths = [len(row) for _, row in sample]
    width = statistics.mode([each for each in widths if each > 1] or widths)
    # A row of another width is a title if it comes first, and a fault if it comes later.
    first = _header([row if len(row) == width else [] for _, row in sample]) if header else -1
    skipped, names = sample[first] if header else (0, [str(n) for n in range(width)])

    def later() -> Iterator[tuple[int, list[str]]]:
        return itertools.islice(_records(path, chosen), first + 1, None)

    fields = [str(number) for number in range(len(names))]
    try:
        parsed = arrow_csv.read_csv(
            path,
            arrow_csv.ReadOptions(skip_rows=skipped, column_names=fields, block_size=2**22),
            arrow_csv.ParseOptions(
                delimiter=chosen,
                newlines_in_values=True,
                invalid_row_handler=lambda row: (
                    "error" if row.text.strip(f'{chosen} \t"') else "skip"
                ),
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(fields, pa.string())),
        ).columns
    except pa.ArrowInvalid as error:
        for line, row in later():
            if len(row) != len(names):
                raise InputError(
                    f"{path}, line {line}: {len(row)} fields where the header has {len(names)}. "
                    "Quote any value that holds the separator, and remove notes below the table."
                ) from error
        if next(later(), None):
            raise
        parsed = [pa.chunked_array([], pa.string())] * len(names)

    def where(row: int) -> str:
        return f"line {next(itertools.islice(later(), row, None))[0] if row >= 0 else skipped}"

    return make_table(
        str(path), names, _handed_over(parsed), where=where, separator=chosen, header_guessed=header
    )


def read_workbook(path: Path) -> dict[str, Table]:
    """The sheets that hold anything, by their names in lower case."""
    import openpyxl

    reserve_archive(path)
    with path.open("rb") as file:
        sheets = {
            sheet.title: [
                (n, row)
                for n, row in enumerate(sheet.iter_rows(values_only=True), 1)
                if _filled(row)
            ]
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
        }
    tables = {}
    for title, rows in sheets.items():
        if rows:
            lines, cells = zip(
                *rows[_header([row for _, row in rows[:_SAMPLE_ROWS]]) :], strict=True
            )
            columns = list(itertools.zip_longest(*cells))
            tables[key(title)] = make_table(
                f"{path}, sheet {title}",
                (column[0] for column in columns),
                ([_cell(value) for value in column[1:]] for column in columns),
                where=lambda row, lines=lines: f"row {lines[row + 1]}",
                header_guessed=True,
            )
    if not tables:
        raise InputError(f"{path} is empty.")
    return tables


def read_table(path: Path, sheet: str) -> Table:
    """`sheet` names the sheet to prefer in a workbook; otherwise the first is taken."""
    if path.suffix.lower() == ".xlsx":
        tables = read_workbook(path)
        return tables.get(sheet) or next(iter(tables.values()))
    if path.suffix.lower() == ".parquet":
        from pyarrow import parquet

        file = parquet.ParquetFile(path)
        cells = file.metadata.num_rows * file.metadata.num_columns
        reserve(16 * cells, f"Reading {path}", "use a smaller file")
        return make_table(str(path), file.schema_arrow.names, _handed_over(file.read().columns))
    return read_text(path)
