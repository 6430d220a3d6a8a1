"""What a process sets up, and what it leaves out, before it does any work."""

import os
import sys

import pytest
import torch
from helpers import ROOT, python

from neurograph.support import threads
from neurograph.support.imports import postponed
from neurograph.training import optimisers


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "800000 100000"}, 3),
        ("3:cpu,cpuacct:/docker/x\n2:memory:/", {"cpu,cpuacct/cpu.cfs_quota_us": "20000"}, 1),
        ("3:cpu,cpuacct:/", {"cpu,cpuacct/cpu.cfs_quota_us": "-1"}, 64),
        (None, {}, 64),
    ],
)
def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch, groups, files, expected):
    monkeypatch.setattr(threads, "_visible", lambda: 64)
    files = {"cpu,cpuacct/cpu.cfs_period_us": "100000", **files}
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert threads.cores(tmp_path) == expected


def test_thread_defaults_follow_the_quota_and_leave_the_users_settings(monkeypatch):
    monkeypatch.setattr(threads, "_visible", lambda: 64)
    monkeypatch.setattr(threads, "cores", lambda: 3)
    monkeypatch.setattr(threads, "sys", type("Fresh", (), {"modules": {}}))
    monkeypatch.setattr(os, "environ", {"OMP_WAIT_POLICY": "active", "MKL_NUM_THREADS": "5"})
    threads.set_defaults()
    assert [os.environ[name] for name in threads.COUNTS] == ["3", "5", "3", "3"]
    assert os.environ["OMP_WAIT_POLICY"] == "active" and "GOMP_SPINCOUNT" not in os.environ


def test_a_postponed_module_is_imported_when_it_is_used(monkeypatch, tmp_path):
    (tmp_path / "slow").mkdir()
    (tmp_path / "slow/__init__.py").write_text("def double(x): return 2 * x")
    (tmp_path / "slow/inner.py").write_text("VALUE = 3")
    monkeypatch.syspath_prepend(tmp_path)
    with postponed("slow", "slow.inner"):
        import slow.inner as first
        from slow import double, inner
    assert "slow" not in sys.modules
    assert double(inner.VALUE) == 6 and first.VALUE == 3 and "slow.inner" in sys.modules


@pytest.mark.parametrize("name", ["Adam", "LBFGS"])
def test_an_optimiser_takes_torchs_own_steps(name):
    found = []
    for home in optimisers, torch.optim:
        weights = torch.arange(4.0).requires_grad_()
        optimiser = getattr(home, name)([weights], 0.1)

        def loss(weights=weights, optimiser=optimiser):
            optimiser.zero_grad()
            (total := (weights - 1.5).pow(4).sum()).backward()
            return total

        optimiser.step(loss)
        found.append(weights.detach())
    assert torch.equal(*found) and found[0][0] > 0


@pytest.mark.skipif(sys.platform != "linux", reason="sets an affinity")
def test_training_on_one_core_takes_one_thread_and_no_needless_library():
    code = """
import os, sys
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import neurograph
from helpers import QUICK, toy_graph
neurograph.train(toy_graph(), changes=QUICK, baselines=True, device="cpu")
import numba, torch
assert numba.get_num_threads() == torch.get_num_threads() == 1
print(*{"torch._dynamo", "torch_geometric", "matplotlib"} & set(sys.modules))
"""
    plain = {
        k: v for k, v in os.environ.items() if not k.startswith(("OMP_", "GOMP_", *threads.COUNTS))
    }
    assert python(code, env=plain, cwd=ROOT / "tests").split() == []
