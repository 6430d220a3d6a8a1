"""Users' own images, sets of graphs and ratings."""

import networkx as nx
import numpy as np
import pytest
from PIL import Image
from samples import bars, shapes, tastes

from neurograph import InputError, load
from neurograph.data.graph import fingerprint


def named(data):
    return np.array(data.class_names)[data.labels].tolist()


def test_images_in_every_kind_of_array(tmp_path):
    pixels, labels = bars(12)
    np.save(tmp_path / "x.npy", pixels)
    np.save(tmp_path / "y.npy", labels)
    (tmp_path / "y.csv").write_text("\n".join(["Label", *labels]))
    np.savez(tmp_path / "all.npz", images=pixels, labels=labels)
    np.savez(
        tmp_path / "keras.npz",
        x_train=pixels[:8],
        y_train=labels[:8],
        x_test=pixels[8:],
        y_test=labels[8:],
    )
    found = [
        *(
            load(each, label=labels)
            for each in (pixels, pixels[:, None], pixels[..., None], list(pixels))
        ),
        *(load(tmp_path / "x.npy", label=str(tmp_path / name)) for name in ("y.npy", "y.csv")),
        *(load(tmp_path / name) for name in ("all.npz", "keras.npz")),
    ]
    for images in found:
        assert np.array_equal(images.pixels, pixels[..., None]) and named(images) == labels.tolist()
    assert found[-1].split.test.tolist() == [8, 9, 10, 11]


def test_a_folder_of_pictures_as_people_save_them(tmp_path):
    (picture,), _ = bars(1)
    plain = Image.fromarray(picture)
    turned = Image.Exif()
    turned[0x0112] = 6
    saved = {
        "Train/cat/a.png": (plain, {}),
        "Train/cat/b.BMP": (plain.convert("RGB"), {}),
        "Train/dog/old/c.png": (Image.fromarray(picture.astype(np.uint16) * 257), {}),
        "test/Dog/d.png": (plain.rotate(90, expand=True), {"exif": turned}),
        "test/cat/e.png": (plain.convert("LA"), {}),
    }
    for name, (image, options) in saved.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(tmp_path / name, **options)
    (tmp_path / "Train/cat/._a.png").write_bytes(b"macOS")
    (tmp_path / "Train/cat/Thumbs.db").write_bytes(b"Windows")
    images = load(tmp_path)
    assert (images.pixels[..., 0] == picture).all() and len(images.pixels) == 5
    assert [name.lower() for name in named(images)] == ["cat", "cat", "dog", "dog", "cat"]
    assert images.classes == 2 and images.ids[images.split.test][0] == "test/Dog/d.png"
    Image.new("RGB", (640, 320), "red").save(tmp_path / "test/cat/large.jpg")
    assert load(tmp_path).pixels[-1].shape == (32, 64, 3)
    (tmp_path / "test/cat/broken.png").write_bytes(b"\x89PNG")
    with pytest.raises(InputError, match=r"broken\.png"):
        load(tmp_path)


def test_plots_beside_a_graph_do_not_make_it_images(tmp_path):
    (tmp_path / "nodes.csv").write_text("id,size,label\n1,2.5,a\n2,3.5,b\n3,1.5,a\n")
    for folder in "plots", "old":
        (tmp_path / folder).mkdir()
        Image.new("L", (4, 4)).save(tmp_path / folder / "plot.png")
    assert load(tmp_path).task == "nodes"
    assert load(tmp_path, task="images").class_names == ("old", "plots")


def test_sets_of_graphs_in_every_form(tmp_path):
    from torch_geometric.utils import from_networkx

    graphs = sorted(shapes(6), key=lambda graph: graph.graph["label"])
    expected = load(graphs)
    assert expected.feature_names == ("mass", "kind=c", "kind=n", "kind=o")
    for number, graph in enumerate(graphs):
        folder = tmp_path / "files" / graph.graph["label"]
        folder.mkdir(parents=True, exist_ok=True)
        nx.write_graphml(graph, folder / f"{number}.graphml")
    union = nx.disjoint_union_all(graphs)
    tu = {
        "A": [f"{a + 1}, {b + 1}" for a, b in union.to_directed().edges],
        "graph_indicator": np.repeat(range(1, 7), list(map(len, graphs))),
        "graph_labels": [-1, -1, -1, 1, 1, 1],
        "node_labels": ["cno".index(kind) for _, kind in union.nodes(data="kind")],
        "node_attributes": [mass for _, mass in union.nodes(data="mass")],
    }
    for name, lines in tu.items():
        (tmp_path / f"DS_{name}.txt").write_text("\n".join(map(str, lines)))
    geometric = [from_networkx(graph, ["mass"]) for graph in graphs]
    others = (
        (load(tmp_path / "files"), np.s_[:]),
        (load(tmp_path), [3, 0, 1, 2]),
        (load(geometric), [0]),
    )
    for found, columns in others:
        assert (found.adjacency != expected.adjacency).nnz == 0 and found.adjacency.nnz > 0
        assert found.labels.tolist() == [0, 0, 0, 1, 1, 1]
        assert np.array_equal(found.starts, expected.starts)
        chosen = found.features[:, columns]
        assert np.array_equal(chosen, expected.features[:, : chosen.shape[1]])


def test_taking_graphs_equals_loading_them():
    graphs, rows = shapes(6), np.array([4, 1, 3])
    taken, loaded = load(graphs).take(rows), load([graphs[row] for row in rows])
    assert fingerprint(*taken.contents) == fingerprint(*loaded.contents)


def test_a_node_attribute_that_restates_the_class_is_left_out():
    graphs = shapes(6)
    for graph in graphs:
        nx.set_node_attributes(graph, graph.graph["label"].upper(), "group")
    assert "group (it restates the classes)" in load(graphs).notes[1]


def test_ratings_however_they_are_saved(tmp_path):
    frame = tastes().assign(rating=lambda each: each.rating - 0.5)
    expected = load(frame)
    renamed = frame.rename(columns={"user": "User ID", "item": "movieId", "rating": "Rating"})
    texts = {
        "shuffled.csv": renamed.sample(frac=1, random_state=0).iloc[:, ::-1].to_csv(index=False),
        "german.csv": "\ufeffBewertungen\n\n" + frame.to_csv(sep=";", decimal=",", index=False),
        "u.data": frame.assign(time=1).to_csv(sep="\t", header=False, index=False),
        "other.csv": frame.set_axis(["who", "what", "marks"], axis=1).to_csv(index=False),
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
        found = load(tmp_path / name, task="ratings" if name in ("u.data", "other.csv") else None)
        assert fingerprint(*found.contents) == fingerprint(*expected.contents), name
    shuffled = frame.set_axis(["who", "what", "marks"], axis=1).sample(frac=1, random_state=0)
    assert np.array_equal(load(shuffled, task="ratings").pairs, expected.pairs)
    assert expected.class_names == ("0.5", "1.5", "3.5", "4.5")
    assert load(frame, task="nodes", label="rating").task == "nodes"


def test_repeated_and_continuous_ratings():
    frame = tastes().assign(rating=np.linspace(-10, 10, 1200))
    frame.loc[1200] = [*frame.loc[0, ["user", "item"]], 3.3]
    ratings = load(frame)
    assert len(ratings.values) == 1200 and 3.3 in ratings.values and -10 not in ratings.values
    assert ratings.classes == 11 and "rated again later: 1 rows" in ratings.notes[-2]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.zeros((4, 3, 3)), {}, "has no labels"),
        (np.zeros((4, 3, 3)), {"label": [0, 1]}, "2 labels for 4 images"),
        (np.full((2, 3, 3), np.nan), {"label": [0, 1]}, "image 0 holds missing"),
        (np.zeros((2, 3, 3, 3, 3)), {"label": [0, 1]}, "images are numbers of shape"),
        ([nx.path_graph(2), nx.Graph()], {"label": [0, 1]}, "graph 1 has no nodes"),
        ([], {}, "empty"),
        (tastes().assign(user=["a", None] * 600), {}, "row 2: the user is missing"),
        (tastes().assign(rating="good"), {}, "needs numbers"),
        (tastes()[["user", "item"]], {"task": "ratings"}, "needs the columns"),
        (tastes(), {"task": "links"}, "Unknown task"),
    ],
)
def test_bad_samples_get_a_message(data, options, message):
    with pytest.raises(InputError, match=message):
        load(data, **options)
