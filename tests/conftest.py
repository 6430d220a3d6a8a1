import os

import pytest
from helpers import QUICK, toy_graph
from hypothesis import HealthCheck, settings

import neurograph

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and "NEUROGRAPH_DATA" not in os.environ:
        pytest.skip("set NEUROGRAPH_DATA to the folder of data sets")


@pytest.fixture(scope="session")
def graph():
    return toy_graph()


@pytest.fixture(scope="session")
def trained(graph, tmp_path_factory):
    """A stored run of the default recipe. Tests that change it work on `folder`, a copy."""
    return neurograph.train(
        graph, changes=QUICK, split="20/10/70", out=tmp_path_factory.mktemp("run")
    )


@pytest.fixture
def folder(trained, tmp_path):
    trained.save(tmp_path / "run")
    return tmp_path / "run"


@pytest.fixture(scope="session")
def precomputed(graph, tmp_path_factory):
    """The same for the recipe whose nodes run one at a time; its copy is `precomputed_folder`."""
    out = tmp_path_factory.mktemp("run")
    return neurograph.train(graph, recipe="precomputed", changes=QUICK, split="20/10/70", out=out)


@pytest.fixture
def precomputed_folder(precomputed, tmp_path):
    return precomputed.save(tmp_path / "precomputed").folder
