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
from pyarrow import csv as arrow_csv

from neurograph.data.table import Table, make_table
from neurograph.support.compressed import File
from neurograph.support.errors import InputError

SAMPLE_ROWS = 50
_SEPARATORS = "\t;|, "  # the first wins a tie
_COMMENT = re.compile(r"[#%]+(\s|$)")
_GROWTH = 4  # bytes in memory for a byte of text


def filled(row: Sequence[Any]) -> int:
    return sum(cell is not None and str(cell).strip() != "" for cell in row)


def header_row(rows: Sequence[Sequence[Any]]) -> int:
    """Titles and notes above a table fill fewer cells than its header does."""
    counts = [filled(row) for row in rows]
    usual = max(statistics.median_low(filter(None, counts)), min(max(counts), 2))
    # The header of an index column may be blank.
    return next(i for i, n in enumerate(counts) if n and n + (not filled(rows[i][:1])) >= usual)


def lines(file: File, growth: int = 0) -> Iterator[str]:
    with file.open(growth) as stream:
        yield from io.TextIOWrapper(stream, "utf-8-sig", newline="")


def _records(text: Iterable[str], separator: str, start: int) -> Iterator[tuple[int, list[str]]]:
    """The rows after line `start` that are not blank, each with the number of its last line."""
    csv.field_size_limit(2**31 - 1)
    text = islice(text, start, None)
    rows = csv.reader(
        (" ".join(line.split()) for line in text) if separator == " " else text, delimiter=separator
    )
    return ((start + rows.line_num, row) for row in rows if any(map(str.strip, row)))


def read_text(file: File, separators: str = _SEPARATORS, header: bool = True) -> Table:
    with file.open(_GROWTH) as stream:
        above = list(takewhile(lambda line: _COMMENT.match(line) or line.isspace(), lines(file)))
        head = list(islice(lines(file), len(above) + 4 * SAMPLE_ROWS))
        samples = {
            each: list(islice(_records(head, each, len(above)), SAMPLE_ROWS)) for each in separators
        }
        widths = {
            each: Counter(len(row) for _, row in rows if row[1:]) for each, rows in samples.items()
        }
        chosen = max(
            samples,
            key=lambda each: (
                max(widths[each].values(), default=0)
                - (each == " " and " " not in "".join(head[-2:]))
            ),
        )
        if not (sample := samples[chosen]):
            raise InputError(f"{file} is empty.")
        width = max(widths[chosen], key=widths[chosen].__getitem__, default=1)
        # A row of another width is a title if it comes first, and a fault if it comes later.
        first = (
            header_row([row if len(row) == width else [] for _, row in sample]) if header else -1
        )
        skipped, names = (
            sample[first] if header else (len(above), [f"column {n + 1}" for n in range(width)])
        )
        aligned = chosen == " " and any(
            re.search(r"^ |\t| [ \r\n]", line) for line in head[skipped:]
        )
        try:
            columns = (
                _aligned(stream, skipped, width)
                if aligned
                else _separated(file.path if file.plain else stream, chosen, skipped, width)
            )
        except ValueError as error:
            for line, row in _records(lines(file), chosen, skipped):
                if len(row) != width:
                    raise InputError(
                        f"{file}, line {line}: {len(row)} fields where the header has {width}. "
                        "Quote any value that holds the separator, and remove notes below the table."
                    ) from error
            if sample[first + 1 :]:
                raise
            columns = [pa.array([], pa.string())] * width

    def where(row: int) -> str:
        later = islice(_records(lines(file), chosen, skipped), max(row, 0), None)
        return f"line {next(later)[0] if row >= 0 else skipped}"

    comments = (line.lstrip("#%") for line in above[-1:])
    comment = [cell.strip() for _, row in _records(comments, chosen, 0) for cell in row]
    options = {"where": where, "separator": chosen, "header_guessed": header, "comment": comment}
    return make_table(file, names, columns, **options)


def _separated(source: Any, separator: str, skipped: int, width: int) -> list[Any]:
    def other_width(row: Any) -> str:
        return (
            "error"
            if row.text.strip(f'{separator} \t"') and not _COMMENT.match(row.text)
            else "skip"
        )

    fields = list(map(str, range(width)))
    return arrow_csv.read_csv(
        source,
        arrow_csv.ReadOptions(skip_rows=skipped, column_names=fields, block_size=2**22),
        arrow_csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, invalid_row_handler=other_width
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(fields, pa.string())),
    ).columns


def _aligned(stream: Any, skipped: int, width: int) -> list[Any]:
    """Fields between runs of spaces, which Arrow cannot read."""
    import pandas as pd

    frame = pd.read_csv(
        stream, sep=r"\s+", header=None, skiprows=skipped, dtype=str, na_filter=False
    )
    if frame.shape[1] != width or (frame[width - 1] == "").any():
        raise ValueError("its rows differ in length")
    return [values for _, values in frame.items()]
