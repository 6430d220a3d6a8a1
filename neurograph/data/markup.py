"""GraphML and GML files as NetworkX graphs."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from neurograph.support.errors import reading
from neurograph.support.limits import reserve

MARKUP = (".graphml", ".gml")
MARKUP_GROWTH = 30  # bytes in memory for a byte of GraphML, GML or JSON


def read_markup(path: Path) -> Any:
    with reading(path):
        return _parsed(path)


def _parsed(path: Path) -> Any:
    import networkx

    reserve(MARKUP_GROWTH * path.stat().st_size, f"Reading {path}", "use node and edge tables")
    if path.suffix.lower() == ".graphml":
        graph = networkx.read_graphml(path)
        for _, values in graph.nodes(data=True):
            values.update(
                {k: v for k, v in graph.graph.get("node_default", {}).items() if k not in values}
            )
        return graph
    # Declaring a multigraph lets repeated edges through.
    text = re.sub(
        r"\bgraph\s*\[", "graph [ multigraph 1", path.read_text(encoding="utf-8-sig"), count=1
    )
    graph = networkx.parse_gml(text, label=None)
    names = networkx.get_node_attributes(graph, "label")
    if len(set(names.values())) < len(graph):
        return graph
    for _, values in graph.nodes(data=True):
        del values["label"]
    return networkx.relabel_nodes(graph, names)
