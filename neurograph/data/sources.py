"""Telling what a file, a folder or an object is, and handing it to its reader."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from neurograph.data import benchmark_formats, matrices, ratings
from neurograph.data.assemble import Choices, assemble
from neurograph.data.graph import Graph
from neurograph.data.markup import MARKUP, MARKUP_GROWTH, read_markup
from neurograph.data.sample_sources import read_samples
from neurograph.data.samples import Samples
from neurograph.data.table import (
    TABLE_SUFFIXES,
    Table,
    from_frame,
    from_records,
    make_table,
    read_table,
    read_text,
    read_workbook,
)
from neurograph.support.errors import InputError, reading
from neurograph.support.limits import reserve

_ARRAYS = (".npz", ".zip", ".mat")
_NODE_ID = "node id"


def _part(source: Any, role: str) -> Table | sparse.csr_matrix | None:
    """The edges or the features."""
    if source is None or isinstance(source, Table):
        return source
    if hasattr(source, "columns"):
        return from_frame(source, f"The frame of {role}")
    if not isinstance(source, str | Path):
        return matrices.checked(source, f"The matrix of {role}")
    path = Path(source)
    with reading(path):
        if path.suffix.lower() in matrices.MATRIX_SUFFIXES:
            return matrices.read_matrix(path)
        if path.suffix.lower() != ".json":
            return read_table(path, role)
        reserve(
            MARKUP_GROWTH * path.stat().st_size, f"Reading {path}", "use triplets in a CSV file"
        )
        lists = json.loads(path.read_bytes())
        if not isinstance(lists, dict):
            raise InputError(f'{path} must map each node id to a list, as {{"7": [3, 12]}}.')
        ids, cells = list(lists), list(map(json.dumps, lists.values()))
        return make_table(
            str(path), ["", "lists"], [ids, cells], where=lambda row: f"node {ids[row]}"
        )


def _only(paths: list[Path], folder: Path, what: str) -> Path | None:
    if len(paths) > 1:
        raise InputError(
            f"{folder} holds several {what}: {', '.join(p.name for p in paths)}. Name the file."
        )
    return paths[0] if paths else None


def _read_folder(folder: Path, edges: Any, features: Any, choices: Choices) -> Graph | Samples:
    paths = sorted(
        p
        for p in folder.iterdir()
        if p.is_file() and not re.match(r"[.~]|readme|licen[cs]e", p.name.lower())
    )
    name = folder.resolve().name
    if planetoid := _only(sorted(folder.glob("ind.*.allx")), folder, "Planetoid sets"):
        return benchmark_formats.read_planetoid(folder, planetoid.name.split(".")[1])
    if (folder / "u1.base").is_file():
        return ratings.read_movielens(folder, name)
    if any(folder.glob("raw/edge.csv.gz")):
        return benchmark_formats.read_ogb(folder, name)

    def called(pattern: str, suffixes: tuple[str, ...]) -> list[Path]:
        return [
            p for p in paths if re.search(pattern, p.name.lower()) and p.suffix.lower() in suffixes
        ]

    parts = (*TABLE_SUFFIXES, *matrices.MATRIX_SUFFIXES)
    edge_files, feature_files = (
        called("edge|link", parts),
        called(r"feature|\.json$", (*parts, ".json")),
    )
    tables = [
        p for p in called("", (*TABLE_SUFFIXES, ".content")) if p not in edge_files + feature_files
    ]
    main = _only([p for p in tables if "node" in p.name.lower()] or tables, folder, "node tables")
    if main is None:
        main = _only(called("", _ARRAYS + MARKUP), folder, "graphs")
    else:
        edges = _only(edge_files, folder, "edge tables") if edges is None else edges
        features = _only(feature_files, folder, "feature files") if features is None else features
    if main is None:
        raise InputError(f"{folder} holds no graph that neurograph reads; see docs/data.md.")
    return _read_file(main, name, edges, features, choices)


def _from_table(
    name: str, table: Table, edges: Any, features: Any, choices: Choices
) -> Graph | Samples:
    if edges is None and features is None:
        plain = not (choices.task or choices.id or choices.ignore)
        rated = choices.label is None or "rating" in choices.label.lower()
        if choices.task == "ratings" or (plain and rated and ratings.holds_ratings(table)):
            return ratings.from_table(name, table, choices.label, choices.labelled)
    return assemble(name, table, _part(edges, "edges"), _part(features, "features"), choices)


def _read_file(
    path: Path, name: str, edges: Any, features: Any, choices: Choices
) -> Graph | Samples:
    suffix = path.suffix.lower()
    with reading(path):
        if suffix in _ARRAYS:
            _refuse_options(path, edges, features, choices.label, choices.id, *choices.ignore)
            return matrices.read_arrays(path, name, choices.labelled)
        if suffix in MARKUP:
            _refuse_options(path, edges, choices.id)
            return _from_networkx(read_markup(path), name, str(path), features, choices)
        if suffix in (".content", ".cites"):
            table = read_text(path.with_suffix(".content"), "\t ", header=False)
            table.names[0], table.names[-1] = "id", "label"
            edges = edges or read_text(path.with_suffix(".cites"), "\t ", header=False)
        elif suffix == ".xlsx":
            sheets = read_workbook(path)
            table = sheets.get("nodes") or next(iter(sheets.values()))
            edges = sheets.get("edges") if edges is None else edges
        elif suffix == ".mtx":
            raise InputError(
                f"{path} has no labels; give a node table, and this file as its --edges."
            )
        elif suffix in TABLE_SUFFIXES or choices.task == "ratings":
            table = read_table(path, "nodes")
        else:
            known = ", ".join((*TABLE_SUFFIXES, *MARKUP, *_ARRAYS, ".content"))
            raise InputError(
                f"Cannot tell the format of {path}; its name must end in one of {known}."
            )
        return _from_table(name, table, edges, features, choices)


def _from_networkx(graph: Any, name: str, origin: str, features: Any, choices: Choices) -> Graph:
    records = [{_NODE_ID: str(node), **values} for node, values in graph.nodes(data=True)]
    links = list(graph.edges(data="weight", default=1))
    columns = [str(e[0]) for e in links], [str(e[1]) for e in links], [e[2] for e in links]
    names = "source", "target", "weight"
    edges = make_table(origin, names, columns, where=lambda row: f"edge {row + 1}")
    nodes, choices = from_records(origin, records), replace(choices, id=_NODE_ID)
    return assemble(name, nodes, edges, _part(features, "features"), choices)


def _refuse_options(origin: object, *options: object) -> None:
    if any(option is not None for option in options):
        raise InputError(f"{origin} is a whole graph; the options for tables do not apply to it.")


def read(data: Any, edges: Any, features: Any, label: Any, choices: Choices) -> Graph | Samples:
    """`label` is an array of labels, for data that is given as arrays."""
    if choices.task in (None, "images", "graphs") and edges is None and features is None:
        samples = read_samples(data, label, choices)
        if samples is not None:
            return samples
    if isinstance(data, str | Path):
        path = Path(data)
        with reading(path):
            if path.is_dir():
                return _read_folder(path, edges, features, choices)
        return _read_file(path, path.stem, edges, features, choices)
    if hasattr(data, "number_of_edges"):
        _refuse_options("A NetworkX graph", edges, choices.id)
        return _from_networkx(data, data.name or "graph", "The NetworkX graph", features, choices)
    if hasattr(data, "edge_index") and not hasattr(data, "columns"):
        _refuse_options("A Data object", edges, features, label)
        arrays = {
            key: value.detach().cpu().numpy()
            for key, value in data.items()
            if hasattr(value, "detach")
        }
        return matrices.from_arrays("graph", arrays, "The Data object", choices.labelled)
    if hasattr(data, "columns"):
        table = from_frame(data, "The frame of nodes")
        return _from_table("graph", table, edges, features, choices)
    if sparse.issparse(data) or isinstance(data, np.ndarray):
        given = {"adj": data, "features": features, "labels": label}
        arrays = {key: value for key, value in given.items() if value is not None}
        return matrices.from_arrays("graph", arrays, "The given graph", choices.labelled)
    raise InputError(f"Cannot read a graph from a {type(data).__name__}; see docs/data.md.")
