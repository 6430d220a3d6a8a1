"""Excel's .xlsx files."""

from itertools import zip_longest

import openpyxl

from neurograph.data.readers.text import SAMPLE_ROWS, filled, header_row
from neurograph.data.table import Table, cell, make_table
from neurograph.support.compressed import File, reserve_archive
from neurograph.support.errors import InputError


def read_workbook(file: File) -> dict[str, Table]:
    """The sheets that hold anything, by their names."""
    tables = {}
    with file.open(1) as stream:
        reserve_archive(stream, file, 3)
        for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets:
            if rows := [(n, row) for n, row in enumerate(sheet.values, 1) if filled(row)]:
                first = header_row([row for _, row in rows[:SAMPLE_ROWS]])
                lines, cells = zip(*rows[first:], strict=True)
                columns = [list(map(cell, column)) for column in zip_longest(*cells)]
                tables[sheet.title] = make_table(
                    f"{file}, sheet {sheet.title}",
                    [column.pop(0) for column in columns],
                    columns,
                    where=lambda row, lines=lines: f"row {lines[row + 1]}",
                    header_guessed=True,
                )
    if not tables:
        raise InputError(f"{file} is empty.")
    return tables
