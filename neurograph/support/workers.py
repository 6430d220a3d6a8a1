"""Where work runs: in local processes, or on the workers of a Dask scheduler."""

import os
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from neurograph.support.errors import InputError
from neurograph.support.threads import COUNTS
from neurograph.support.threads import cores as cores

_CONNECT_SECONDS, _WORKER_SECONDS = 10, 120
_IN_FLIGHT = 64  # shards that a cluster holds at once
_TURN = threading.Lock()


def _in_turn[T](folder: Path, function: Callable[..., T], *arguments: Any) -> T:
    """A Dask worker may have several threads, and torch's random numbers belong to the process.

    Paths mean what they meant to the caller, if the worker has the caller's folder.
    """
    with _TURN:
        own = Path.cwd()
        with suppress(OSError):
            os.chdir(folder)
        try:
            return function(*arguments)
        finally:
            os.chdir(own)


def submit[T](pool: Executor, function: Callable[..., T], *arguments: Any) -> Future[T]:
    return pool.submit(_in_turn, Path.cwd(), function, *arguments)


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, TimeoutError
    except ImportError as error:
        raise InputError("A scheduler needs Dask; install neurograph[cluster].") from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        if not client.nthreads():
            problem = f"The Dask scheduler at {address} has no workers"
            warnings.warn(f"{problem}; waiting up to {_WORKER_SECONDS} s for one.", stacklevel=1)
            try:  # a task, since an adaptive cluster starts workers only for those
                client.submit(int).result(_WORKER_SECONDS)
            except TimeoutError as error:
                raise InputError(f"{problem}; start one with `dask worker {address}`.") from error
        yield client.get_executor(pure=False)


@contextmanager
def workers(jobs: int, scheduler: str | None = None) -> Iterator[Executor]:
    """Dask gives the work of a worker that dies to another; a local pool breaks."""
    if scheduler is not None:
        with _cluster(scheduler) as pool:
            yield pool
        return
    from joblib.externals.loky import ProcessPoolExecutor

    # loky replaces a worker whose memory has grown, between two tasks, and warns of it.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")
    local = ProcessPoolExecutor(jobs, env=dict.fromkeys(COUNTS, str(max(cores() // jobs, 1))))
    try:
        yield local
    finally:
        local.shutdown(kill_workers=True)


def in_order[T](
    function: Callable[[Any], T], shards: Iterable[Any], jobs: int, scheduler: str | None
) -> Iterator[T]:
    """`map`, with a bounded number of shards under way. One job runs in this process."""
    if jobs < 1:
        raise InputError(f"Jobs must be at least 1, not {jobs}.")
    if jobs == 1 and scheduler is None:
        yield from map(function, shards)
        return
    waiting: deque[Future[T]] = deque()
    with workers(jobs, scheduler) as pool:
        for shard in shards:
            waiting.append(submit(pool, function, shard))
            if len(waiting) > (_IN_FLIGHT if scheduler else 2 * jobs):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
