"""Runs Lava in a subprocess, and turns every way in which it can hang into an error."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from multiprocessing import Pipe
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

import psutil

from neurograph.support.errors import LavaError

if TYPE_CHECKING:
    from neurograph.targets.worker import Job, Records

IDLE_SECONDS = 4.0  # this long with no message and no processor time is a stall
SILENT_SECONDS = 120.0  # this long with no message is one however busy the processes are
_BUSY_SHARE = 0.02
_POLL_SECONDS = 0.1
_GRACE_SECONDS = 3.0


class LavaWorker:
    """A context manager. Leaving it, for any reason, ends every process that Lava started."""

    def __init__(self) -> None:
        self.meanwhile: list[Callable[[], object]] = []  # work to do while the next job runs

    def __enter__(self) -> LavaWorker:
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, str(theirs.fileno()), str(os.getpid()), *sys.path],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                env={**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            )
        return self

    def __exit__(self, *_: object) -> None:
        self._signal(signal.SIGTERM)
        self._signal(signal.SIGCONT)
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._members() and time.monotonic() < deadline:
            time.sleep(0.005)
        self._signal(signal.SIGKILL)
        self._process.wait()
        self._connection.close()

    def run(self, job: Job, advance: Callable[[int], object]) -> Records:
        """`advance` is told of finished steps."""
        messages: SimpleQueue[tuple[str, Any]] = SimpleQueue()
        # Either direction of the socket can block on a stalled worker, so a thread talks to it.
        threading.Thread(target=self._converse, args=(job, messages), daemon=True).start()
        while self.meanwhile:
            self.meanwhile.pop()()
        heard = checked = time.monotonic()
        used = None
        while True:
            try:
                kind, value = messages.get(timeout=_POLL_SECONDS)
            except Empty:
                kind, value = "", None
            now = time.monotonic()
            if kind == "done":
                return value
            if kind == "error":
                raise LavaError(f"The Lava runtime failed: {value}")
            if kind == "steps":
                advance(value)
                heard, checked, used = now, now, None
            elif self._process.poll() is not None:
                code = self._process.returncode
                raise LavaError(f"The Lava runtime ended early with exit code {code}.")
            elif now - checked > (1 if used is None else IDLE_SECONDS):
                before, used, checked = used, self._processor_seconds(), now
                idle = before is not None and abs(used - before) < _BUSY_SHARE * IDLE_SECONDS
                # A host that waits for a chip or for its queue is idle too.
                if not job.on_loihi and (idle or now - heard > SILENT_SECONDS):
                    raise LavaError(f"The Lava runtime stalled for {now - heard:.0f} s.")

    def _converse(self, job: Job, messages: SimpleQueue[tuple[str, Any]]) -> None:
        with contextlib.suppress(OSError, EOFError):  # `run` sees the worker's end for itself
            self._connection.send(job)
            kind = "steps"
            while kind == "steps":
                kind, value = self._connection.recv()
                messages.put((kind, value))

    def _signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)

    def _members(self) -> list[psutil.Process]:
        members = []
        for pid in psutil.pids():
            with contextlib.suppress(OSError, psutil.Error):
                if pid and os.getpgid(pid) == self._process.pid:
                    process = psutil.Process(pid)
                    members += [process] * (process.status() != psutil.STATUS_ZOMBIE)
        return members

    def _processor_seconds(self) -> float:
        seconds = 0.0
        for process in self._members():
            with contextlib.suppress(psutil.Error):
                seconds += sum(process.cpu_times()[:2])
        return seconds


_SHARED: ContextVar[LavaWorker | None] = ContextVar("worker", default=None)


@contextlib.contextmanager
def lava_worker() -> Iterator[LavaWorker]:
    """A worker for this block, which blocks inside it share. It imports Lava in the meantime."""
    if shared := _SHARED.get():
        yield shared
        return
    with LavaWorker() as worker, _SHARED.set(worker):
        yield worker


# The worker sees the modules that the parent sees, and never runs the parent's script.
_START = (
    "import gc, sys; gc.disable(); sys.path[:] = sys.argv[3:]; "
    "from neurograph.targets.worker import main; main()"
)
