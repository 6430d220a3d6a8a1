"""Images, whole graphs and ratings, from data to Lava, predictions and the report."""

import gzip
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, cli, cli_json, network_bytes, python
from samples import TINY, bars, data_of, shapes, tastes

import neurograph
from neurograph import InputError
from neurograph.data import choose_split
from neurograph.features.splines import Splines, basis
from neurograph.hardware.profiles import load_profile
from neurograph.training import checkpoint, trainer


@pytest.fixture(scope="module", params=list(TINY))
def case(request, tmp_path_factory):
    data = data_of(request.param)
    return data, neurograph.run(data, changes=TINY[data.task], out=tmp_path_factory.mktemp("run"))


def test_each_task_learns_and_is_exact_on_lava(case):
    data, run = case
    report = run.report
    assert report["lava"]["nodes"] == report["data"]["split"]["test"]
    assert report["lava"]["spikes"] > 0 == report["lava"]["mismatched_spikes"]
    assert report["lava"]["events"] == pytest.approx(report["events"])
    if data.task == "ratings":
        assert report["rmse"]["test"] < 0.9 < 1.4 < report["rmse"]["training_mean"]
    else:
        assert report["accuracy"]["test"] > 0.9


def test_only_a_first_layer_is_on_the_host_and_it_is_charged(case):
    data, run = case
    hosted, work = data.task != "images", run.report["host_operations"]
    assert bool(run.report["network"]["host_layer"]) == hosted == (work.get("layer", 0) > 0)
    host = load_profile("jetson_orin_nano")
    charged = run.report["energy"]["loihi1"]["pipeline_components"]["host"]
    assert charged > sum(work.values()) * host.mac.si > 0


def test_a_stored_run_predicts_what_was_tested(case):
    data, run = case
    predictions = neurograph.predict(run.folder, data)
    assert np.array_equal(predictions.counts[run.test.nodes], run.test.spikes.sum(axis=2))
    alone = neurograph.predict(run.folder, data.take(run.test.nodes[:1]))
    assert np.array_equal(alone.counts[0], run.test.spikes[0].sum(axis=1))
    if data.task == "ratings":
        errors = (predictions.ratings - data.values)[run.test.nodes]
        assert np.sqrt(np.mean(errors**2)) == pytest.approx(run.report["rmse"]["test"])


def test_the_page_speaks_of_the_task_and_plots_the_encoder(case):
    data, run = case
    neurograph.report(run.folder)
    page = (run.folder / "report.html").read_text()
    assert f"encoder makes of that {data.task[:-1]}" in page and " a node" not in page
    assert ("test RMSE" in page) == (data.task == "ratings")
    assert ("runs on the host in floating point" in page) == (data.task != "images")


def test_test_labels_and_an_interruption_change_nothing(case, tmp_path, monkeypatch):
    data, run = case
    split = choose_split(data)
    changed = {"labels": data.labels.copy(), "split": split}
    changed["labels"][split.test] = 0
    if data.task == "ratings":
        changed["values"] = np.array(data.class_names, float)[changed["labels"]]
    options = {"data": replace(data, **changed), "changes": TINY[data.task], "out": tmp_path}
    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    epoch, begun = trainer.Trainer.epoch, []

    def interrupted(self, number):
        begun.append(number)
        if len(begun) == 4:
            raise KeyboardInterrupt
        return epoch(self, number)

    monkeypatch.setattr(trainer.Trainer, "epoch", interrupted)
    with pytest.raises(KeyboardInterrupt):
        neurograph.train(**options)
    assert network_bytes(neurograph.train(**options)) == network_bytes(run)
    assert begun[:6] == [0, 1, 2, 3, 3, 4]


def test_data_and_recipes_of_another_task_are_refused(case, graph):
    data, run = case
    with pytest.raises(InputError, match=f"holds nodes, where {data.task} are needed"):
        neurograph.predict(run, graph)
    with pytest.raises(InputError, match=f"is for nodes, and .* holds {data.task}"):
        neurograph.train(data, recipe="drsgnn")


def test_ratings_from_the_command_line_with_new_users_and_items(tmp_path):
    tastes().to_csv(tmp_path / "ratings.csv", index=False)
    folder, to = tmp_path / "run", tmp_path / "out.csv"
    result = cli("train", tmp_path / "ratings.csv", "--epochs", 1, "--out", folder)
    assert "RMSE of the integer network" in result.stdout and "A rating takes" in result.stdout
    assert len(json.loads((folder / "report.json").read_text())["training"]["history"]["loss"]) == 1
    (tmp_path / "pairs.csv").write_text("item,user\n3,u1\n3,=new\n999,u1\n999,=new\n3,u1\n")
    code = (
        "import sys, neurograph; neurograph.predict(*sys.argv[1:3], to=sys.argv[3]);"
        "print('torch' in sys.modules)"
    )
    assert python(code, folder, tmp_path / "pairs.csv", to).strip() == "False"
    answers = pd.read_csv(to)
    assert answers.status.tolist() == ["ok", "new user", "new item", "new user and item", "ok"]
    assert answers.user[1] == "'=new" and answers.predicted_rating.between(1, 5).all()
    assert cli_json("predict", folder, tmp_path / "pairs.csv", "--to", to)["nodes"] == 5
    assert cli("predict", folder, to, "--to", tmp_path / "ratings.csv").exit_code == 2


def test_pixels_in_another_unit_are_refused_and_other_shapes_are_resized():
    pixels, labels = bars()
    run = neurograph.train(255 - pixels, reading={"label": labels}, changes=TINY["images"])
    assert run.report["events"]["input_spikes"] < 0.3 * 99 * run.network.steps  # white is silent
    with pytest.raises(InputError, match="scale them alike"):
        neurograph.predict(run, pixels / 255)
    larger = (255 - pixels).repeat(3, axis=1).repeat(3, axis=2)[..., None].repeat(3, axis=3)
    assert np.mean(neurograph.predict(run, larger).classes == labels) > 0.9


def test_splines_are_the_convolution_of_fey_et_al():
    """Worked edge by edge, with the hat functions written out."""
    random, graphs = np.random.default_rng(0), shapes(3)
    for graph in graphs:
        for _, values in graph.nodes(data=True):
            values["pos"] = random.normal(size=2)
    data = neurograph.load(graphs)
    layer = Splines.fit(data, 3, 1, 5, 0)
    x = np.column_stack([(data.features - layer.centre) / layer.unit, np.ones(len(data.features))])
    kernels, expected = layer.weights.reshape(10, -1, 5), []
    for node, neighbours in enumerate(data.adjacency.tolil().rows):
        total = x[node] @ kernels[-1]
        for other in neighbours:
            offset = (data.positions[other] - data.positions[node]) / layer.edge_reach
            hats = np.maximum(1 - np.abs(offset.clip(-1, 1)[:, None] - [-1, 0, 1]), 0)
            total += (
                x[other] @ np.tensordot(np.outer(*hats).ravel(), kernels[:9], 1) / len(neighbours)
            )
        expected.append(np.maximum(total, 0) / layer.usual_nodes)
    expected = np.minimum(np.add.reduceat(expected, data.starts[:-1]), 1)
    assert ((expected > 0) & (expected < 1)).sum() > 5
    assert np.allclose(layer.rates(data, 8).values.toarray(), expected, atol=1e-5)
    assert np.allclose(basis(random.random((20, 3)), 4)[1].sum(axis=1), 1)


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["mnist", "mnist_superpixels"])
def test_a_slice_of_mnist_runs_end_to_end(name, tmp_path, monkeypatch):
    (tmp_path / "mnist").mkdir()
    for path in (DATA / "mnist").iterdir():
        data, count = gzip.decompress(path.read_bytes()), 1200 if "train" in path.name else 50
        start, size = (16, 784) if "images" in path.name else (8, 1)
        cut = data[:4] + count.to_bytes(4, "big") + data[8 : start + count * size]
        (tmp_path / "mnist" / path.name).write_bytes(gzip.compress(cut, 1))
    monkeypatch.setenv("NEUROGRAPH_DATA", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    report = cli_json(
        "run", name, "--epochs", 3, "--set", "training.batch_size=16", "--out", tmp_path / "run"
    )
    assert report["accuracy"]["test"] > 0.5
    assert (report["lava"]["nodes"], report["lava"]["mismatched_spikes"]) == (50, 0)
    if name == "mnist_superpixels":
        assert "not the set of Monti" in report["data"]["notes"][0]
        assert 74 < report["data"]["nodes"] / 1250 <= 75
        monkeypatch.setattr("neurograph.data.superpixels._segments", None)  # the cache answers
        assert neurograph.load(name).sizes["edges"] == report["data"]["edges"]


@pytest.mark.real_data
def test_movielens_runs_end_to_end():
    run = neurograph.train("ml-100k", epochs=4)
    assert run.report["data"]["split"] == {"train": 76_000, "validation": 4_000, "test": 20_000}
    assert run.report["rmse"]["validation"] < 1
    check = neurograph.simulate(run, limit=500)["lava"]
    assert check["spikes"] > 0 == check["mismatched_spikes"]
    assert "new item" in neurograph.predict(run, DATA / "ml-100k" / "u1.test").status
