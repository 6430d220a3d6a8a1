"""Data sets by name: from `$NEUROGRAPH_DATA`, else downloaded once into the user's cache."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
from scipy import sparse

from neurograph.data.graph import Graph, finish, from_edges
from neurograph.data.readers.arrays import as_matrix, read_arrays
from neurograph.data.readers.benchmarks import read_mnist, read_planetoid
from neurograph.data.samples import Samples
from neurograph.support.compressed import listed
from neurograph.support.downloads import fetch
from neurograph.support.errors import InputError
from neurograph.support.files import user_cache
from neurograph.support.settings import Settings, read_toml

BUILT_IN = "digits"
DIGIT_NEIGHBOURS = 5


class File(Settings):
    sha256: str
    remote: str | None = None  # its name at the source, where that differs


class Dataset(Settings):
    format: Literal["planetoid", "npz", "ogb", "mnist", "superpixels", "movielens"]
    credit: str
    source: str
    folder: str | None = None  # of the set that it is made from
    archive: str | None = None  # a zip file at the source that holds the files
    files: dict[str, File] = {}  # noqa: RUF012


_ENTRIES = read_toml(Path(__file__).with_suffix(".toml"))
DATASETS = {
    name: Dataset(**{**_ENTRIES.get(entry.get("folder"), {}), **entry})
    for name, entry in _ENTRIES.items()
}


def digits() -> Graph:
    """scikit-learn's 1,797 handwritten digits, each joined to its nearest neighbours."""
    from scipy.spatial.distance import cdist
    from sklearn.datasets import load_digits

    pixels, values = load_digits(return_X_y=True)
    # Distances are whole numbers, so a stable sort breaks ties alike on every machine.
    order = np.argsort(cdist(pixels, pixels, "sqeuclidean"), axis=1, kind="stable")
    source = np.repeat(np.arange(len(pixels)), DIGIT_NEIGHBOURS)
    adjacency = from_edges(source, order[:, 1 : DIGIT_NEIGHBOURS + 1].ravel(), len(pixels))
    features = sparse.csr_matrix(pixels / pixels.max(), dtype=np.float32)
    return Graph(BUILT_IN, adjacency, features, values, tuple("0123456789"))


def find(name: str) -> Path | None:
    """The folder that already holds all of the set's files, if there is one."""
    for root in filter(None, [os.environ.get("NEUROGRAPH_DATA"), user_cache()]):
        homes = [DATASETS[name].folder or name]
        if DATASETS[name].format == "ogb":  # as its zip unpacks, and as OGB's own loader names it
            inner = Path(DATASETS[name].source).stem
            homes = [f"{name}/{inner}", name, name.replace("-", "_"), inner]
        marks = DATASETS[name].files or ["raw/edge.csv.gz"]
        for folder in (Path(root, home) for home in homes):
            if all((folder / file).is_file() for file in marks):
                return folder
    return None


def download(name: str, dataset: Dataset, folder: Path) -> Path:
    """Fetch the missing files."""
    advice = f"in the folder {folder}, or in $NEUROGRAPH_DATA/{name}"
    if not dataset.files:
        raise InputError(f"{name} is not downloaded for you. Unpack {dataset.source} {advice}.")
    for file, entry in dataset.files.items():
        address = dataset.source + (dataset.archive or entry.remote or file)
        member = entry.remote or file if dataset.archive else None
        fix = f"Try again, or put {', '.join(dataset.files)} {advice}."
        fetch(address, member, entry.sha256, folder / file, fix)
    return folder


def load_named(name: str) -> Graph | Samples:
    if name == BUILT_IN:
        return digits()
    dataset = DATASETS[name]
    home = dataset.folder or name
    folder = find(name) or download(home, dataset, user_cache() / home)
    if dataset.format == "planetoid":
        return read_planetoid(folder, name)
    if dataset.format == "npz":
        arrays = read_arrays(listed(folder / next(iter(dataset.files))))
        adjacency, features = (as_matrix(arrays[each](), name) for each in ("adj", "attr"))
        classes, labels = np.unique(arrays["labels"](), return_inverse=True)
        names = tuple(map(str, classes))
        return finish(name, adjacency, features, (), labels=labels, class_names=names)
    if dataset.format in ("mnist", "superpixels"):
        from neurograph.data.superpixels import superpixel_graphs

        images = read_mnist(folder, name)
        return images if dataset.format == "mnist" else superpixel_graphs(images)
    from neurograph.data import load

    return replace(load(folder), name=name) if dataset.format == "ogb" else load(folder)


def datasets() -> dict[str, dict[str, str]]:
    """Where each named set is on this machine, and whom to credit."""
    credit = "Alpaydin and Kaynak 1998, from scikit-learn"
    rows = {BUILT_IN: {"where": "built in", "credit": credit}}
    for name, dataset in DATASETS.items():
        absent = "downloads on first use" if dataset.files else "place by hand"
        rows[name] = {"where": str(find(name) or absent), "credit": dataset.credit}
    return rows
