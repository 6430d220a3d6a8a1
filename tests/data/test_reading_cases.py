"""Small files as other programs and the public benchmarks write them."""

from pathlib import Path

import numpy as np
import pytest
from ring import EDGES, SPLIT, WEIGHTS, assert_ring, parts, said

from neurograph import InputError, load

CASES = Path(__file__).parent / "cases"
TABLES = {"data": "nodes.csv", "edges": "edges.csv"}
GEOM_GCN = {"data": "out1_node_feature_label.txt", "edges": "out1_graph_edges.txt"}
COLOURS, BOTH = ("blue", "green", "red"), ("size", "age")


def case(folder, data=".", edges=None, **options):
    return load(CASES / folder / data, edges=edges and CASES / folder / edges, **options)


@pytest.mark.parametrize(
    ("folder", "options", "weights", "features", "first_id"),
    [
        ("gml_value_weight", {"data": "graph.gml"}, WEIGHTS, BOTH, "0"),
        ("gml_nan", {"data": "graph.gml"}, 1, BOTH, "0"),
        ("gml_zipped", {"data": "graph.zip"}, 1, BOTH, "0"),
        ("gremlin_csv_text_ids", TABLES, 1, ("size:Double", "age:Int"), "v0"),
        (
            "neo4j_import",
            {"data": "nodes.csv", "edges": "relationships.csv", "label": ":LABEL"},
            WEIGHTS,
            ("size:float", "age:int"),
            "n0",
        ),
        ("cytoscape_sif", {"data": "nodes.csv", "edges": "network.sif"}, 1, ("size",), "n0"),
        ("repeated_node_rows", TABLES, 1, BOTH, "0"),
        ("gexf", {"data": "graph.gexf"}, WEIGHTS, ("size",), "0"),
        ("node_link_json", {"data": "graph.json"}, WEIGHTS, ("size",), "0"),
    ],
)
def test_the_ring_by_its_files_or_its_folder(folder, options, weights, features, first_id):
    for graph in case(folder, **options), case(folder):
        assert_ring(graph, weights)
        assert (graph.class_names, graph.feature_names) == (COLOURS, features)
        assert graph.ids[0] == first_id and graph.features[1, 0] == pytest.approx(1.6)
        assert np.isnan(graph.features[4, 0]) == (folder == "gml_nan")


@pytest.mark.parametrize(
    ("folder", "data", "edges", "weights", "classes", "first_id"),
    [
        ("headerless_labels", "labels.txt", "edges.txt", 1, "012", "0"),
        ("network_repository", "toy.node_labels", "toy.edges", 1, "123", "1"),
        ("pajek", "graph.net", None, WEIGHTS, "123", "n0"),
    ],
)
def test_the_ring_without_features(folder, data, edges, weights, classes, first_id):
    for graph in case(folder, data, edges), case(folder):
        assert_ring(graph, weights)
        assert graph.structural and graph.class_names == tuple(classes)
        assert graph.ids[0] == first_id


@pytest.mark.parametrize("folder", ["masks_in_rows", "split_as_indices"])
def test_a_split_in_rows_or_as_indices(folder):
    assert parts(case(folder, "graph.npz")) == SPLIT


def test_gremlins_edge_ids_are_no_ends():
    assert_ring(case("gremlin_csv", **TABLES, label="~label"), edges=EDGES[:30])


def test_exponents_and_default_weights():
    graph = case("gml_exponent", "graph.gml")
    found = graph.features[0, 0], graph.features[1, 0], graph.adjacency[0, 3]
    assert graph.feature_names == BOTH and found == pytest.approx((3e-5, 2000, 3e-5))
    weights = case("graphml_default_weight", "graph.graphml").adjacency
    assert (weights[2, 5], weights[0, 3], weights.sum() / 2) == (5, 2, 154)


@pytest.mark.parametrize("options", [GEOM_GCN, {}])
def test_vectors_and_sets_between_commas(options):
    vectors, sets = (case(each, **options) for each in ("comma_vector", "comma_index_list"))
    assert vectors.features.shape == sets.features.shape == (30, 12)
    assert vectors.features.sum() == 104 and vectors.features[0].indices.tolist() == [0, 5, 8, 11]
    assert sets.features.sum() == 54 and sets.features[:2].indices.tolist() == [0, 3, 7, 1, 4]
    assert_ring(vectors)


@pytest.mark.parametrize(
    ("folder", "classes"),
    [("label_unknown", COLOURS), ("label_question_mark", COLOURS), ("label_minus_100", "012")],
)
def test_markers_of_a_missing_label(folder, classes):
    graph = case(folder)
    assert graph.class_names == tuple(classes)
    assert np.flatnonzero(graph.labels < 0).tolist() == list(range(24, 30))


def test_a_marker_or_a_measurement_is_a_class_only_on_request():
    assert "Taken as no label: unknown" in said(case("label_unknown"))
    assert case("label_unknown", columns={"label": "class"}).classes == 4
    with pytest.raises(InputError, match=r"'price' holds measurements, not classes.*price=class"):
        case("continuous_label", **TABLES, label="price")
    assert case("continuous_label", label="price", columns={"price": "class"}).classes == 45


def test_tu_sets():
    signed, wide = case("tu_minus_one_class"), case("tu_many_node_labels")
    assert signed.class_names == ("-1", "0", "1") and np.bincount(signed.labels).tolist() == [5] * 3
    assert wide.features.shape == (600, 260) and (wide.features.sum(axis=1) == 1).all()


def test_test_labels_choose_no_columns():
    names = "nodes.csv", "nodes_other_test_labels.csv"
    one, other = (case("test_labels_choose_columns", name, "edges.csv") for name in names)
    assert one.feature_names == other.feature_names == ("size",)
    assert (one.features != other.features).nnz == 0


def test_test_ratings_choose_no_levels():
    names = "ratings.csv", "ratings_other_test_values.csv"
    one, other = (case("test_ratings_choose_levels", name) for name in names)
    assert one.class_names == other.class_names == tuple("12345") and other.values.max() == 9
    assert np.array_equal(one.labels[one.split.train], other.labels[other.split.train])
