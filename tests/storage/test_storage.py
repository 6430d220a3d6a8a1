"""Nothing is lost: stored runs, interrupted training, full disks and rival writers."""

import errno
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from helpers import QUICK, ROOT, cli, cli_json, network_bytes
from samples import data_of, rings_and_stars

import neurograph
from neurograph import InputError
from neurograph.storage.folders import claim
from neurograph.support import files
from neurograph.training import checkpoint, trainer

STORED = ROOT / "tests" / "stored"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", ["format1-default", "format1-drsgnn"])
def test_runs_of_format_1_open_whole(name, tmp_path):
    run = neurograph.open_run(neurograph.open_run(STORED / name).save(tmp_path / "copy").folder)
    assert neurograph.simulate(run)["lava"]["passed"]
    predictions = neurograph.predict(run, STORED / "graph")
    assert np.array_equal(predictions.counts[run.test.nodes], run.test.spikes.sum(axis=2))
    assert neurograph.report(run)["accuracy"] == run.report["accuracy"]


@pytest.mark.parametrize("task", ["images", "graphs", "ratings"])
def test_runs_of_format_2_open_whole(task, tmp_path):
    neurograph.open_run(STORED / f"format2-{task}").save(tmp_path / "copy")
    run = neurograph.open_run(tmp_path / "copy")
    assert neurograph.simulate(run, "emulator")["emulator"]["passed"]
    assert neurograph.simulate(run, limit=5)["lava"]["passed"]
    predictions = neurograph.predict(run, data_of(task))
    assert np.array_equal(predictions.counts[run.test.nodes], run.test.spikes.sum(axis=2))
    assert neurograph.report(run)["accuracy"] == run.report["accuracy"]


@pytest.mark.parametrize("kind", ["default", "remembering", "directed", "pooled"])
def test_runs_of_format_3_open_whole(kind, tmp_path):
    run = neurograph.open_run(neurograph.open_run(STORED / f"format3-{kind}").save(tmp_path).folder)
    assert neurograph.simulate(run, "emulator")["emulator"]["passed"]
    data = rings_and_stars(30, 0) if kind == "pooled" else STORED / "graph"
    counts = neurograph.predict(run, data).counts[run.test.nodes]
    assert np.array_equal(counts, run.test.spikes.sum(axis=2))


def test_a_run_prints_as_one_line(trained):
    accuracy = f"{trained.report['accuracy']['test']:.2%}"
    assert accuracy in repr(trained) and "\n" not in repr(trained)


def test_a_stored_run_equals_the_one_in_memory(trained):
    stored = neurograph.open_run(trained.folder)
    assert network_bytes(stored) == network_bytes(trained)
    assert stored.classifier.class_names == ("ant", "bee", "cat")
    assert stored.report == trained.report
    assert np.array_equal(stored.trains.dense(), trained.trains.dense())


def test_a_run_is_never_overwritten_unasked(graph, folder):
    before = contents(folder)
    with pytest.raises(InputError, match="--overwrite"):
        neurograph.train(graph, out=folder)
    assert contents(folder) == before
    neurograph.train(graph, changes=QUICK, seed=1, out=folder, overwrite=True)
    assert neurograph.open_run(folder).report["seed"] == 1


def test_two_runs_cannot_share_a_folder(tmp_path):
    with claim(tmp_path):
        done = subprocess.run(
            [sys.executable, "-m", "neurograph", "train", "--out", tmp_path], capture_output=True
        )
    assert done.returncode == 2 and b"Another run" in done.stderr


@pytest.mark.parametrize("failing", [1, 2, 3])
def test_a_full_disk_leaves_the_earlier_run_whole(trained, folder, monkeypatch, failing):
    before, calls = contents(folder), []

    def fill_up(_):
        calls.append(None)
        if len(calls) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill_up)
    with pytest.raises(InputError, match="No space left"):
        neurograph.open_run(STORED / "format1-drsgnn").save(folder, overwrite=True)
    assert contents(folder) == before


def test_killed_training_resumes_to_the_same_network(graph, tmp_path, monkeypatch):
    script = (
        "import os, sys, neurograph\n"
        "from helpers import QUICK, toy_graph\n"
        "from neurograph.training import checkpoint\nfrom neurograph.training import trainer\n"
        "checkpoint.INTERVAL_SECONDS, epoch = 0, trainer.Trainer.epoch\n"
        "trainer.Trainer.epoch = lambda *a: os.kill(os.getpid(), 9) if a[1] == 10 else epoch(*a)\n"
        "neurograph.train(toy_graph(), changes=QUICK, out=sys.argv[1])"
    )
    assert (
        subprocess.run([sys.executable, "-c", script, tmp_path], cwd=ROOT / "tests").returncode
        == -signal.SIGKILL
    )
    with pytest.raises(InputError, match="unfinished training with other"):
        neurograph.train(graph, changes=QUICK, seed=1, out=tmp_path)
    whole, epochs, epoch = neurograph.train(graph, changes=QUICK), [], trainer.Trainer.epoch
    monkeypatch.setattr(trainer.Trainer, "epoch", lambda *a: epochs.append(a[1]) or epoch(*a))
    resumed = neurograph.train(graph, changes=QUICK, out=tmp_path)
    assert epochs == list(range(10, 25))
    assert network_bytes(resumed) == network_bytes(whole)
    assert not (tmp_path / "checkpoint.safetensors").exists()


def test_an_unwritable_folder_is_found_before_training(graph, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(checkpoint.Checkpoint, "__init__", None)
    with pytest.raises(InputError, match="Cannot write to"):
        neurograph.train(graph, out=tmp_path / "file" / "run")


@pytest.mark.parametrize("name", ["network.safetensors", "test.safetensors", "report.json"])
def test_a_truncated_file_gets_a_message(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-20])
    result = cli("simulate", folder)
    assert result.exit_code == 2 and name in result.stderr


def test_a_newer_format_is_refused(folder):
    (folder / "network.safetensors").write_bytes(files.pack({}, {"format": 4}))
    assert "format 4" in cli_json("simulate", folder, code=2)["error"]
