"""Telling what a file, a folder or an object is, and handing it to its reader and the Schema."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from neurograph.data.readers import class_folders, objects, tu
from neurograph.data.readers.arrays import Arrays, as_array, as_matrix, read_array, read_arrays
from neurograph.data.readers.movielens import read_movielens
from neurograph.data.readers.node_link import read_json
from neurograph.data.readers.ogb import read_ogb
from neurograph.data.readers.pictures import PICTURES, read_pictures
from neurograph.data.readers.planetoid import read_planetoid
from neurograph.data.readers.text import lines, read_text
from neurograph.data.schema import key
from neurograph.data.schema.arrays import edge_part, graph_parts, one_label, sample_table
from neurograph.data.schema.draft import Draft
from neurograph.data.schema.graph_sets import as_graphs
from neurograph.data.schema.images import as_images, image_arrays
from neurograph.data.schema.labels import PARTS
from neurograph.data.schema.nodes import Parts, assemble
from neurograph.data.schema.ratings import as_ratings, holds_ratings
from neurograph.data.table import Table, from_columns
from neurograph.support.compressed import File, listed
from neurograph.support.errors import InputError, reading

TABLES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".content", ".node_labels", ".nodes")
GRAPHS = (".graphml", ".gml", ".gexf", ".net", ".sif")
MATRICES, ARCHIVES, JSON = (".mtx", ".npz", ".npy"), (".npz", ".zip", ".mat"), (".json", ".cyjs")
_EDGES = r"edge|link|relationship|\.sif$|\.cites$"


def _tables(file: File, role: str) -> dict[str, Table]:
    """What the file holds, by name. Libraries that are slow to import wait until they are needed."""
    text = role == "edges" and file.suffix not in (".xlsx", ".parquet", *GRAPHS, *JSON)
    braces = text and any(
        re.match(r"\S+ \S+ \{.*\}\s*$", line[:999]) for line in islice(lines(file, 0), 20)
    )
    if file.suffix in GRAPHS or braces:
        from neurograph.data.readers.markup import read_markup

        return objects.from_networkx(read_markup(file), file)
    if file.suffix == ".xlsx":
        from neurograph.data.readers.workbook import read_workbook

        return read_workbook(file)
    if file.suffix == ".parquet":
        from neurograph.data.readers.parquet import read_parquet

        return {role: read_parquet(file)}
    if file.suffix == ".content":  # LINQS
        table, cites = read_text(file, "\t ", header=False), file.beside(".cites")
        names = ["id", *map(str, range(1, len(table.names) - 1)), "label"]
        edges = {"edges": read_text(cites, "\t ", header=False)} if cites else {}
        return {role: replace(table, names=names), **edges}
    return read_json(file) if file.suffix in JSON else {role: read_text(file)}


def _pick(tables: dict[str, Table], role: str) -> Table | None:
    found = (
        name for name in tables if re.match(_EDGES if role == "edges" else role[:4], key(name))
    )
    return tables.pop(next(found, ""), None)


def _part(source: Any, role: str, draft: Draft) -> Any:
    """The edges or the features, as a table or a matrix."""
    source = File(Path(source)) if isinstance(source, str | Path) else source
    if source is None or isinstance(source, Table):
        return source
    if hasattr(source, "columns"):
        return objects.from_frame(source, f"The frame of {role}")
    if isinstance(source, File) and source.suffix not in MATRICES:
        tables = _tables(source, role)
        table = _pick(tables, role)
        table = tables.pop(next(iter(tables))) if table is None else table
        _leave_tables(tables, draft)
        return table
    array, origin = (
        (read_array(source), source)
        if isinstance(source, File)
        else (as_array(source), f"The given {role}")
    )
    return edge_part(array, "edge_index", origin) if role == "edges" else as_matrix(array, origin)


def _leave_tables(tables: dict[str, Table], draft: Draft) -> None:
    for name in (name for name, table in tables.items() if table.names != [objects.NODE]):
        draft.leave(name, "another table")


def _from_tables(name: str, tables: dict[str, Table], given: dict[str, Any], draft: Draft) -> Any:
    nodes = _pick(tables, "nodes")
    nodes = tables.pop(next(iter(tables))) if nodes is None else nodes
    parts = Parts(nodes)
    for role in "edges", "features":
        setattr(
            parts, role, _part(given[role], role, draft) if role in given else _pick(tables, role)
        )
    _leave_tables(tables, draft)
    if "labels" in given:
        labels = from_columns(
            nodes.origin,
            {"#": range(len(nodes)), "given labels": _counted(given["labels"], len(nodes))},
        )
        roles = {**nodes.roles, "given labels": "label"}
        parts.nodes = replace(
            nodes,
            names=[*nodes.names, "given labels"],
            columns=[*nodes.columns, labels.columns[1]],
            roles=roles,
        )
    if parts.edges is None and parts.features is None and holds_ratings(nodes, draft):
        return as_ratings(name, parts.nodes, draft)
    return assemble(name, parts, draft)


def _counted(labels: Any, count: int) -> np.ndarray:
    if len(labels := one_label(as_array(labels), "The label array")) != count:
        raise InputError(f"There are {len(labels):,} labels for {count:,} nodes.")
    return labels


def _from_arrays(
    name: str, arrays: Arrays, origin: object, given: dict[str, Any], draft: Draft, first: int = 0
) -> Any:
    if any(
        isinstance(each, str | Path | File) or hasattr(each, "columns") for each in given.values()
    ):
        raise InputError(
            f"{origin} holds arrays; tables of edges or features go with a node table."
        )
    arrays = {**{role: lambda each=each: as_array(each) for role, each in given.items()}, **arrays}  # type: ignore[misc]
    if draft.task in (None, "images") and (found := image_arrays(arrays)):
        draft.task = "images"
        return as_images(
            name, found[0], sample_table(found[1], len(found[0]), origin, draft), draft
        )
    return assemble(name, graph_parts(arrays, origin, draft, first), draft)


def _labels_for(
    count: int, arrays: Arrays, given: dict[str, Any], origin: object, draft: Draft
) -> Table:
    """A row for each image or graph. The label may name a file."""
    path = Path(draft.label or "")
    if draft.label and draft.label not in arrays and path.is_file():
        draft.asked = {name: role for name, role in draft.asked.items() if role != "label"}
        if path.suffix.lower() != ".npy":
            return draft.headed(_part(path, "labels", draft))
        given = {"labels": read_array(File(path))}
    arrays = {"labels": lambda: as_array(given["labels"])} if "labels" in given else arrays
    return sample_table(arrays, count, origin, draft)


def _from_files(name: str, folder: Path, paths: list[Path], draft: Draft) -> Any:
    """Pictures or graphs, each in a file of its own."""
    suffixes = PICTURES if draft.task == "images" else GRAPHS
    wanted = [path for path in paths if File(path).suffix in suffixes]
    if not wanted:
        raise InputError(f"{folder} holds no {draft.task}: no file ends in {', '.join(suffixes)}.")
    for path in sorted({*paths} - {*wanted})[:100]:
        draft.leave(path.relative_to(folder).as_posix(), "another file")
    samples = class_folders.read_class_folders(folder, wanted, PARTS, draft.labelled)
    if loose := samples.columns[1].null_count * draft.labelled:
        draft.notes.append(f"Files outside a class's folder, which have no label: {loose:,}.")
    if draft.task == "images":
        return as_images(name, read_pictures(wanted), samples, draft)
    from neurograph.data.readers.markup import read_markup

    graphs = [read_markup(File(path)) for path in wanted]
    return as_graphs(name, objects.networkx_members(graphs, name), samples, draft)


def _only(files: list[File], place: Path, what: str) -> File | None:
    if files[1:]:
        names = ", ".join(file.path.name for file in files)
        raise InputError(f"{place} holds several {what}: {names}. Name the file.")
    return files[0] if files else None


def _from_folder(name: str, place: Path, given: dict[str, Any], draft: Draft) -> Any:
    """A zip file is a folder too."""
    files = [f for f in listed(place) if not re.match(r"[.~]|readme|licen[cs]e", f.path.name, re.I)]

    def called(pattern: str, *suffixes: str) -> list[File]:
        found = (file for file in files if re.search(pattern, file.stem + file.suffix, re.I))
        return [file for file in found if not suffixes or file.suffix in suffixes]

    if indicator := _only(called(f"{tu.MARK}.txt"), place, "TU sets"):
        draft.task = draft.task or "graphs"
        return as_graphs(indicator.stem.removesuffix(tu.MARK), *tu.read_tu(indicator, files), draft)
    if place.is_dir():
        if planetoid := _only(called(r"^ind\..*\.allx$"), place, "Planetoid sets"):
            return read_planetoid(place, planetoid.stem[4:])
        if called(r"^u1\.base$"):
            return as_ratings(name, read_movielens(place), draft)
        if (place / "raw/edge.csv.gz").is_file():
            return _from_arrays(name, read_ogb(place), place, given, draft)
        # A graph's own folder may hold some plots too, but it has files named for its parts.
        single = given or called(r"edge|node|link|\.(npz|mat|gml|graphml|gexf|net|content)$")
        paths = (
            class_folders.listing(place)
            if draft.task != "nodes" and (draft.task or not single)
            else []
        )
        for task, suffixes in ("images", PICTURES), ("graphs", GRAPHS):
            homes = {path.parent for path in paths if File(path).suffix in suffixes} - {place}
            if draft.task == task or (not draft.task and len(homes) > 1):
                draft.task = task
                return _from_files(name, place, paths, draft)
    edges = [
        f for f in called(_EDGES) if f.suffix not in (*PICTURES, *JSON, ".cites", ".pdf", ".py")
    ]
    features = called(r"feature|\.json$", *TABLES, *MATRICES, ".json")
    tables = [file for file in called("", *TABLES) if file not in edges]
    graphs = called("", *GRAPHS[:-1], *ARCHIVES, *JSON)
    nodes = [file for file in tables if file not in features] or tables
    nodes = [file for file in nodes if "node" in file.path.name.lower()] or nodes
    notes = all(file.suffix == ".txt" for file in nodes) and not [
        f for f in edges if f.suffix in (*TABLES, ".edges", ".sif")
    ]
    if place.suffix.lower() == ".npz" or (notes and not graphs and called(r"\.npy$|\.label$")):
        return _from_arrays(name, read_arrays(files), place, given, draft)
    if main := None if notes and graphs else _only(nodes, place, "node tables"):
        for role, found in ("edges", edges), ("features", [f for f in features if f != main]):
            if role not in given and (file := _only(found, place, f"files of {role}")):
                given = {**given, role: file}
    elif not (
        main := _only([f for f in graphs if f.suffix not in JSON] or graphs, place, "graphs")
    ):
        raise InputError(f"{place} holds no graph that neurograph reads; see docs/data.md.")
    used = [main, *(each for each in given.values() if isinstance(each, File))]
    for file in [f for f in files if f not in used and f.suffix not in (".cites", ".clu")][:100]:
        draft.leave(file.path.name, "another file")
    return _from_file(name, main, given, draft)


def _from_file(name: str, file: File, given: dict[str, Any], draft: Draft) -> Any:
    if file.suffix in PICTURES or (file.suffix in GRAPHS and draft.task == "graphs"):
        draft.task = "images" if file.suffix in PICTURES else "graphs"
        return _from_files(name, file.path.parent, [file.path], draft)
    if file.suffix == ".mat":
        from neurograph.data.readers.matlab import read_matlab

        return _from_arrays(name, read_matlab(file), file, given, draft, first=1)
    if file.suffix in ARCHIVES:
        return _from_folder(name, file.path, given, draft)
    if file.suffix in MATRICES:
        return _from_object(name, read_array(file), given, draft)
    file = file.beside(".content") or file if file.suffix == ".cites" else file
    if file.suffix not in (known := (*TABLES, *GRAPHS, *JSON)) and draft.task != "ratings":
        names = ", ".join((*known, *ARCHIVES))
        raise InputError(f"Cannot tell the format of {file}; its name must end in one of {names}.")
    return _from_tables(name, _tables(file, "nodes"), given, draft)


def _from_graphs(graphs: Sequence[Any], given: dict[str, Any], draft: Draft) -> Any:
    draft.task, origin = "graphs", "The list of graphs"
    draft.by_position = geometric = hasattr(graphs[0], "stores")
    owned = [graph.to_dict() if geometric else graph.graph for graph in graphs]
    names = list(dict.fromkeys(str(name) for each in owned for name in each))
    names = (
        [names[at] for role in ("label", "split") for at in draft.candidates(names, role)[:1]]
        if geometric
        else names
    )

    def column(name: str) -> np.ndarray:
        values = [np.squeeze(as_array(each.get(name))).tolist() for each in owned]
        return np.array(values, None if isinstance(values[0], list) else object)

    samples = _labels_for(len(graphs), {n: partial(column, n) for n in names}, given, origin, draft)
    members = (
        objects.geometric_members(graphs, origin, names)
        if geometric
        else objects.networkx_members(graphs, origin)
    )
    return as_graphs("graphs", members, samples, draft)


def _from_object(name: str, data: Any, given: dict[str, Any], draft: Draft) -> Any:
    if hasattr(data, "to_data_list") or (hasattr(data, "index_select") and hasattr(data, "get")):
        data = data.to_data_list() if hasattr(data, "to_data_list") else list(data)
    many = isinstance(data, list | tuple)
    if many and not data:
        raise InputError("The list is empty.")
    first = data[0] if many else data
    if hasattr(data, "columns") and not hasattr(data, "stores"):
        return _from_tables(
            name, {"nodes": objects.from_frame(data, "The frame of nodes")}, given, draft
        )
    if hasattr(first, "number_of_edges") or hasattr(first, "stores"):
        if draft.task == "graphs" or (many and data[1:]):
            return _from_graphs(data if many else [data], given, draft)
        if hasattr(first, "stores"):
            return _from_arrays(
                name, objects.from_geometric(first), "The Data object", given, draft
            )
        tables = objects.from_networkx(first, "The NetworkX graph")
        return _from_tables(first.name or name, tables, given, draft)
    if not (many or hasattr(data, "shape")):
        raise InputError(f"Cannot read a graph from a {type(data).__name__}; see docs/data.md.")
    if draft.task == "images" or np.ndim(first) + many > 2:
        draft.task = "images"
        return as_images(
            "images" if name == "graph" else name,
            data,
            _labels_for(len(data), {}, given, name, draft),
            draft,
        )
    role = "features" if "edges" in given else "adj"
    return _from_arrays(name, {role: lambda: as_array(data)}, "The given graph", given, draft)


def read(data: Any, given: dict[str, Any], draft: Draft) -> Any:
    """`given` may hold `edges`, `features` and an array of `labels`."""
    if not isinstance(data, str | Path):
        return _from_object("graph", data, given, draft)
    with reading(path := Path(data)):
        if path.is_dir():
            return _from_folder(path.resolve().name, path, given, draft)
        return _from_file(File(path).stem, File(path), given, draft)
