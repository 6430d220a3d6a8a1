import json
import re
import subprocess
import sys

import pytest
from helpers import QUICK_FLAGS, ROOT, cli, cli_json, python

ONE_LAYER = "--set=edges.memory=false"


def test_the_main_job_prints_one_json_object_with_the_fixed_keys(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "neurograph", "run", "--json", *QUICK_FLAGS, ONE_LAYER],
        capture_output=True,
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert b"1,797 nodes" in done.stderr and b"Warning" not in done.stderr
    folder = tmp_path / result.pop("folder")
    assert json.loads((folder / "report.json").read_text()) == result
    assert min(result["accuracy"]["test"], result["accuracy"]["validation"]) > 0.9
    assert result["lava"]["nodes"] == 1438 and result["lava"]["mismatched_spikes"] == 0
    events = result["events"]  # an input spike reaches every class, and an output resets itself
    within = 10 * events["input_spikes"] + events["output_spikes"]
    assert events["synaptic_ops"] == pytest.approx(within + events["edge_synaptic_ops"])
    assert events["edge_synaptic_ops"] > 0 == result["host_operations"]["propagation"]
    assert result["events"]["neuron_updates"] == 10 * result["steps"]
    assert all(
        result["energy"][each]["joules_per_node"] > 0 for each in ("rolls", "loihi1", "titan_rtx")
    )
    assert all(result["baselines"][each]["accuracy"] > 0.85 for each in ("gcn", "sgc"))
    assert {"load", "features", "train", "simulate"} <= result["seconds"].keys()
    assert result["training"]["seconds_per_epoch"] > 0


def test_repeating_a_command_makes_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = "train", ROOT / "tests/stored/graph", "--steps=8", *QUICK_FLAGS
    first, second = cli_json(*command), cli_json(*command)
    assert second["folder"] == first["folder"] + "-2" and first["steps"] == 8


def test_help_imports_neither_torch_nor_lava():
    printed = python(
        "import sys; from neurograph.cli import app\n"
        "app(['--help'], standalone_mode=False)\n"
        "print([name for name in ('torch', 'lava', 'numba') if name in sys.modules])"
    )
    assert "simulate" in printed and printed.endswith("[]\n")


def test_compiled_kernels_are_cached_between_runs(trained):
    printed = python(
        "import gc, sys, neurograph; from numba.core.registry import CPUDispatcher\n"
        "neurograph.simulate(sys.argv[1], 'emulator')\n"
        "stats = [each.stats for each in gc.get_objects() if type(each) is CPUDispatcher]\n"
        "print(sum(len(s.cache_hits) for s in stats), sum(len(s.cache_misses) for s in stats))",
        trained.folder,
    )
    hits, misses = map(int, printed.split())
    assert hits >= 2 and misses == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train corra", "neither a file"),
        ("train --recipe nope", "Unknown recipe 'nope'"),
        ("train --set neurons.treshold=1", "neurons.treshold: unknown field"),
        ("train --set neurons.threshold=1e9", "in Lava's units"),
        ("train --set steps", "FIELD=VALUE"),
        ("train --set neurons.hidden=[900000,900000]", "GB is free"),
        ("train --steps 0", "steps"),
        ("train --seed -1", "seed"),
        ("train --split 50/50/50", "add up to 100"),
        ("train --split public", "no split of its own"),
        ("train --device tpu", "Unknown device"),
        ("train --energy-budget 1e-9 --energy-device a100", "is a GPU"),
        ("train --recipe drsgnn --set features.positions=laplacian --inductive", "Laplacian"),
        ("simulate nowhere", "holds no network"),
        ("simulate run --backend tpu", "Unknown back end"),
        ("simulate run --limit 0", "at least 1"),
        ("export run --format onnx --to x", "netx or nir"),
        ("export precomputed --to run/network.safetensors", "belongs to"),
        ("export run --to x.net", "--recipe precomputed"),
        ("export run --to x.nir --format nir", "--recipe precomputed"),
        ("export precomputed --to x.net --limit 3", "--format lava"),
        ("simulate run --layout serial", "--recipe precomputed"),
        ("train --set features.views=[2]", "--recipe precomputed"),
        ("train --set neurons.bias=true", "--recipe precomputed"),
        ("active digits --recipe default", "validation labels"),
    ],
)
def test_bad_input_exits_2_with_one_message(
    folder, precomputed_folder, monkeypatch, arguments, message
):
    monkeypatch.chdir(folder.parent)
    result = cli(*arguments.split())
    assert result.exit_code == 2 and result.stdout == ""
    assert message in result.stderr and result.stderr.count("Error: ") == 1


def test_the_tutorial_runs_as_written(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    script = f'set -e\nneurograph() {{ "{sys.executable}" -m neurograph "$@"; }}\n' + "".join(
        blocks
    )
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    done = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert ": 0 of " in done.stdout
    assert "Verdict" in (tmp_path / "runs/members/report.html").read_text()
    assert len((tmp_path / "predictions.csv").read_text().splitlines()) == 241
