"""Tables in text, whatever separates their fields and whatever stands above them."""

import csv
import io
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import Any

import pyarrow as pa
from pyarrow import csv as arrow

from neurograph.data.table import Table, make_table, numbered
from neurograph.support.compressed import File
from neurograph.support.errors import InputError

SAMPLE_ROWS = 50
_SEPARATORS = "\t;|, "  # the first wins a tie
_COMMENT = re.compile(r"[#%]+(\s|$)")
_GROWTH = 4  # bytes in memory for a byte of text
_AS_TEXT = {"dtype": str, "na_filter": False}


def filled(row: Sequence[Any]) -> int:
    return sum(cell is not None and str(cell).strip() != "" for cell in row)


def header_row(rows: Sequence[Sequence[Any]]) -> int:
    """Titles and notes above a table fill fewer cells than its header does."""
    counts = [filled(row) for row in rows]
    usual = max(statistics.median_low(filter(None, counts)), min(max(counts), 2))
    # The header of an index column may be blank.
    return next(i for i, n in enumerate(counts) if n and n + (not filled(rows[i][:1])) >= usual)


def _lines(file: File) -> Iterator[str]:
    with file.open(0) as stream:
        yield from io.TextIOWrapper(stream, "utf-8-sig", newline="")


def _records(lines: Iterable[str], separator: str, start: int) -> Iterator[tuple[int, list[str]]]:
    """The rows after line `start` that are not blank, each with the number of its last line."""
    csv.field_size_limit(2**31 - 1)
    tidied = (" ".join(line.split()) if separator == " " else line for line in lines)
    rows = csv.reader(islice(tidied, start, None), delimiter=separator)
    return ((start + rows.line_num, row) for row in rows if any(map(str.strip, row)))


def _layout(head: list[str], separator: str, start: int) -> tuple[int, int, str, list]:
    """How many of the first rows have the commonest width; that width; and those rows."""
    sample = list(islice(_records(head, separator, start), SAMPLE_ROWS))
    widths = Counter(len(row) for _, row in sample if row[1:]).most_common(1)
    width, count = widths[0] if widths else (1, 0)
    return count - (separator == " " and " " not in "".join(head[-2:])), width, separator, sample


def _columns(file: File, stream: Any, separator: str, skipped: int, width: int) -> list[Any]:
    """An empty separator stands for runs of spaces, which Arrow cannot read."""

    def other_width(row: Any) -> str:
        blank = not row.text.strip(f'{separator} \t"')
        return "skip" if blank or _COMMENT.match(row.text) else "error"

    if not separator:
        from pandas import read_csv

        frame = read_csv(stream, sep=r"\s+", header=None, skiprows=skipped, **_AS_TEXT)
        if frame.shape[1] != width or (frame[width - 1] == "").any():
            raise ValueError("its rows differ in length")
        return [values for _, values in frame.items()]
    fields = list(map(str, range(width)))
    rows = arrow.ReadOptions(skip_rows=skipped, column_names=fields, block_size=2**22)
    cells = arrow.ParseOptions(delimiter=separator, newlines_in_values=True)
    cells.invalid_row_handler = other_width
    types = arrow.ConvertOptions(column_types=dict.fromkeys(fields, pa.string()))
    return arrow.read_csv(file.path if file.plain else stream, rows, cells, types).columns


def read_text(file: File, separators: str = _SEPARATORS, header: bool = True) -> Table:
    def where(row: int) -> str:
        later = islice(_records(_lines(file), separator, skipped), max(row, 0), None)
        return f"line {next(later)[0] if row >= 0 else skipped}"

    with file.open(_GROWTH) as stream:
        above = list(takewhile(lambda line: _COMMENT.match(line) or line.isspace(), _lines(file)))
        head = list(islice(_lines(file), len(above) + 4 * SAMPLE_ROWS))
        layouts = (_layout(head, each, len(above)) for each in separators)
        _, width, separator, sample = max(layouts, key=lambda each: each[0])
        if not sample:
            raise InputError(f"{file} is empty.")
        # A row of another width is a title if it comes first, and a fault if it comes later.
        first = header_row([row * (len(row) == width) for _, row in sample]) if header else -1
        skipped, names = sample[first] if header else (len(above), numbered(width))
        aligned = separator == " " and re.search(r"(?m)^ |\t| [ \r\n]", "".join(head[skipped:]))
        try:
            columns = _columns(file, stream, "" if aligned else separator, skipped, width)
        except ValueError as error:
            for line, row in _records(_lines(file), separator, skipped):
                if len(row) != width:
                    problem = f"{file}, line {line}: {len(row)} fields where the header has {width}"
                    fix = "Quote any value that holds the separator, and remove notes below"
                    raise InputError(f"{problem}. {fix} the table.") from error
            if sample[first + 1 :]:
                raise
            columns = [pa.array([], pa.string())] * width
    comments = (line.lstrip("#%") for line in above[-1:])
    comment = [cell.strip() for _, row in _records(comments, separator, 0) for cell in row]
    options = {"where": where, "separator": separator, "guessed": header, "comment": comment}
    return make_table(file, names, columns, **options)
