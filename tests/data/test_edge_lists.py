"""Edge lists as other programs write them, and readings that must not be guessed."""

import zipfile
from compression import bz2, gzip, lzma, zstd

import networkx
import numpy as np
import pandas as pd
import pytest
from helpers import cli
from ring import COLOURS, EDGES, WEIGHTS, assert_ring, parts, said

from neurograph import InputError, load

NODES = pd.DataFrame({"id": range(30), "size": np.arange(30) % 7 / 2, "label": COLOURS})


def rows(form):
    listed = enumerate(zip(EDGES, WEIGHTS.astype(int), strict=True))
    return "".join(form.format(*ends, weight, n=n) + "\n" for n, (ends, weight) in listed)


def with_edges(folder, text, **options):
    (folder / "edges.txt").write_text(text)
    return load(NODES, edges=folder / "edges.txt", **options)


LISTS = {
    "SNAP": ("# A ring\n# FromNodeId\tToNodeId\n" + rows("{}\t{}"), 1),
    "KONECT": ("% sym posweighted\n% 32 30 30\n" + rows("{} {} {} 1600000000"), WEIGHTS),
    "NetworkX": (rows("{} {} {{}}"), 1),
    "NetworkX with data": (rows("{} {} {{'weight': {}}}"), WEIGHTS),
    "comments anywhere": ("#ring\n#nodes: 30\n" + rows("{} {}") + "# end\n# of the list\n", 1),
    "with a total": ("source,target,weight\n" + rows("{},{},{}") + "Total,9,112\n", WEIGHTS),
    "aligned": (rows("{:4} {:4} {:4}"), WEIGHTS),
    "triples": (rows("{0}\tknows\t{1}"), 1),
    "Gephi": ("Id,Source,Target,Type,WEIGHT\n" + rows("{n},{0},{1},Undirected,{2}"), WEIGHTS),
    "no weights given": ("source,target,weight\n" + rows("{},{},"), 1),
}


@pytest.mark.parametrize(("text", "weights"), LISTS.values(), ids=LISTS)
def test_edge_lists_of_other_programs(tmp_path, text, weights):
    assert_ring(with_edges(tmp_path, text), weights)


def test_compressed_edge_lists(tmp_path):
    text = rows("{},{},{}").encode()
    for suffix, library in ("gz", gzip), ("bz2", bz2), ("xz", lzma), ("zst", zstd):
        (tmp_path / f"e.csv.{suffix}").write_bytes(library.compress(text))
    with zipfile.ZipFile(tmp_path / "e.zip", "w") as archive:
        archive.writestr("e.csv", text)
    for name in "e.csv.gz", "e.csv.bz2", "e.csv.xz", "e.csv.zst", "e.zip":
        assert_ring(load(NODES, edges=tmp_path / name), WEIGHTS)


@pytest.mark.parametrize("header", ["years,member,friend\n", ""])
def test_ends_that_only_their_place_would_tell_are_not_guessed(tmp_path, header):
    text = header + rows("{2},{0},{1}")
    with pytest.raises(InputError, match=r"ends are unclear.*--column NAME=source"):
        with_edges(tmp_path, text)
    ends = ("member", "friend") if header else ("column 2", "column 3")
    graph = with_edges(tmp_path, text, columns=dict(zip(ends, ("source", "target"), strict=True)))
    assert_ring(graph)
    assert f"Left out: {'years' if header else 'column 1'}" in said(graph)


def test_the_command_line_settles_roles_and_the_decimal_mark(tmp_path):
    (tmp_path / "n.txt").write_text("id\tincome\tlabel\na\t950\tx\nb\t1.200\ty\nc\t12.500\t\n")
    command = "active", tmp_path / "n.txt", "--suggest=1", "--acquire=random"
    assert "'1.200' in column 'income' could be" in cli(*command).stderr
    for option in "--decimal=,", "--column=income=category":
        assert cli(*command, option).stdout == "c\n"
    assert "Unknown role" in cli(*command, "--column=income").stderr
    for mark, values in (",", [950, 1200, 12500]), (".", [950, 1.2, 12.5]):
        assert load(tmp_path / "n.txt", decimal=mark).features.data == pytest.approx(values)


@pytest.mark.parametrize("separator", ["\t", ";"])
def test_another_column_settles_the_decimal_mark(tmp_path, separator):
    text = "id;income;score;label\na;950;0,5;x\nb;1.200;1,5;y\n".replace(";", separator)
    (tmp_path / "n.txt").write_text(text)
    assert load(tmp_path / "n.txt").features.toarray().tolist() == [[950, 0.5], [1200, 1.5]]


def test_class_names_stay_as_typed(tmp_path):
    names = ["1.1", "1.10", "1.2", "007"]
    NODES[:8].assign(label=names * 2).to_csv(tmp_path / "n.csv", index=False)
    graph = load(tmp_path / "n.csv")
    assert graph.class_names == tuple(names) and graph.labels.tolist() == [0, 1, 2, 3] * 2


def test_none_is_a_class_only_among_words():
    assert load(NODES.assign(label=["None", "mild", "bad"] * 10)).classes == 3
    assert load(NODES.assign(label=["None", "0", "1"] * 10)).class_names == ("0", "1")


def test_a_split_under_another_name_or_with_only_its_test_rows():
    named = load(NODES.assign(Set=np.repeat(["Train", "dev", "TEST"], 10)))
    assert list(map(len, parts(named))) == [10, 10, 10] and named.feature_names == ("size",)
    assert list(map(len, parts(load(NODES.assign(is_test=NODES.id >= 21))))) == [21, 0, 9]


def test_unused_attributes_and_files_are_named(tmp_path):
    graph = networkx.Graph(year=2020)
    graph.add_nodes_from(
        (n, {"class": str(each), "who": f"Ann {n}"}) for n, each in enumerate(COLOURS)
    )
    graph.add_edges_from(EDGES.tolist(), since=1999)
    networkx.write_graphml(graph, tmp_path / "ring.graphml")
    (tmp_path / "more.dat").write_text("1 2")
    left = said(load(tmp_path)).partition("Left out: ")[2]
    assert all(name in left for name in ("year", "who", "since", "more.dat"))
