"""JSON: a graph as NetworkX, D3 and Cytoscape write it, or a list of features for each node."""

import json

from neurograph.data.table import Table, cell, from_columns, from_records
from neurograph.support.compressed import File
from neurograph.support.errors import InputError


def read_json(file: File) -> dict[str, Table]:
    with file.open(30) as stream:
        whole = json.load(stream)
        if not isinstance(whole, dict):
            raise InputError(f'{file} needs "nodes" and "links", or lists by id as {{"7": [3]}}.')
        whole = whole.get("elements", whole)
        if "nodes" not in whole:
            ids, lists = list(whole), list(map(cell, whole.values()))
            columns = {"id": ids, "lists": lists}
            return {"features": from_columns(file, columns, where=lambda row: f"node {ids[row]}")}
        return {
            name: from_records(file, [each.get("data", each) for each in records], {})
            for name, records in whole.items()
            if isinstance(records, list) and records and isinstance(records[0], dict)
        }
