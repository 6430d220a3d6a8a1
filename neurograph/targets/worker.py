"""The subprocess in which Lava runs: its arguments are a socket and its parent's id.

It leads its own process group. It answers each job with any number of `("steps", n)` messages
and then `("done", records)` or `("error", text)`.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import resource
import signal
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

    from neurograph.targets.layouts import Job

_POLL_SECONDS = 0.1
_REPORT_STEPS = 64
_CHANNEL_SLOTS = 4  # Lava runs in lockstep; its default of 64 only fills shared memory


class Worker:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.lock = threading.Lock()
        self.watched: list[Any] = []  # Lava's child processes while they ought to be running

    def send(self, kind: str, value: object) -> None:
        with self.lock, contextlib.suppress(OSError):
            self.connection.send((kind, value))

    def watch(self, parent: int) -> None:
        """Lava waits for ever on a child that has gone, so look out for that from a thread."""
        while os.getppid() == parent:
            with self.lock:
                ended = next((child for child in self.watched if not child.is_alive()), None)
            if ended is not None:
                raised = getattr(ended, "exception", None)
                cause = raised[1] if raised else f"exit code {ended.exitcode}"
                self.send("error", f"a Lava process ended early: {cause}")
                self.watched = []
            time.sleep(_POLL_SECONDS)
        end_group()

    def run(self, job: Job) -> dict[str, np.ndarray]:
        from neurograph.door import runtime as lava

        source, read = (_wire_chip if job.layout == "chip" else _wire_events)(job)
        config = lava.Loihi2HwCfg() if job.on_loihi else lava.Loihi2SimCfg(select_tag="fixed_pt")
        source.create_runtime(config, compile_config={"pypy_channel_size": _CHANNEL_SLOTS})
        self.watched = list(source.runtime._messaging_infrastructure.actors)
        self.send("steps", 0)
        for done in range(0, job.steps, _REPORT_STEPS):
            steps = min(_REPORT_STEPS, job.steps - done)
            source.run(lava.RunSteps(num_steps=steps))
            self.send("steps", steps)
        records = {name: get() for name, get in read.items()}
        with self.lock:
            self.watched = []
        source.stop()
        return records


def _layers(job: Job) -> list[str]:
    return [name for name, population in job.circuit.populations.items() if population.layer]


def _wire_events(job: Job) -> tuple[Any, dict[str, Any]]:
    import numpy as np

    from neurograph.targets.graph import build
    from neurograph.targets.processes import EventSource, SharedSink

    order = np.argsort(job.times.astype(np.min_scalar_type(job.steps)), kind="stable")
    starts = np.append(0, np.cumsum(np.bincount(job.times, minlength=job.steps)))
    source = EventSource(size=job.circuit.inputs, lines=job.lines[order], starts=starts)
    processes, read = build(job.circuit, source.s_out, graded=job.layout == "abreast"), {}
    for name in _layers(job):
        port = processes[name].s_out
        shape = (job.steps, *port.shape)
        record = np.ndarray(shape, np.int8, mmap.mmap(-1, shape[0] * shape[1]))
        port.connect(SharedSink(record=record).a_in)
        read[name] = record.copy
    return source, read


def _wire_chip(job: Job) -> tuple[Any, dict[str, Any]]:
    import numpy as np

    from neurograph.door import runtime as lava
    from neurograph.targets.graph import build

    spikes = np.zeros((job.steps, job.circuit.inputs), dtype=np.int32)
    spikes[job.times, job.lines] = 1
    source = lava.BufferSource(data=spikes.T)
    onto_chip, off_chip = lava.adapters() if job.on_loihi else (None, None)

    def through(adapter: Any, port: Any) -> Any:
        if adapter is None:
            return port
        process = adapter(shape=port.shape)
        port.connect(process.inp)
        return process.out

    processes, read = build(job.circuit, through(onto_chip, source.s_out)), {}
    for name in _layers(job):
        port = processes[name].s_out
        sink = lava.BufferSink(shape=port.shape, buffer=job.steps)
        through(off_chip, port).connect(sink.a_in)
        read[name] = lambda sink=sink: sink.data.get().T.astype(np.int8)
    return source, read


def end_group() -> None:
    """Python's resource tracker outlives SIGTERM just long enough to unlink the shared memory."""
    if os.fork() == 0:  # stopped members need SIGCONT after SIGTERM has ended this process
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.killpg(0, signal.SIGTERM)
        os.killpg(0, signal.SIGCONT)
        os._exit(0)


def main() -> None:
    worker = Worker(Connection(int(sys.argv[1])))
    threading.Thread(target=worker.watch, args=(int(sys.argv[2]),), daemon=True).start()
    with contextlib.suppress(ValueError):  # Lava opens about ten descriptors a Process
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard % 2**63, 2**16), hard))
    try:
        import neurograph.targets.processes  # noqa: F401  (while the parent prepares the first job)
        from neurograph.door.runtime import forget_processes

        while True:
            worker.send("done", worker.run(worker.connection.recv()))
            forget_processes()
    except Exception:
        worker.send("error", traceback.format_exc())
    # Exiting normally would wait on Lava's children. The parent ends the group, or `watch` does.
    threading.Event().wait()
