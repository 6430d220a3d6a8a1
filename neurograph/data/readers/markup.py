"""The formats that NetworkX reads. Each function first mends what other programs write."""

import io
import re
from typing import Any

import networkx

from neurograph.support.compressed import File
from neurograph.support.errors import InputError

GROWTH = 30  # bytes in memory for a byte of markup
_GML_NUMBERS = r'(?i)"[^"]*"|(?<=\s)(?:([-+]?\d+)(e[-+]?\d+)|-?(nan)|([-+]?inf))(?=[\s\]])'


def _graphml(text: bytes) -> Any:
    return networkx.read_graphml(io.BytesIO(text), force_multigraph=True)


def _gexf(text: bytes) -> Any:
    """Gephi writes version 1.3, which adds nothing that is used here."""
    text = re.sub(rb"//(www\.)?gexf\.net/1\.[23](draft)?", b"//www.gexf.net/1.2draft", text)
    return networkx.read_gexf(io.BytesIO(text))


def _gml(text: str) -> Any:
    """NetworkX wants 3.e-05 and NAN. Declaring a multigraph lets repeated edges through."""

    def mended(found: re.Match) -> str:
        special = (found[3] or found[4] or "").upper()
        return f"{found[1]}.{found[2]}" if found[1] else special or found[0]

    text = re.sub(_GML_NUMBERS, mended, text)
    graph = networkx.parse_gml(re.sub(r"\bgraph\s*\[", "graph [ multigraph 1", text, count=1), None)
    names = networkx.get_node_attributes(graph, "label")
    if len(set(names.values())) < len(graph):
        return graph
    for _, values in graph.nodes(data=True):
        del values["label"]
    return networkx.relabel_nodes(graph, names)


def _pajek(text: str) -> Any:
    """NetworkX wants no comments, a line for each vertex, and one heading over the edges."""
    lines = [each for each in map(str.strip, text.splitlines()) if each[:1] not in "%"]
    heads = [at for at, line in enumerate(lines) if re.match(r"\*(?!network)", line, re.I)]
    start, end, count = heads[0], [*heads, len(lines)][1], int(lines[heads[0]].split()[1])
    kinds = {lines[at].split()[0].lower() for at in heads[1:]}
    if not (kinds <= {"*edges", "*arcs"} or kinds == {"*matrix"}) or count > len(text):
        raise ValueError("only *Vertices, with *Edges and *Arcs or one *Matrix, can be read")
    given = {line.split()[0]: line for line in lines[start + 1 : end] if line.split()[1:]}
    vertices = [given.get(str(n), f"{n} {n}") for n in range(1, count + 1)]
    edges, heading = [], min(kinds, default="*edges")
    for line in lines[end:]:
        if line[0] == "*":
            both_ways = heading == "*arcs" and line.lower().startswith("*edges")
        else:
            edges += [line, re.sub(r"(\S+)\s+(\S+)", r"\2 \1", line, count=1)][: 1 + both_ways]
    graph = networkx.parse_pajek([f"*vertices {count}", *vertices, heading, *edges])
    if len(graph) != count:
        raise ValueError("two vertices have the same name, or an edge names no vertex")
    for _, values in graph.nodes(data=True):
        del values["id"]
        if drawn := {name: values.pop(name) for name in ("x", "y", "shape") if name in values}:
            values["drawing"] = drawn
    return graph


def _sif(text: str) -> Any:
    """A line has a node, a relation and its neighbours. Any tab makes tabs the separator."""
    separator, graph = "\t" if "\t" in text else None, networkx.MultiDiGraph()
    for line in filter(str.strip, text.splitlines()):
        node, *others = filter(None, map(str.strip, line.split(separator)))
        if len(others) == 1:
            raise InputError(f"The line '{line}' has a relation without a second node.")
        graph.add_node(node)
        graph.add_edges_from((node, other, {"relation": others[0]}) for other in others[1:])
    return graph


_XML = {".graphml": _graphml, ".gexf": _gexf}  # which name their own encoding
_PARSERS: dict[str, Any] = {**_XML, ".gml": _gml, ".net": _pajek, ".sif": _sif}


def read_markup(file: File) -> Any:
    """A file of another suffix is an edge list with its attributes in braces."""
    with file.open(GROWTH) as stream:
        text = stream.read() if file.suffix in _XML else stream.read().decode("utf-8-sig")
        if file.suffix not in _PARSERS:
            return networkx.parse_edgelist(text.splitlines(), create_using=networkx.MultiDiGraph)
        graph = _PARSERS[file.suffix](text)
    if file.suffix == ".net" and (partition := file.beside(".clu")):
        with partition.open(GROWTH) as stream:
            classes = re.findall(r"(?m)^\s*([^\s*%]+)\s*$", stream.read().decode("utf-8-sig"))
            networkx.set_node_attributes(graph, dict(zip(graph, classes, strict=True)), "class")
    return graph
