"""Tables as people save them, and as they get them wrong."""

import csv
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import cli, seeds
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import neurograph
from neurograph import InputError
from neurograph.data import UNLABELLED

NODES = """id,size,colour,member,label,split
007,1.5,red,yes,cat,train
010,-2000.25,blue,no,dog,train
7,,red,no,,
a b,0.125,blue,yes,cat,val
x,4,red,yes,dog,test
"""
EDGES = "source,target,weight\n007,010,0.5\n010,007,2\n7,7,1\n7,x,1\n"


def load(folder, nodes=NODES, edges=EDGES, **options):
    (folder / "nodes.csv").write_bytes(nodes.encode() if isinstance(nodes, str) else nodes)
    (folder / "edges.csv").write_bytes(edges.encode())
    return neurograph.load(folder / "nodes.csv", edges=folder / "edges.csv", **options)


def assert_is_the_clean_graph(graph):
    assert graph.ids.tolist() == ["7", "x", "007", "010", "a b"]
    assert [name.lower() for name in graph.feature_names] == [
        "size",
        "colour=blue",
        "colour=red",
        "member",
    ]
    expected = [
        [np.nan, 0, 1, 0],
        [4, 0, 1, 1],
        [1.5, 0, 1, 1],
        [-2000.25, 1, 0, 0],
        [0.125, 1, 0, 1],
    ]
    assert np.array_equal(graph.features.toarray(), expected, equal_nan=True)
    assert graph.labels.tolist() == [UNLABELLED, 1, 0, 1, 0]
    assert [name.lower() for name in graph.class_names] == ["cat", "dog"]
    assert [part.tolist() for part in vars(graph.split).values()] == [[2, 3], [4], [1]]
    assert dict(sparse.triu(graph.adjacency).todok()) == {(0, 1): 1, (2, 3): 2}


def as_saved(text, seed, separator, ending, mark, title, blanks, shout, quoting):
    header, *rows = csv.reader(text.splitlines())
    rows = [rows[at] for at in np.random.default_rng(seed).permutation(len(rows))]
    if separator == ";":
        rows = [[cell.replace(".", ",") for cell in row] for row in rows]
    empty = [[], [""] * len(header)] if blanks else []
    above = {0: [], 1: [["Members"]], 2: [["Members"] + [""] * (len(header) - 1)]}[title]
    header = [f" {name.upper()}" for name in header] if shout else header
    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerows([*above, *empty, header, rows[0], *empty, *rows[1:], *empty])
    return mark + file.getvalue()


@settings(max_examples=80)
@given(
    st.tuples(
        seeds,
        st.sampled_from(",;\t|"),
        st.sampled_from(["\n", "\r\n"]),
        st.sampled_from(["", "\ufeff"]),
        st.integers(0, 2),
        st.booleans(),
        st.booleans(),
        st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
)
def test_however_a_table_is_saved_it_reads_as_the_clean_one(tmp_path, habits):
    assert_is_the_clean_graph(load(tmp_path, as_saved(NODES, *habits), as_saved(EDGES, *habits)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("-2000.25", '"-2,000.25"'),
        ("-2000.25", '"($2,000.25)"'),
        ("0.125", "12.5%"),
        ("7,,red,no,,", "7,N/A,Red ,NO,NA,"),
        ("cat,val", "Cat,Validation"),
        ("dog,test\n", "dog,test\nTotal,-1994.625,,,,\n"),
        ("x,4,red", "x,4,\uff52\uff45\uff44"),
        ("source,target,weight\n", ""),
    ],
)
def test_other_spellings_mean_the_same(tmp_path, old, new):
    assert_is_the_clean_graph(load(tmp_path, NODES.replace(old, new), EDGES.replace(old, new)))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("7,x,1", "7,y,1", r"edges.csv, line 5: the node 'y' is not in .*nodes.csv. Add"),
        ("007,010,0.5", "007,10,0.5", "line 2: the node '10'.*Write it as '010'"),
        ("source,target,weight\n007,010", "007,y", "line 1: the node 'y'"),
        ("7,x,1", "7,x,-1", "line 5: the weight is negative"),
        ("a b,", "\n010,", "nodes.csv, line 6: the id '010' is already used in line 3"),
        ("a b,", ",", "line 5: the node has no id"),
        ("0.125", "inf", "line 5: column 'size' holds the infinite"),
        ("0.125", "1e99", "line 5: column 'size' holds the infinite or too large"),
        ("0.125", "12 cm", "line 5: '12 cm' is not a number"),
        ("0.125", "0,125", "line 5: 7 fields where the header has 6"),
        ("cat,val", "cat,held", "line 5: the split 'held'"),
        ("member", "Size", "Two columns are called"),
        ("label", "animal", "--label. It has id, size"),
        (NODES, "", "is empty"),
        (NODES, NODES.split()[0], "has no rows"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, NODES.replace(old, new), EDGES.replace(old, new))


def test_an_ambiguous_number_is_not_guessed(tmp_path):
    nodes = "id;n;label\n1;1.500;a\n2;2.250;a\n3;4;b\n"
    with pytest.raises(InputError, match=r"line 2: '1\.500' in column 'n' could be"):
        load(tmp_path, nodes, "u;v\n1;2\n")
    settled = load(tmp_path, "id;n;m;label\n1;1.500;0,5;a\n2;2.250;1;a\n3;4;1;b\n", "u;v\n1;2\n")
    assert settled.features.toarray()[0].tolist() == [1500, 0.5]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named(tmp_path, encoding):
    with pytest.raises(InputError, match="CSV UTF-8"):
        load(tmp_path, NODES.replace("red", "röd").encode(encoding))


def test_ids_labels_and_copies_of_them_never_become_features(tmp_path):
    rows = [
        f"{9 - n},{n},{n + 50},{'abc'[n % 3]},{n % 3 + 1},name {n},{n % 2},5\n" for n in range(9)
    ]
    graph = load(
        tmp_path,
        "id,new_id,userId,kind,class,title,odd,secret\n" + "".join(rows),
        "u,v\n0,1\n",
        ignore=["Secret"],
    )
    assert graph.feature_names == ("odd",) and graph.class_names == ("1", "2", "3")
    assert graph.labels.tolist() == [0, 1, 2] * 3
    assert "kind (it restates the classes)" in " ".join(graph.notes)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [([-1, 0, 1], [-1, 0, 1]), ([-1, 1, 1], [0, 1, 1]), ([10, np.nan, 9], [1, -1, 0])],
)
def test_numeric_labels(labels, expected):
    assert neurograph.load(np.ones((3, 3)), label=np.array(labels)).labels.tolist() == expected


def test_a_separate_table_of_features_is_not_mistaken_for_triplets_or_a_way_in_for_labels(tmp_path):
    (tmp_path / "wide.csv").write_text(
        "id,feature_a,label\n007,1,cat\n010,2,dog\n7,3,\na b,4,cat\nx,5,dog\n"
    )
    graph = load(tmp_path, features=tmp_path / "wide.csv")
    assert graph.feature_names[4:] == ("feature_a",)
    assert graph.features[:, 4].toarray().ravel().tolist() == [3, 5, 1, 2, 4]


def test_ids_are_found_wherever_they_are_and_a_frames_header_is_no_edge():
    nodes = pd.DataFrame({"size": [0.5, 1.5, 2.5], "paper": [2, 0, 1], "label": ["a", "a", "b"]})
    graph = neurograph.load(nodes, edges=pd.DataFrame([[0, 2]]))
    assert (graph.edges, graph.feature_names, graph.labels.tolist()) == (1, ("size",), [0, 1, 0])
    assert neurograph.load(nodes[["paper", "size", "label"]]).feature_names == ("size",)


def test_one_class_is_refused_without_a_traceback(tmp_path):
    load(tmp_path, NODES.replace("dog", "cat"))
    result = cli("run", tmp_path, "--out", tmp_path / "run")
    assert result.exit_code == 2 and "only one class, 'cat'" in result.stderr


@pytest.mark.parametrize(
    "name", ["a.npz", "a.mat", "a.xlsx", "a.parquet", "a.graphml", "a.gml", "a.pt"]
)
def test_a_damaged_file_gets_one_message(tmp_path, name):
    (tmp_path / name).write_bytes(b"PK\x03\x04 not really" * 20)
    with pytest.raises(InputError, match=name):
        neurograph.load(tmp_path / name)


def test_pickled_arrays_and_wild_indices_are_refused(tmp_path):
    np.savez(tmp_path / "a.npz", adj=np.array([{}]), labels=[0])
    np.savez(
        tmp_path / "b.npz",
        adj_data=[1],
        adj_indices=[99],
        adj_indptr=[0, 1, 1],
        adj_shape=[2, 2],
        labels=[0, 1],
    )
    for name, message in ("a.npz", "allow_pickle"), ("b.npz", "must be < 2"):
        with pytest.raises(InputError, match=message):
            neurograph.load(tmp_path / name)


def test_an_archive_is_never_unpacked(tmp_path):
    (tmp_path / "inner").mkdir()
    with zipfile.ZipFile(tmp_path / "inner/a.zip", "w") as archive:
        archive.writestr("../a.edge", "0 1\n1 2\n2 0\n")
        archive.writestr("../a.label", "0\n1\n1\n")
    assert neurograph.load(tmp_path / "inner/a.zip").edges == 3
    assert [path.name for path in tmp_path.rglob("*")] == ["inner", "a.zip"]


def test_a_size_beyond_the_limits_is_refused_before_it_is_allocated(tmp_path):
    (tmp_path / "nodes.csv").write_text("label\na\na\nb\n")
    (tmp_path / "edges.mtx").write_text(
        "%%MatrixMarket matrix coordinate pattern general\n900000000 900000000 1\n1 2\n"
    )
    with pytest.raises(InputError, match="900,000,000 nodes; the limit is 100,000,000"):
        neurograph.load(tmp_path)
