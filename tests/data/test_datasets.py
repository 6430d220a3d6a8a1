import gzip
import hashlib
import io
import pickle
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from helpers import DATA, QUICK, QUICK_PAPER, cli_json

import neurograph
from neurograph import InputError
from neurograph.data import UNLABELLED, Split, choose_split
from neurograph.data.datasets import DATASETS, Dataset, download

CONTENT = bytes(range(256)) * 400


@pytest.fixture
def server(monkeypatch):
    """A loopback server that gives its `answers` in turn, always promising the whole file."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(max(len(CONTENT), len(httpd.answers[0]))))
            self.end_headers()
            self.wfile.write(httpd.answers.pop(0))

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        files = {"a.npz": {"sha256": hashlib.sha256(CONTENT).hexdigest()}}
        httpd.dataset = Dataset(
            format="npz", credit="", source=f"http://127.0.0.1:{httpd.server_port}/", files=files
        )
        threading.Thread(target=httpd.serve_forever, daemon=True).start()
        yield httpd
        httpd.shutdown()


def test_a_download_survives_an_interruption_and_a_wrong_file(server, tmp_path):
    server.answers = [CONTENT[:999], CONTENT[::-1], CONTENT]
    for cause in "Could not download", "checksum is wrong":
        with pytest.raises(InputError, match=cause):
            download("a", server.dataset, tmp_path)
        assert not list(tmp_path.iterdir())
    for _ in range(2):  # the second time, the server has no answer left
        assert (download("a", server.dataset, tmp_path) / "a.npz").read_bytes() == CONTENT


def test_a_file_inside_an_archive_is_checked_by_its_own_sum(server, tmp_path):
    dataset, server.answers = server.dataset.model_copy(update={"archive": "all.zip"}), []
    for content in CONTENT[::-1], CONTENT:
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            archive.writestr("a.npz", content)
        server.answers.append(buffer.getvalue())
    with pytest.raises(InputError, match=r"all\.zip .its checksum is wrong"):
        download("a", dataset, tmp_path)
    assert (download("a", dataset, tmp_path) / "a.npz").read_bytes() == CONTENT


def test_offline_the_message_says_where_to_put_the_files(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(
        InputError, match=f"put a.npz in the folder {tmp_path}, or in .NEUROGRAPH_DATA/a"
    ):
        download("a", server.dataset, tmp_path)


def test_an_ogb_folder_with_signed_features_trains(graph, tmp_path, monkeypatch):
    signed = np.eye(3)[graph.labels] * -1 + np.random.default_rng(0).normal(
        0, 0.3, (graph.nodes, 3)
    )
    tables = {
        "raw/node-feat": signed,
        "raw/node-label": graph.labels,
        "raw/edge": np.transpose(graph.adjacency.nonzero()),
        **{
            f"split/time/{name}": np.arange(100) + 100 * n
            for n, name in enumerate(("train", "valid", "test"))
        },
    }
    for name, values in tables.items():
        path = tmp_path / "ogbn-arxiv" / f"{name}.csv.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        with gzip.open(path, "wt") as file:
            np.savetxt(file, values, "%g", ",")
    monkeypatch.setenv("NEUROGRAPH_DATA", str(tmp_path))
    loaded = neurograph.load("ogbn-arxiv")
    assert (loaded.adjacency != graph.adjacency).nnz == 0 and loaded.split.test[0] == 200
    for recipe, changes in ("default", QUICK), ("drsgnn", QUICK_PAPER):
        assert (
            neurograph.train(tmp_path / "ogbn-arxiv", recipe=recipe, changes=changes).report[
                "accuracy"
            ]["test"]
            > 0.85
        )
    assert cli_json("datasets")["ogbn-arxiv"]["where"] == str(tmp_path / "ogbn-arxiv")
    folder = tmp_path / "ogbn-arxiv"
    for home in "arxiv", "ogbn_arxiv", "ogbn-arxiv/arxiv":
        (tmp_path / home).parent.mkdir(exist_ok=True)
        folder = folder.rename(tmp_path / home)
        assert neurograph.load("ogbn-arxiv").name == "ogbn-arxiv"


def test_a_planetoid_pickle_cannot_run_code(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    for part in "y", "allx":
        (tmp_path / f"ind.mine.{part}").write_bytes(pickle.dumps(Touch()))
    with pytest.raises(InputError, match="could run code"):
        neurograph.load(tmp_path)
    assert not (tmp_path / "touched").exists()


def test_random_splits_are_seeded_stratified_and_leave_out_the_unlabelled(graph):
    labels = np.where(np.arange(300) < 200, np.arange(300) % 2, UNLABELLED)
    labels[:1] = 2  # a class of one
    rare = replace(graph, labels=labels)
    split = choose_split(rare, "10/10/80", 1)
    assert sorted(np.concatenate(list(vars(split).values()))) == list(range(200))
    assert np.bincount(labels[split.train]).tolist() == [10, 10, 1]
    assert np.array_equal(split.train, choose_split(rare, "10/10/80", 1).train)
    assert not np.array_equal(split.train, choose_split(rare, "10/10/80", 2).train)


def test_missing_validation_nodes_come_from_the_training_nodes(graph):
    split = choose_split(
        replace(graph, split=Split(np.arange(150), np.arange(0), np.arange(150, 300)))
    )
    assert (len(split.train), len(split.validation), split.validation.max() < 150) == (
        120,
        30,
        True,
    )
    assert np.array_equal(split.test, np.arange(150, 300))


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "size"),
    {
        "cora": (2708, 5278, 1433, 7),
        "citeseer": (3327, 4552, 3703, 6),
        "pubmed": (19717, 44324, 500, 3),
        "amazon_photo": (7650, 119081, 745, 8),
        "amazon_computers": (13752, 245861, 767, 10),
        "acm": (3025, 13128, 1870, 3),
        "dblp": (17716, 52867, 1639, 4),
        "coauthor_cs": (18333, 81894, 6805, 15),
        "coauthor_physics": (34493, 247962, 8415, 5),
        "flickr": (7575, 239738, 12047, 9),
        "blogcatalog": (5196, 171743, 8189, 6),
    }.items(),
)
def test_named_sets_have_their_known_sizes_and_checksums(name, size):
    graph = neurograph.load(name)
    assert (graph.nodes, graph.edges, graph.features.shape[1], graph.classes) == size
    assert np.count_nonzero(graph.labels == UNLABELLED) == 15 * (name == "citeseer")
    source, target = graph.adjacency.nonzero()
    assert np.mean(graph.labels[source] == graph.labels[target]) > 1.8 / graph.classes
    for file, entry in DATASETS[name].files.items():
        assert hashlib.sha256((DATA / name / file).read_bytes()).hexdigest() == entry.sha256


@pytest.mark.real_data
def test_split_one_takes_twenty_of_each_class():
    graph = neurograph.load("acm")
    split = choose_split(graph, "per-class")
    assert np.bincount(graph.labels[split.train]).tolist() == [20] * 3
    assert len({*split.train, *split.validation, *split.test}) == 60 + 500 + 1000


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("path", "label", "size"),
    [
        ("cora_linqs", None, (2708, 5278, 1433, 7)),
        ("cora_graphml", "class_name", (2708, 5278, 2709, 7)),
        ("twitch_engb", "mature", (7126, 35324, 3173, 2)),
        ("twitch_ptbr", "mature", (1912, 31299, 3172, 2)),
        ("twitch_karateclub", None, (7126, 35324, 3170, 2)),
        ("facebook_pages", "page_type", (22470, 170823, 4714, 4)),
        ("polbooks", "political_ideology", (105, 441, 106, 3)),
        ("polbooks/polbooks.gml", "value", (105, 441, 106, 3)),
        ("football", "value", (115, 613, 116, 12)),
        ("dblp_4057", None, (4057, 3528, 334, 4)),
        ("acm/acm.zip", None, (3025, 13128, 1870, 3)),
        ("flickr/Flickr.mat", None, (7575, 239738, 12047, 9)),
    ],
)
def test_real_files_need_at_most_a_label(path, label, size):
    graph = neurograph.load(DATA / path, label=label)
    assert (graph.nodes, graph.edges, graph.features.shape[1], graph.classes) == size
    assert "twitch" not in path or graph.features[:, -3169:].max() == 1
