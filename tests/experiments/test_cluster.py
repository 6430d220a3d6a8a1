"""A real Dask cluster of two worker processes, bound to the loopback address."""

import os
import signal
import socket
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster
from helpers import QUICK, ROOT, cli_json

import neurograph
from neurograph.experiments.trials import run_tasks
from neurograph.support import workers
from neurograph.targets import shards


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with LocalCluster(
        n_workers=2,
        threads_per_worker=2,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        **options,
    ) as running:
        yield running


@dataclass(frozen=True)
class Fatal:
    """Kills the first worker that takes it."""

    mark: Path
    number: int

    def identity(self):
        return str(self.number)

    def run(self):
        time.sleep(0.2)
        if self.number == 2 and not self.mark.exists():
            self.mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return {"square": self.number**2}


def test_a_sweep_equals_the_local_one(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT / "tests" / "stored")  # the workers began in another folder
    grid = {field: [value] for field, value in QUICK.items()}
    options = {"grid": grid, "seeds": 3}
    far = neurograph.sweep(
        ["graph"], out=tmp_path / "far", scheduler=cluster.scheduler_address, **options
    )
    near = neurograph.sweep(["graph"], out=tmp_path / "near", jobs=1, **options)
    for group in *far["groups"], *near["groups"]:
        assert group["trials"] == 3 and group.pop("seconds")
    assert far["groups"] == near["groups"] and not (tmp_path / "far" / ".features").exists()


@pytest.mark.parametrize("name", ["trained", "precomputed"])
def test_shards_equal_one_process(cluster, name, graph, monkeypatch, request, tmp_path):
    trained = request.getfixturevalue(name)
    folder = trained.save(tmp_path).folder
    monkeypatch.setattr(shards, "SHARD", 110 if name == "precomputed" else 20)
    address, expected = cluster.scheduler_address, neurograph.predict(trained, graph)
    for options in {"scheduler": address}, {"jobs": 2}:
        assert neurograph.predict(trained, graph, **options).to_csv() == expected.to_csv()
    check = cli_json("simulate", folder, "--scheduler", address)["lava"]
    assert check["spikes"] == np.abs(trained.test.spikes).sum() > 0 == check["mismatched_spikes"]
    assert check["events"] == pytest.approx(trained.report["events"])
    with Client(address, set_as_default=False) as client:
        assert any(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_a_killed_worker_loses_nothing(cluster, tmp_path):
    tasks = [Fatal(tmp_path / "killed", number) for number in range(6)]
    results = run_tasks(tasks, tmp_path, scheduler=cluster.scheduler_address)
    assert (tmp_path / "killed").exists()
    assert [each["square"] for each in results] == [0, 1, 4, 9, 16, 25]


def test_a_scheduler_that_is_not_there_gets_a_message(precomputed, graph, monkeypatch):
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(neurograph.InputError, match="Cannot reach a Dask scheduler"):
            neurograph.predict(precomputed, graph, scheduler=f"127.0.0.1:{closed.getsockname()[1]}")


def test_a_scheduler_without_workers_says_so_and_gives_up(precomputed, graph, monkeypatch):
    monkeypatch.setattr(workers, "_WORKER_SECONDS", 0.2)
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty,
        pytest.warns(UserWarning, match="has no workers; waiting"),
        pytest.raises(neurograph.InputError, match="start one with `dask worker"),
    ):
        neurograph.predict(precomputed, graph, scheduler=empty.scheduler_address)
