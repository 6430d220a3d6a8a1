"""Graphs as torch, NumPy, SciPy and PyTorch Geometric hold them, and as files of arrays."""

import gzip
import zipfile

import networkx
import numpy as np
import pandas as pd
import pytest
import torch
from ring import EDGES, FEATURES, LABELS, SPLIT, WEIGHTS, adjacency, assert_ring, parts, said
from scipy import io, sparse
from torch_geometric import EdgeIndex
from torch_geometric.data import Batch, Data, HeteroData, InMemoryDataset
from torch_geometric.utils import from_networkx

from neurograph import InputError, load
from neurograph.support import limits

X, Y, PAIRS = torch.tensor(FEATURES), torch.tensor(LABELS), torch.tensor(EDGES).T
DENSE, WEIGHT = torch.tensor(adjacency(WEIGHTS)), torch.tensor(WEIGHTS)
MATRICES = {
    "dense": lambda dense: dense,
    "coo": torch.Tensor.to_sparse,
    "csr": torch.Tensor.to_sparse_csr,
    "csc": torch.Tensor.to_sparse_csc,
    "bfloat16": torch.Tensor.bfloat16,
    "sparse half": lambda dense: dense.half().to_sparse(),
    "with a gradient": lambda dense: dense.clone().requires_grad_(),
    "float16": lambda dense: dense.numpy().astype(np.float16),
    "big-endian": lambda dense: dense.numpy().astype(">f8"),
    "coo_array": lambda dense: sparse.coo_array(dense.numpy()),
    "lil_matrix": lambda dense: sparse.lil_matrix(dense.numpy()),
}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_whole(graph, weights=1):
    assert_ring(graph, weights)
    assert np.array_equal(graph.features.toarray(), FEATURES)


@pytest.mark.parametrize("held", MATRICES.values(), ids=MATRICES)
def test_matrices_however_they_are_held(held):
    assert_whole(load(held(DENSE), features=held(X), label=Y), WEIGHTS)
    assert_whole(load(Data(x=held(X), y=Y, adj_t=held(DENSE))), WEIGHTS)
    nodes = pd.DataFrame({"label": LABELS})
    assert_whole(load(nodes, edges=held(DENSE), features=held(X)), WEIGHTS)


@pytest.mark.parametrize(
    "pairs",
    [PAIRS, PAIRS.int(), PAIRS.float(), EdgeIndex(PAIRS.contiguous()), tuple(PAIRS), EDGES],
)
def test_pairs_however_they_are_held(pairs):
    assert_whole(load(Data(x=X, y=Y[:, None], edge_index=pairs)))
    assert_whole(load(X, edges=pairs, label=LABELS.tolist()))
    assert_whole(
        load(
            pd.DataFrame(FEATURES, columns=["size", "age"]),
            edges=pairs,
            label=Y,
            columns={"size": "number"},
        )
    )


@pytest.mark.parametrize("name", ["edge_attr", "edge_weight", "Weight"])
def test_weights_under_their_usual_names(name):
    assert_whole(load(Data(x=X, y=Y, edge_index=PAIRS, **{name: WEIGHT[:, None]})), WEIGHTS)


def test_what_is_not_used_is_named():
    others = {"edge_attr": torch.ones(32, 4), "pos": X, "title": "ring"}
    graph = load(Data(x=X, y=Y, edge_index=PAIRS, **others))
    assert_whole(graph)
    assert {each.name for each in graph.schema.columns if each.role == "unused"} == {*others}
    assert all(name in said(graph) for name in others)


def test_networkx_attributes_by_way_of_geometric():
    graph = networkx.Graph()
    for node, (size, age) in enumerate(FEATURES.tolist()):
        graph.add_node(node, size=size, age=int(age), y=node % 3)
    graph.add_weighted_edges_from(zip(*EDGES.T.tolist(), WEIGHTS.tolist(), strict=True))
    assert_whole(load(from_networkx(graph)), WEIGHTS)


def test_one_graph_in_a_wrapper():
    data, dataset, mixed = Data(x=X, y=Y, edge_index=PAIRS), InMemoryDataset(), HeteroData()
    dataset.data, dataset.slices = dataset.collate([data])
    mixed["item"].x, mixed["item"].y, mixed["item", "near", "item"].edge_index = X, Y, PAIRS
    for each in [data], dataset, mixed, Batch.from_data_list([data]):
        assert_whole(load(each))
    mixed["shop"].x = X
    with pytest.raises(InputError, match=r"to_homogeneous\(\)"):
        load(mixed)


def test_many_graphs_with_sparse_parts():
    graphs = [
        Data(x=X.to_sparse(), adj_t=DENSE.to_sparse(), y=n % 2, edge_attr=WEIGHT) for n in range(4)
    ]
    found = load(graphs)
    assert found.sizes == {"graphs": 4, "nodes": 120, "edges": 128, "features": 2}
    assert found.labels.tolist() == [0, 1, 0, 1] and "edge_attr" in said(found)
    plain = [Data(x=X, edge_index=PAIRS, pos=X, y=torch.tensor([n % 2])) for n in range(4)]
    assert np.array_equal(load(Batch.from_data_list(plain)).positions[:30], FEATURES)


@pytest.mark.parametrize("name", ["{}_mask", "{}_idx", "idx_{}", "{}", "{}_Masks"])
def test_a_split_as_masks_or_indices_in_either_orientation(tmp_path, name):
    def masks(rows):
        return np.stack([np.isin(range(30), (np.array(rows) + n) % 30) for n in range(4)])

    forms = (
        lambda rows: np.array(rows),
        lambda rows: np.array([rows, rows[::-1]]),
        lambda rows: np.array([rows, rows[::-1]]).T,
        lambda rows: masks(rows)[0].astype(np.float32),
        lambda rows: masks(rows),
        lambda rows: masks(rows).T.astype(np.uint8),
    )
    for form in forms:
        split = dict(zip(map(name.format, ("train", "val", "test")), map(form, SPLIT), strict=True))
        np.savez(tmp_path / "a.npz", x=FEATURES, y=LABELS, edges=EDGES, **split)
        assert parts(load(tmp_path / "a.npz")) == SPLIT
        assert (
            parts(load(Data(x=X, y=Y, **{k: torch.tensor(v) for k, v in split.items()}))) == SPLIT
        )


def test_matlab_counts_from_one(tmp_path):
    split = {
        name: np.add(rows, 1) for name, rows in zip(("train", "val", "test"), SPLIT, strict=True)
    }
    for edges in {"edges": EDGES + 1.0}, {"A": sparse.csc_matrix(adjacency())}:
        io.savemat(tmp_path / "a.mat", {"X": FEATURES, "gnd": LABELS + 1, **edges, **split})
        assert_whole(graph := load(tmp_path / "a.mat"))
        assert parts(graph) == SPLIT


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"edge_index": PAIRS + 1}, "the node '30' is not in"),
        ({"edge_index": PAIRS + 0.5}, "the node '0.5' is not in"),
        ({"edge_index": torch.ones(5, 32)}, r"shape \(5, 32\)"),
        ({"edge_weight": -WEIGHT}, "negative"),
        ({"y": Y[1:]}, "29 labels for 30"),
        ({"y": torch.ones(30, 2)}, "several labels"),
        ({"y": torch.linspace(0, 1, 30)}, "measurements"),
        ({"train_mask": torch.ones(29, dtype=bool)}, "neither a mask"),
        ({"train_idx": torch.arange(20), "test_idx": torch.arange(19, 30)}, "two masks"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        load(Data(**{"x": X, "y": Y, "edge_index": PAIRS, **changes}))


@pytest.mark.parametrize("name", ["e.csv.gz", "e.graphml.gz", "a.npz", "a.zip", "a.mat", "ogb"])
def test_the_limit_counts_bytes_after_decompression(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "free_memory", lambda: 2**25)
    path, rows = tmp_path / name, b"0,1\n" * 2**22
    arrays = {"adj": np.zeros((1500, 1500)), "labels": np.zeros(1500)}
    if name == "a.npz":
        np.savez_compressed(path, **arrays)
    elif name == "a.mat":
        io.savemat(path, arrays, do_compression=True)
    elif name == "a.zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("nodes.csv", rows)
    else:
        file = path / "raw/edge.csv.gz" if name == "ogb" else path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(gzip.compress(rows, 1))
    with pytest.raises(InputError, match=f"{name}.* would take .* GB is free"):
        load(path)
