"""`predict` refuses input that is plainly not what the network was trained on."""

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, ROOT, cli, cli_json
from samples import TINY, bars, shapes, tastes

import neurograph
from neurograph import InputError

MEMBERS = pd.read_csv(ROOT / "docs/tutorial/members.csv", dtype={"id": str})
EDGES = ROOT / "docs/tutorial/friendships.csv"
ANSWERS = {"ok", "timing", "membrane", "tie", "silent"}
BRIEF = {"training.epochs": 1}


def train(nodes, **reading):
    reading = {"edges": EDGES, "label": "group", **reading}
    return neurograph.train(nodes, reading=reading, changes=QUICK)


def predict(run, nodes, **options):
    return neurograph.predict(run, nodes, **{"edges": EDGES, **options})


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return train(MEMBERS).save(tmp_path_factory.mktemp("members")).folder


@pytest.fixture(params=["format 2", "today's"])
def run(request, fresh):
    return fresh if request.param == "today's" else ROOT / "tests/stored/format2-members"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"age": MEMBERS.age * 12}, "'age' goes from 192 to 1008"),
        ({"age": 2025 - MEMBERS.age}, "'age' goes from"),
        ({"age": MEMBERS.age / 100}, "'age' goes from 0.16"),
        ({"age": -MEMBERS.age}, "'age' goes from -84"),
        ({"visits": None}, "No row has a value .* 'visits'"),
        ({"district": None}, "No row has a value .* 'district'"),
        ({"district": MEMBERS.district + " Road"}, "No row has a value .* 'district'"),
        (dict.fromkeys(["age", "visits", "balance", "district"]), "'age', 'visits', 'balance'"),
    ],
)
def test_another_unit_or_a_blank_column_is_refused_unless_forced(run, changes, message):
    with pytest.raises(InputError, match=f"{message}.*--force"):
        predict(run, MEMBERS.assign(**changes))
    assert "ok" not in predict(run, MEMBERS.assign(**changes), force=True).status


def test_forgotten_edges_exit_2_and_write_nothing(run, tmp_path):
    command = "predict", run, ROOT / "docs/tutorial/members.csv", "--to", tmp_path / "out.csv"
    result = cli(*command)
    assert result.exit_code == 2 and "--edges" in result.stderr and not list(tmp_path.iterdir())
    assert cli_json(*command, "--force")["nodes"] == 240


def test_a_missing_column_counts_as_blank_if_forced(run):
    with pytest.raises(InputError, match="lacks the column 'age', 'district'"):
        predict(run, fewer := MEMBERS.drop(columns=["age", "district"]))
    blank = predict(run, MEMBERS.assign(age=None, district=None), force=True)
    assert np.array_equal(predict(run, fewer, force=True).counts, blank.counts)


def test_per_cent_signs_change_no_answer(run):
    signed = MEMBERS.assign(visits=MEMBERS.visits.map("{:g}%".format, na_action="ignore"))
    assert np.array_equal(predict(run, signed).counts, predict(run, MEMBERS).counts)


def test_a_network_trained_with_per_cent_signs_takes_either_plain_form():
    signed = MEMBERS.assign(visits=MEMBERS.visits.map("{:g}%".format, na_action="ignore"))
    expected = predict(run := train(signed), signed).counts
    for visits in MEMBERS.visits, MEMBERS.visits / 100:
        assert np.array_equal(predict(run, MEMBERS.assign(visits=visits)).counts, expected)


def test_single_odd_rows_are_marked_and_no_others(run):
    odd = MEMBERS.copy()
    odd.loc[3, "age"], odd.loc[5, "district"] = 480, "Moon"
    odd.loc[8, ["age", "visits", "balance", "district"]] = None
    marked = {at: each for at, each in enumerate(predict(run, odd).status) if each not in ANSWERS}
    assert marked == {3: "out of range", 5: "new category", 8: "blank"}


def test_any_part_of_the_training_data_is_like_it(fresh):
    classifier, age = neurograph.open_run(fresh).classifier, MEMBERS.age
    parts = [rows for _, rows in MEMBERS.groupby(["group", "district"]) if len(rows) > 1]
    parts += [MEMBERS[age < 22], MEMBERS[age > 60], MEMBERS.nsmallest(12, "balance")]
    for rows in parts:
        match = classifier.match(neurograph.load(rows, trained=classifier.reading))
        assert [fault for fault in match.faults if "--edges" not in fault] == []


def test_a_matrix_of_another_width_or_scale_is_refused(graph, trained):
    named = np.random.default_rng(0).normal(size=(240, 8))
    run = train(bare := MEMBERS[["id", "group"]], features=named)
    for values, message in (
        (named[:, :4], "has 4 features, but the network was trained on 8"),
        (np.hstack([named, named[:, :1]]), "has 9 features"),
        (named * [1, 1, 1000, 1, 1, 1, 1, 1], "'features:2' goes from"),
        (named / 1000, "5 more features"),
        (named * 0, "No row has a value"),
        (None, "lacks --features"),
    ):
        with pytest.raises(InputError, match=message):
            predict(run, bare, features=values)
    with pytest.raises(InputError, match="has 23 features"):
        neurograph.predict(trained, graph.adjacency, features=graph.features[:, 1:])


def test_sets_of_graphs_and_images_are_checked_too():
    graphs = shapes(30)
    for node, values in (each for graph in graphs for each in graph.nodes(data=True)):
        values["pos"] = node % 3, node // 3
    run = neurograph.train(graphs, changes=TINY["graphs"] | BRIEF)
    graphs[2].nodes[0]["mass"] = 50
    assert np.flatnonzero(neurograph.predict(run, graphs).status == "out of range").tolist() == [2]
    for values in (values for graph in graphs for _, values in graph.nodes(data=True)):
        values.update(mass=values["mass"] * 1000, pos=np.multiply(values["pos"], 100))
    with pytest.raises(InputError, match=r"'mass' goes from.*positions are 100 times"):
        neurograph.predict(run, graphs)
    pixels, labels = bars(30)
    run = neurograph.train(pixels, reading={"label": labels}, changes=TINY["images"] | BRIEF)
    with pytest.raises(InputError, match="Every image is blank"):
        neurograph.predict(run, pixels * 0)
    assert len(neurograph.predict(run, pixels / 255, force=True).ids) == 30


def test_users_and_items_are_never_matched_by_position(tmp_path):
    frame = tastes().set_axis(["reader", "title", "marks"], axis=1)
    run = neurograph.train(frame, reading={"task": "ratings"}, changes=TINY["ratings"] | BRIEF)
    expected = neurograph.predict(run, frame).ratings
    swapped = frame[["title", "reader"]]
    swapped.to_csv(tmp_path / "bare.csv", header=False, index=False)
    for given in swapped, swapped.set_axis(["a", "b"], axis=1), tmp_path / "bare.csv":
        found = neurograph.predict(run, given)
        assert np.array_equal(found.ratings, expected) and found.users[0] == frame.reader[0]
    with pytest.raises(InputError, match="are swapped"):
        neurograph.predict(run, swapped.set_axis(["user", "item"], axis=1))
    with pytest.raises(InputError, match="saw none of the users and items"):
        neurograph.predict(run, frame.astype(str) + "x")
    alike = pd.DataFrame({"a": ["u1", "3"], "b": ["u2", "4"]})
    with pytest.raises(InputError, match="--column NAME=user"):
        neurograph.predict(run, alike)
    assert len(neurograph.predict(run, alike, columns={"a": "user", "b": "item"}).ids) == 2
