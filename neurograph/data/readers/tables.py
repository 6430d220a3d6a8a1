"""Tables that are not delimited text: Parquet, Excel's .xlsx, and JSON."""

import json
from itertools import zip_longest

from neurograph.data.readers.text import SAMPLE_ROWS, filled, header_row
from neurograph.data.table import Table, cell, from_columns, from_records, make_table
from neurograph.support.compressed import File, reserve_archive
from neurograph.support.errors import InputError
from neurograph.support.limits import reserve


def read_parquet(file: File) -> Table:
    from pyarrow import parquet

    with file.open(1) as stream:
        opened = parquet.ParquetFile(file.path if file.plain else stream)
        groups = map(opened.metadata.row_group, range(opened.num_row_groups))
        chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
        size = sum(max(16 * each.num_values, 2 * each.total_uncompressed_size) for each in chunks)
        reserve(size, f"Reading {file}", "use a smaller file")
        return make_table(file, opened.schema_arrow.names, opened.read().columns)


def read_workbook(file: File) -> dict[str, Table]:
    """The sheets that hold anything."""
    import openpyxl

    tables = {}
    with file.open(1) as stream:
        reserve_archive(stream, file, 3)
        for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets:
            if rows := [(n, row) for n, row in enumerate(sheet.values, 1) if filled(row)]:
                first = header_row([row for _, row in rows[:SAMPLE_ROWS]])
                lines, cells = zip(*rows[first:], strict=True)
                columns = [list(map(cell, column)) for column in zip_longest(*cells)]
                origin, names = f"{file}, sheet {sheet.title}", [each.pop(0) for each in columns]
                options = {"where": lambda row, n=lines: f"row {n[row + 1]}", "guessed": True}
                tables[sheet.title] = make_table(origin, names, columns, **options)
    if not tables:
        raise InputError(f"{file} is empty.")
    return tables


def read_json(file: File) -> dict[str, Table]:
    """A graph as NetworkX, D3 and Cytoscape write it, or a list of features for each node."""
    with file.open(30) as stream:
        whole = json.load(stream)
        if not (whole and isinstance(whole, dict)):
            raise InputError(f'{file} needs "nodes" and "links", or lists by id as {{"7": [3]}}.')
        whole = whole.get("elements", whole)
        if "nodes" not in whole:
            ids, lists = list(whole), list(map(cell, whole.values()))
            columns = {"id": ids, "lists": lists}
            return {"features": from_columns(file, columns, where=lambda row: f"node {ids[row]}")}
        if "adjacency" in whole:
            raise InputError(f"{file} has adjacency lists; write it with node_link_data instead.")
        return {
            name: from_records(file, [each.get("data", each) for each in records], {})
            for name, records in whole.items()
            if name == "nodes" or (isinstance(records, list) and dict in map(type, records[:1]))
        }
