"""Telling what a file, a folder or an object is, and handing it to its reader and the Schema."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from neurograph.data import readers
from neurograph.data.readers import ARCHIVES, GRAPHS, JSON, MATRICES, TABLES, benchmarks, objects
from neurograph.data.readers.arrays import Arrays, as_array, read_array, read_arrays, read_mat
from neurograph.data.readers.pictures import PICTURES, read_class_folders, read_pictures
from neurograph.data.schema import SEPARATE, arrays, key
from neurograph.data.schema.assembly import Parts, as_graph, as_graphs, as_images
from neurograph.data.schema.draft import Draft
from neurograph.data.schema.labels import PARTS
from neurograph.data.schema.ratings import as_ratings, holds_ratings
from neurograph.data.table import Table, from_columns
from neurograph.support.compressed import File, listed, walked
from neurograph.support.errors import InputError, reading

_CALLED = {"nodes": "node", "edges": r"edge|link|relationship|\.sif$", "features": "feature"}
_NOTHING = "no graph that neurograph reads; see docs/data.md"
_LISTED = 100  # unused files


def _pick(tables: dict[str, Table], role: str, needed: bool = False) -> Any:
    """Takes out the table that is named for the role, or else the first if one is `needed`."""
    found = [name for name in tables if re.match(_CALLED.get(role, role), key(name))]
    return tables.pop([*found, *tables][0]) if found or needed else None


def _opened(source: Any, role: str, draft: Draft) -> Any:
    """A file of edges, features or labels, as a table or an array."""
    file = source if isinstance(source, File) else File(Path(source))
    file = listed(file.path)[0] if file.suffix == ".zip" and not listed(file.path)[1:] else file
    if file.suffix in MATRICES:
        return read_array(file)
    table = _pick(tables := readers.read_tables(file, role), role, needed=True)
    draft.leave((n for n in tables if tables[n].names != [objects.NODE]), "not needed")
    return table


def _from_tables(name: str, tables: dict[str, Table], draft: Draft) -> Any:
    given, nodes = draft.given, draft.headed(_pick(tables, "nodes", needed=True))
    given |= {role: objects.as_part(each, role) for role, each in given.items()}
    parts = Parts(nodes, given.pop("edges") if "edges" in given else _pick(tables, "edges"), {})
    features = given["features"] if "features" in given else _pick(tables, "features")
    draft.leave(tables, "not needed")
    if "labels" in given:
        labels = arrays.one_label(given["labels"], len(nodes), nodes.origin, draft)
        column = from_columns(name, {"#": range(len(nodes)), "labels": labels}).columns[1]
        names, roles = [*nodes.names, "given labels"], {**nodes.roles, "given labels": "label"}
        parts.nodes = replace(nodes, names=names, columns=[*nodes.columns, column], roles=roles)
    if parts.edges is None and features is None and holds_ratings(nodes, draft):
        return as_ratings(name, parts.nodes, draft)
    if not isinstance(parts.edges, Table | None):
        parts.edges = arrays.edge_part(parts.edges, "edge_index", "The given edges", draft)
    if features is not None:
        parts.features[SEPARATE] = features
    return as_graph(name, parts, draft)


def _with_given(found: Arrays, origin: object, draft: Draft) -> Arrays:
    """What the user gave comes first. A table of labels gives its columns."""
    given = dict(draft.given)
    if isinstance(given.get("labels"), Table):
        table = draft.headed(given.pop("labels"))
        given |= zip(table.names if table.names[1:] else ["labels"], table.columns, strict=True)
    if any(isinstance(each, Table) for each in given.values()):
        raise InputError(f"{origin} holds arrays; a table of edges or features needs one of nodes.")
    first: Arrays = {name: partial(as_array, each) for name, each in given.items()}
    return first | found | first


def _from_arrays(name: str, found: Arrays, origin: object, draft: Draft) -> Any:
    found = _with_given(found, origin, draft)
    if draft.task in (None, "images") and (images := arrays.image_arrays(found)):
        draft.task = "images"
        samples = arrays.sample_table(images[1], len(images[0]), origin, draft)
        return as_images(name, images[0], samples, draft)
    return as_graph(name, arrays.graph_parts(found, origin, draft), draft)


def _from_graphs(name: str, graphs: Sequence[Any], draft: Draft, samples: Any = None) -> Any:
    """`samples` is the table with a row for each graph, unless the graphs hold their labels."""
    draft.task, origin = "graphs", "The list of graphs"
    if hasattr(graphs[0], "stores"):
        found, sizes = objects.from_geometric_list(graphs, origin)
        own = {each: found.pop(each) for each in arrays.of_samples(found, draft) if each}
        parts = arrays.graph_parts(found, origin, draft)
    else:
        tables, sizes = objects.from_networkx(graphs, origin, through=True), list(map(len, graphs))
        parts, own = Parts(tables["nodes"], tables["edges"], {}), objects.of_graphs(graphs)
    if samples is None:
        samples = arrays.sample_table(_with_given(own, origin, draft), len(sizes), origin, draft)
    return as_graphs(name, parts, sizes, samples, draft)


def _from_class_folders(name: str, folder: Path, paths: list[Path], draft: Draft) -> Any:
    """Pictures or graphs, each in a file of its own."""
    suffixes = PICTURES if draft.task == "images" else GRAPHS
    if not (wanted := [path for path in paths if File(path).suffix in suffixes]):
        raise InputError(f"{folder} holds no {draft.task}: no file ends in {', '.join(suffixes)}.")
    others = sorted(path.relative_to(folder).as_posix() for path in {*paths} - {*wanted})
    draft.leave(others[:_LISTED], "another file")
    samples = read_class_folders(folder, wanted, PARTS)
    if draft.labelled and samples.columns[1].null_count == len(samples):
        raise InputError(f"{folder} has no folders of classes; put each file in that of its class.")
    if loose := samples.columns[1].null_count * draft.labelled:
        draft.notes.append(f"Files outside a class's folder, which have no label: {loose:,}.")
    if draft.task == "images":
        return as_images(name, read_pictures(wanted), samples, draft)
    from neurograph.data.readers.markup import read_markup

    return _from_graphs(name, [read_markup(File(path)) for path in wanted], draft, samples)


def _from_folder(name: str, place: Path, draft: Draft) -> Any:
    """A zip file is a folder too."""
    files = [f for f in listed(place) if not re.match(r"[.~]|readme|licen[cs]e", f.path.name, re.I)]

    def called(pattern: str, *suffixes: str) -> list[File]:
        found = (file for file in files if re.search(pattern, file.stem + file.suffix, re.I))
        return [file for file in found if not suffixes or file.suffix in suffixes]

    def only(found: list[File], what: str) -> File:
        if len(found) != 1:
            names = f"several {what}: {', '.join(file.path.name for file in found)}. Name the file"
            raise InputError(f"{place} holds {names if found else _NOTHING}.")
        return found[0]

    if found := called(f"{benchmarks.TU_MARK}.txt"):
        name, draft.task = only(found, "TU sets").stem.removesuffix(benchmarks.TU_MARK), "graphs"
        parts, sizes, others = benchmarks.read_tu(name, files)
        draft.leave((file.path.name for file in others), "another file")
        whole = Parts(parts["nodes"], parts["edges"], {})
        return as_graphs(name, whole, sizes, parts["graphs"], draft)
    if found := called(r"^ind\..*\.allx$"):
        return benchmarks.read_planetoid(place, only(found, "Planetoid sets").stem[4:])
    if called(r"^u1\.base$"):
        return as_ratings(name, benchmarks.read_movielens(place), draft)
    if (place / "raw/edge.csv.gz").is_file():
        return _from_arrays(name, benchmarks.read_ogb(place), place, draft)
    # A graph's own folder may hold some plots too, but it has files named for its parts.
    single = draft.given or called(r"edge|node|link|\.(npz|mat|gml|graphml|gexf|net|content)$")
    paths = walked(place) if not draft.of_nodes and (draft.task or not single) else []
    for task, suffixes in ("images", PICTURES), ("graphs", GRAPHS):
        homes = {path.parent for path in paths if File(path).suffix in suffixes} - {place}
        if paths and (draft.task == task or (not draft.task and len(homes) > 1)):
            draft.task = task
            return _from_class_folders(name, place, paths, draft)
    edges = called(_CALLED["edges"], *TABLES, *MATRICES, ".edges", ".edgelist", ".sif")
    features = called(r"feature|\.json$", *TABLES, *MATRICES, ".json")
    tables = [file for file in called("", *TABLES) if file not in edges]
    nodes = [file for file in tables if file not in features] or tables
    nodes = [file for file in nodes if "node" in file.path.name.lower()] or nodes
    graphs = called("", *GRAPHS[:-1], *ARCHIVES) or called("", *JSON)
    # Text files are notes on the other files, unless a list of edges goes with them.
    notes = all(f.suffix == ".txt" for f in nodes) and all(f.suffix in MATRICES for f in edges)
    if place.suffix.lower() == ".npz" or (notes and not graphs and called(r"\.npy$|\.label$")):
        return _from_arrays(name, read_arrays(files), place, draft)
    whole_graph = not nodes or (notes and graphs)
    used = [only(graphs, "graphs") if whole_graph else only(nodes, "node tables")]
    for role, found in ("edges", edges), ("features", [f for f in features if f not in used]):
        if found and role not in draft.given and not whole_graph:
            used.append(only(found, f"files of {role}"))
            draft.given[role] = _opened(used[-1], role, draft)
    others = [f for f in files if f not in used and f.suffix not in (".cites", ".clu")]
    draft.leave((file.path.name for file in others[:_LISTED]), "another file")
    return _from_file(name, used[0], draft)


def _from_file(name: str, file: File, draft: Draft) -> Any:
    if file.suffix in PICTURES or (file.suffix in GRAPHS and draft.task == "graphs"):
        draft.task = "images" if file.suffix in PICTURES else "graphs"
        return _from_class_folders(name, file.path.parent, [file.path], draft)
    if file.suffix == ".mat":
        draft.first = 1
        return _from_arrays(name, read_mat(file), file, draft)
    if file.suffix in ARCHIVES:
        return _from_folder(name, file.path, draft)
    if file.suffix in MATRICES:
        return _from_object(name, read_array(file), draft)
    file = file.beside(".content") or file if file.suffix == ".cites" else file
    if file.suffix not in (known := (*TABLES, *GRAPHS, *JSON)) and draft.task != "ratings":
        names = ", ".join((*known, *ARCHIVES))
        raise InputError(f"Cannot tell the format of {file}; its name must end in one of {names}.")
    return _from_tables(name, readers.read_tables(file, "nodes"), draft)


def _from_object(name: str, data: Any, draft: Draft) -> Any:
    if hasattr(data, "to_data_list") or (hasattr(data, "index_select") and hasattr(data, "get")):
        data = data.to_data_list() if hasattr(data, "to_data_list") else list(data)
    if not (many := list(data) if isinstance(data, list | tuple) else [data]):
        raise InputError("The list is empty.")
    if hasattr(many[0], "number_of_edges") or hasattr(many[0], "stores"):
        if draft.task == "graphs" or many[1:]:
            return _from_graphs("graphs", many, draft)
        if hasattr(many[0], "stores"):
            return _from_arrays(name, objects.from_geometric(many[0]), "The Data object", draft)
        return _from_tables(many[0].name or name, objects.from_networkx(many, "The graph"), draft)
    if hasattr(data, "columns"):
        return _from_tables(name, {"nodes": objects.from_frame(data, "The frame of nodes")}, draft)
    if not (hasattr(data, "shape") or isinstance(data, list | tuple)):
        raise InputError(f"Cannot read a graph from a {type(data).__name__}; see docs/data.md.")
    if draft.task == "images" or np.ndim(many[0]) + (many[0] is not data) > 2:
        name, draft.task = "images" if name == "graph" else name, "images"
        samples = arrays.sample_table(_with_given({}, name, draft), len(data), name, draft)
        return as_images(name, data, samples, draft)
    role = "features" if "edges" in draft.given else "adj"
    return _from_arrays(name, {role: cache(partial(as_array, data))}, "The given graph", draft)


def read(data: Any, draft: Draft) -> Any:
    for role in [role for role, each in draft.given.items() if isinstance(each, str | Path)]:
        draft.given[role] = _opened(draft.given[role], role, draft)
    if not isinstance(data, str | Path):
        return _from_object("graph", data, draft)
    with reading(path := Path(data)):
        if path.is_dir():
            return _from_folder(path.resolve().name, path, draft)
        return _from_file(File(path).stem, File(path), draft)
