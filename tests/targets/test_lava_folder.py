"""The exported folder, run by an interpreter that cannot import neurograph.

That is `$STOCK_LAVA_PYTHON` where it is set, as in CI, to one with Lava's own pins.
"""

import ast
import os
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT, cli_json, tangled_case

import neurograph
from neurograph.network.emulator import emulate
from neurograph.targets.lava_folder import lava_files
from neurograph.targets.target import Input

ALONE = """
import runpy, sys

class Absent:
    def find_spec(self, name, *_):
        if name in ("neurograph", "torch", "numba"):
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Absent())
sys.argv = ["run.py", "out.npz"]
runpy.run_path("run.py", run_name="__main__")
"""


def run_folder(folder):
    interpreter = os.environ.get("STOCK_LAVA_PYTHON", sys.executable)
    subprocess.run([interpreter, "-c", ALONE], cwd=folder, check=True)
    return np.load(folder / "out.npz")


@pytest.mark.parametrize(
    ("name", "limit"),
    [("default", None), ("default", 30), ("format1-drsgnn", 6), ("format2-images", 6)],
)
def test_a_folder_gives_the_trained_spikes(trained, name, limit, tmp_path):
    run = trained if name == "default" else neurograph.open_run(ROOT / "tests/stored" / name)
    flags = ["--limit", limit] * bool(limit)
    cli_json("export", run.folder, "--format=lava", "--to", tmp_path / "lava", *flags)
    found = run_folder(tmp_path / "lava")
    assert found["output"].any() and found["output"].dtype == np.int8
    assert np.array_equal(found["output"], run.test.spikes[:limit])
    assert np.array_equal(found["nodes"], run.test.nodes[:limit])


def test_negative_spikes_and_waves_of_nodes_survive(tmp_path):
    network, trains, _ = tangled_case(2, "negative", on_graph=False)
    for name, contents in lava_files(network, Input(trains), np.arange(9)).items():
        (tmp_path / name).write_bytes(contents.replace(b"= 40_000_000", b"= 500"))
    expected = emulate(network, trains).output()
    assert expected.min() < 0 and np.array_equal(run_folder(tmp_path)["output"], expected)


def test_the_script_defines_no_process_of_its_own():
    tree = ast.parse((ROOT / "neurograph/door/script.py").read_text())
    assert not any(isinstance(node, ast.ClassDef) for node in ast.walk(tree))
