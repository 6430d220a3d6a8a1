"""Parquet files."""

from pyarrow import parquet

from neurograph.data.table import Table, make_table
from neurograph.support.compressed import File
from neurograph.support.limits import reserve


def read_parquet(file: File) -> Table:
    with file.open(1) as stream:
        opened = parquet.ParquetFile(file.path if file.plain else stream)
        groups = map(opened.metadata.row_group, range(opened.num_row_groups))
        chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
        size = sum(max(16 * each.num_values, 2 * each.total_uncompressed_size) for each in chunks)
        reserve(size, f"Reading {file}", "use a smaller file")
        return make_table(file, opened.schema_arrow.names, opened.read().columns)
