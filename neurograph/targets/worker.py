"""The subprocess in which Lava runs: its arguments are a socket and its parent's id.

It leads its own process group. It answers each job with any number of `("steps", n)` messages
and then `("done", records)` or `("error", text)`.
"""

from __future__ import annotations

import contextlib
import gc
import math
import mmap
import os
import resource
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from neurograph.targets.stock_ends import StockEnds

if TYPE_CHECKING:
    from neurograph.targets.blueprint import Blueprint, Source

_POLL_SECONDS = 0.1
_REPORT_STEPS = 64
_CHANNEL_SLOTS = 4  # Lava runs in lockstep; its default of 64 only fills shared memory


class Probe(NamedTuple):
    """Reads a population's `u` or `v` at the end of some of Lava's steps, which count from 1."""

    population: str
    variable: str
    times: range


@dataclass(frozen=True)
class Job:
    """One Lava run."""

    blueprint: Blueprint
    sources: dict[str, Source]
    steps: int
    probes: tuple[Probe, ...] = ()
    stock: bool = False  # whether the sources and sinks are Lava's own too
    on_loihi: bool = False
    sinks: tuple[str, ...] | None = None  # the populations whose spikes are taken; by default all


class Records(NamedTuple):
    spikes: dict[str, np.ndarray]  # each population's, as (Lava steps, neurons)
    states: dict[Probe, np.ndarray]  # as (times, neurons)


class Worker:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.lock = threading.Lock()
        self.watched: Any = None  # a Process, while its runtime ought to be starting or running

    def send(self, kind: str, value: object) -> None:
        with self.lock, contextlib.suppress(OSError):
            self.connection.send((kind, value))

    def watch(self, parent: int) -> None:
        """Lava waits for ever on a child that has gone, so look out for that from a thread."""
        while os.getppid() == parent:
            with self.lock:
                cause = next(filter(None, map(_failure, _actors(self.watched))), None)
            if cause:
                self.send("error", f"a Lava process ended early: {cause}")
                self.watched = None
            time.sleep(_POLL_SECONDS)
        end_group()

    def run(self, job: Job) -> None:
        from neurograph.door import runtime as lava
        from neurograph.door.script import connect
        from neurograph.targets.processes import SharedSparse

        ends = StockEnds(job.steps, job.on_loihi) if job.stock else _SharedEnds(job)
        sources = {name: ends.source(each) for name, each in job.sources.items()}
        ports = {name: port for name, (_, port) in sources.items()}
        made = connect(job.blueprint, ports, SharedSparse=SharedSparse)
        taken = job.blueprint["populations"] if job.sinks is None else job.sinks
        spikes = {name: ends.sink(made[name].s_out) for name in taken}
        states = {
            each: ends.probe(getattr(made[each.population], each.variable), each.times)
            for each in job.probes
        }
        source = self.watched = sources["input"][0]
        config = lava.Loihi2HwCfg() if job.on_loihi else lava.Loihi2SimCfg(select_tag="fixed_pt")
        source.create_runtime(config, compile_config={"pypy_channel_size": _CHANNEL_SLOTS})
        self.send("steps", 0)
        stops = sorted({*range(0, job.steps, _REPORT_STEPS), *ends.pauses, job.steps})
        for done, stop in pairwise(stops):
            source.run(lava.RunSteps(num_steps=stop - done))
            for read in ends.pauses.get(stop, ()):
                read()
            self.send("steps", stop - done)
        records = Records(
            {name: get() for name, get in spikes.items()},
            {probe: get() for probe, get in states.items()},
        )
        with self.lock:
            self.watched = None
        self.send("done", records)
        source.stop()


def _actors(process: Any) -> list[Any]:
    """The children that Lava has started so far for a Process."""
    messaging = process and process.runtime and process.runtime._messaging_infrastructure
    return list(messaging.actors) if messaging else []


def _failure(actor: Any) -> str | None:
    """A child with a long traceback lives until that is read."""
    alive = actor.is_alive()
    if actor.exception:
        return str(actor.exception[1])
    return None if alive else f"exit code {actor.exitcode}"


class _SharedEnds:
    """Sources of events, and sinks that write to shared memory. Each gives a way to read it."""

    def __init__(self, job: Job) -> None:
        self.job, self.pauses = job, dict[int, list[Callable[[], None]]]()

    def source(self, spikes: Source) -> tuple[Any, Any]:
        """The Process and its port."""
        from neurograph.targets.processes import EventSource

        times, steps = spikes["times"], self.job.steps
        lines = spikes["lines"][np.argsort(times.astype(np.min_scalar_type(steps)), kind="stable")]
        starts = np.append(0, np.cumsum(np.bincount(times, minlength=steps)))
        source = EventSource(size=spikes["size"], lines=lines, starts=starts)
        return source, source.s_out

    def sink(self, port: Any) -> Callable[[], np.ndarray]:
        from neurograph.targets.processes import SharedSink

        record = _shared((self.job.steps, *port.shape), "int8")
        port.connect(SharedSink(record=record).a_in)
        return record.copy

    def probe(self, variable: Any, times: range) -> Callable[[], np.ndarray]:
        from neurograph.targets.processes import SharedProbe

        record = _shared((len(times), *variable.shape), "int32")
        SharedProbe(record=record, times=times).state.connect_var(variable)
        return record.copy


def _shared(shape: tuple[int, ...], dtype: str) -> np.ndarray:
    return np.ndarray(shape, dtype, mmap.mmap(-1, math.prod(shape) * np.dtype(dtype).itemsize))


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

        gc.freeze()  # so that no collection, here or in a fork, visits what the imports made
        gc.enable()
        while True:
            worker.run(worker.connection.recv())
            forget_processes()
    except Exception:
        worker.send("error", traceback.format_exc())
    # Exiting normally would wait on Lava's children. The parent ends the group, or `watch` does.
    threading.Event().wait()
