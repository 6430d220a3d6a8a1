"""Every way in which Lava hangs becomes an error, and leaves nothing behind."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from helpers import ROOT, python, random_case

from neurograph import LavaError
from neurograph.targets import layouts, supervisor
from neurograph.targets.blueprint import blueprint
from neurograph.targets.supervisor import LavaWorker
from neurograph.targets.worker import Job

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc and /dev/shm")


def endless_job():
    network, trains = random_case(0, "zero", 1)
    arranged = layouts.arrange(network, trains, None, "abreast")
    return Job(blueprint(arranged.circuit), arranged.sources, 10**6)


class Traces:
    """The descendants of a process, and the shared memory that they have mapped."""

    def __init__(self, pid):
        self.processes = psutil.Process(pid).children(recursive=True)
        maps = (each.path for process in self.processes for each in process.memory_maps())
        self.memory = {Path(path) for path in maps if path.startswith("/dev/shm/psm_")}
        assert len(self.processes) > 5 and self.memory

    def left(self):
        def alive(process):
            try:
                return process.status() != psutil.STATUS_ZOMBIE
            except psutil.NoSuchProcess:
                return False

        return [*filter(alive, self.processes), *filter(Path.exists, self.memory)]

    def assert_gone(self):
        deadline = time.monotonic() + 10
        while self.left() and time.monotonic() < deadline:
            time.sleep(0.05)
        assert self.left() == []


@pytest.mark.parametrize(
    ("victim", "number", "message"),
    [
        ("child", signal.SIGKILL, "ended early: exit code -9"),
        ("child", signal.SIGSTOP, "stalled"),
        ("worker", signal.SIGKILL, "ended early with exit code -9"),
        ("worker", signal.SIGSTOP, "stalled"),
    ],
)
def test_a_killed_or_stalled_process_becomes_an_error(victim, number, message):
    seen = []

    def strike(steps):
        if steps and not seen:
            seen.append(Traces(worker._process.pid))
            newest = max(
                seen[0].processes, key=lambda process: (process.create_time(), process.pid)
            )
            os.kill(newest.pid if victim == "child" else worker._process.pid, number)

    with pytest.raises(LavaError, match=message), LavaWorker() as worker:
        worker.run(endless_job(), strike)
    seen[0].assert_gone()


def test_an_exception_in_a_model_comes_back_with_its_traceback():
    job = endless_job()
    job.sources["input"]["lines"] += 10**6
    with pytest.raises(LavaError, match=r"(?s)run_spk.*IndexError"), LavaWorker() as worker:
        worker.run(job, lambda _: None)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("__init__ = lambda *_: os._exit(7)", "exit code 7"),
        ("run_spk = lambda _: {}['long' * 10**5]", "KeyError: 'longlong"),
    ],
)
def test_a_crash_while_starting_or_with_a_long_message_is_named(model, message, monkeypatch):
    broken = f"import os, neurograph.targets.processes as p; p.EventSourceModel.{model}\n"
    assert "; from" in supervisor._START  # or the job would never end
    monkeypatch.setattr(
        supervisor, "_START", supervisor._START.replace("; from", f"\n{broken}from")
    )
    with pytest.raises(LavaError, match=message), LavaWorker() as worker:
        worker.run(endless_job(), lambda _: None)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_an_interrupted_or_killed_parent(number):
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from targets.test_supervisor import LavaWorker, endless_job\n"
        "with LavaWorker() as worker:\n"
        "    worker.run(endless_job(), lambda steps: steps and print(flush=True))"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=ROOT / "tests", stdout=subprocess.PIPE
    ) as parent:
        assert parent.stdout.readline()
        traces = Traces(parent.pid)
        parent.send_signal(number)
        assert parent.wait(10) == -number
        traces.assert_gone()


def test_a_script_needs_no_main_guard_and_no_torch(folder, tmp_path):
    script = tmp_path / "train.py"
    script.write_text(
        "import sys, neurograph\n"
        "print(neurograph.simulate(sys.argv[1])['lava']['mismatched_spikes'])\n"
        "print([name for name in ('torch', 'lava') if name in sys.modules])"
    )
    assert python(script, folder).split() == ["0", "[]"]


def test_lavas_process_starts_without_the_slow_imports():
    code = (
        "import sys, neurograph.targets.processes, neurograph.targets.worker; print(*sys.modules)"
    )
    assert not {"numba", "torch", "scipy.signal"} & set(python(code).split())
