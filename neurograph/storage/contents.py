"""What network.safetensors and test.safetensors hold."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from neurograph.data.schema import Column, Schema
from neurograph.evaluation.evidence import Evidence
from neurograph.features import Features, Levels, Preprocessing
from neurograph.features.acquaintance import Acquaintance
from neurograph.features.columns import Columns
from neurograph.features.given import Given
from neurograph.features.pairs import Pairs
from neurograph.features.pixels import Pixels
from neurograph.features.pooling import Pooled
from neurograph.features.ranges import Ranges
from neurograph.features.splines import Splines
from neurograph.kernels.windows import Windows
from neurograph.network import EdgeProjection, Network, Population, Projection, Readout
from neurograph.network.edges import Edges
from neurograph.spikes import SpikeTrains, encode
from neurograph.storage import migrations
from neurograph.support import files
from neurograph.support.errors import InputError
from neurograph.targets.target import Input
from neurograph.tasks.calibration import Calibration
from neurograph.training.classifier import Classifier
from neurograph.training.recipe import as_recipe

Arrays = dict[str, np.ndarray]

# The names are part of the format.
_KINDS: dict[str, Any] = {
    "network": Network,
    "population": Population,
    "projection": Projection,
    "edges": EdgeProjection,
    "readout": Readout,
    "levels": Levels,
    "acquaintance": Acquaintance,
    "propagation": Preprocessing,
    "columns": Columns,
    "pixels": Pixels,
    "splines": Splines,
    "pairs": Pairs,
    "given": Given,
    "pooled": Pooled,
    "ranges": Ranges,
    "schema": Schema,
    "column": Column,
    "calibration": Calibration,
}
_RELATION, _SPARSE = "relations/", "sparse"
_NAMES = {kind: name for name, kind in _KINDS.items()}
_REVIVED: dict[str, Any] = {
    "windows": lambda values: Windows(*values),
    "settings": lambda values: Features(**values),
    "projections": tuple,
    "outputs": tuple,
    "copies": tuple,
    "columns": lambda values: tuple(values) if isinstance(values, list) else values,
}


def _described(value: Any, path: str, arrays: Arrays) -> Any:
    """As JSON. A part's arrays are set aside under its path."""
    if type(value) in _NAMES:
        given = {name: getattr(value, name) for name in value.__dataclass_fields__}
        for name in [name for name in given if isinstance(given[name], np.ndarray)]:
            arrays[f"{path}/{name}"] = given.pop(name)
        rest = {k: _described(v, f"{path}/{k}", arrays) for k, v in given.items() if v is not None}
        return {"kind": _NAMES[type(value)], **rest}
    if sparse.issparse(value):
        arrays |= _matrix_arrays(path, value)
        return {"kind": _SPARSE}
    if isinstance(value, dict):
        return {name: _described(each, f"{path}/{name}", arrays) for name, each in value.items()}
    if isinstance(value, tuple):
        return [_described(each, f"{path}/{number}", arrays) for number, each in enumerate(value)]
    return value.model_dump() if isinstance(value, Features) else value


def _rebuilt(value: Any, path: str, arrays: Arrays) -> Any:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return [_rebuilt(each, f"{path}/{number}", arrays) for number, each in enumerate(value)]
    if not isinstance(value, dict):
        return value
    fields = {name: _rebuilt(each, f"{path}/{name}", arrays) for name, each in value.items()}
    if not isinstance(fields.get("kind"), str):
        return fields
    if fields["kind"] == _SPARSE:
        return _matrix(path, arrays).astype(np.int16)
    fields |= {k: _REVIVED[k](v) for k, v in fields.items() if k in _REVIVED}
    fields |= {k.rpartition("/")[2]: v for k, v in arrays.items() if k.rpartition("/")[0] == path}
    return _KINDS[fields.pop("kind")](**fields)


def pack_classifier(classifier: Classifier) -> bytes:
    arrays: Arrays = {}
    header = {
        "network": _described(classifier.network, "network", arrays),
        "inputs": _described(classifier.preprocessing, "inputs", arrays),
        "recipe": classifier.recipe.model_dump(),
        "seed": classifier.seed,
        "class_names": classifier.class_names,
        "feature_names": classifier.feature_names,
        "schema": _described(classifier.schema, "schema", arrays),
        "ranges": _described(classifier.ranges, "ranges", arrays),
        "raw_weights": classifier.raw_weights,
        "calibration": _described(classifier.calibration, "calibration", arrays),
    }
    return files.pack(arrays, header)


def read_classifier(path: Path) -> tuple[Classifier, int]:
    """With it comes the format that it was stored in."""
    arrays, header = files.unpack(path)
    try:
        if header["format"] < 3:
            arrays, header = migrations.classifier(arrays, header)
        names = header["feature_names"]
        classifier = Classifier(
            _rebuilt(header["network"], "network", arrays),
            _rebuilt(header["inputs"], "inputs", arrays),
            as_recipe(header["recipe"], f"in {path}"),
            header["seed"],
            tuple(header["class_names"]),
            None if names is None else tuple(names),
            _rebuilt(header["schema"], "schema", arrays),
            _rebuilt(header["ranges"], "ranges", arrays),
            header["raw_weights"],
            _rebuilt(header.get("calibration"), "calibration", arrays),
        )
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} does not hold a whole network: {error}") from error
    return classifier, header["format"]


def _matrix_arrays(name: str, matrix: sparse.csr_matrix) -> Arrays:
    parts = {part: getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")}
    if (matrix.data == 1).all():
        del parts["data"]
    return {f"{name}/{part}": np.asarray(values) for part, values in parts.items()}


def _matrix(name: str, arrays: Arrays) -> sparse.csr_matrix:
    indices, starts, shape = (arrays[f"{name}/{part}"] for part in ("indices", "indptr", "shape"))
    data = arrays.get(f"{name}/data", np.ones(len(indices), np.float32))
    matrix = sparse.csr_matrix((data, indices, starts), tuple(shape))
    matrix.check_format()  # the kernels trust these indices
    return matrix


def pack_evidence(evidence: Evidence) -> bytes:
    trains, edges = evidence.given
    arrays = {name: getattr(evidence, name) for name in ("places", "labels", "spikes")}
    arrays |= {"nodes": trains.nodes, **_matrix_arrays("rates", trains.matrix)}
    boundary = edges.boundary if edges else {}
    if edges:
        arrays |= _matrix_arrays("edges", edges.weights)
        arrays |= {f"{_RELATION}{name}": each for name, each in edges.relations.items()}
    for name, spikes in boundary.items():
        arrays |= _matrix_arrays(f"boundary/{name}", spikes.matrix)
    header = {"encoder": trains.encoder, "boundary": list(boundary)}
    return files.pack(arrays, {**header, "ids": evidence.ids, "unit": evidence.unit})


def read_evidence(path: Path, classifier: Classifier) -> Evidence:
    (arrays, header), steps = files.unpack(path), classifier.network.steps
    try:
        if header["format"] < 3:
            arrays, header = migrations.evidence(arrays, classifier.recipe.encoder)
        rates, nodes, edges = _matrix("rates", arrays), arrays["nodes"], None
        trains = encode(rates, steps, header["encoder"], seed=classifier.seed, nodes=nodes)
        if classifier.network.uses_edges:
            boundary: dict[str, SpikeTrains] = {
                name: encode(_matrix(f"boundary/{name}", arrays), steps, "listed")
                for name in header["boundary"]
            }
            named = (name for name in arrays if name.startswith(_RELATION))
            relations = {name.removeprefix(_RELATION): arrays[name] for name in named}
            edges = Edges(_matrix("edges", arrays), relations, boundary)
        tested = arrays["places"], arrays["labels"], arrays["spikes"]
        graph = tuple(header.get("ids", ())), header.get("unit", 1.0)
        return Evidence(Input(trains, edges), *tested, *graph)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} does not hold a run's test nodes: {error}") from error
