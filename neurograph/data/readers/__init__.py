"""A reader gives tables or arrays by name, and leaves their meaning to the Schema."""

import re
from dataclasses import replace

from neurograph.data.readers.objects import from_networkx
from neurograph.data.readers.tables import read_json, read_parquet, read_workbook
from neurograph.data.readers.text import read_text
from neurograph.data.table import Table
from neurograph.support.compressed import File

TABLES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".content", ".node_labels", ".nodes")
GRAPHS = (".graphml", ".gml", ".gexf", ".net", ".sif")
MATRICES, ARCHIVES, JSON = (".mtx", ".npz", ".npy"), (".npz", ".zip", ".mat"), (".json", ".cyjs")
_BRACES = re.compile(rb"(?m)^\S+[ \t]\S+[ \t]\{('.*)?\}\r?$")  # NetworkX's own edge lists


def read_tables(file: File, role: str) -> dict[str, Table]:
    """A file that holds one table gives it under the name `role`."""
    if file.suffix in (".xlsx", *JSON):
        return read_json(file) if file.suffix in JSON else read_workbook(file)
    if file.suffix == ".parquet":
        return {role: read_parquet(file)}
    if file.suffix == ".content":  # LINQS
        table, cites = read_text(file, "\t ", header=False), file.beside(".cites")
        names = ["id", *map(str, range(1, len(table.names) - 1)), "label"]
        edges = {"edges": read_text(cites, "\t ", header=False)} if cites else {}
        return {role: replace(table, names=names), **edges}
    with file.open(0) as stream:
        if not (file.suffix in GRAPHS or (role == "edges" and _BRACES.search(stream.read(2**14)))):
            return {role: read_text(file)}
    from neurograph.data.readers.markup import read_markup  # NetworkX is slow to import

    return from_networkx([read_markup(file)], file)
