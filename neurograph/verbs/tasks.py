"""Running many experiments in worker processes, each result stored as soon as it is known."""

from __future__ import annotations

import json
import statistics
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

from neurograph import files, progress
from neurograph.data import Graph, load
from neurograph.data.graph import fingerprint
from neurograph.runs import locked

_THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")

Result = dict[str, Any]


class Task(Protocol):
    def identity(self) -> str:
        """Differs whenever the result would."""

    def run(self) -> Result: ...


@lru_cache(maxsize=1)
def cached_graph(data: str, reading: str = "{}") -> Graph:
    """`reading` is `load`'s options as JSON."""
    return load(data, **json.loads(reading))


@lru_cache
def data_identity(data: str, reading: str = "{}") -> tuple[str, str]:
    graph = cached_graph(data, reading)
    parts = vars(graph.split).values() if graph.split else ()
    return graph.name, fingerprint(graph.adjacency, graph.features, graph.labels, *parts)


def _attempt(task: Task, path: Path) -> str | None:
    """Store the task's result, or return what went wrong."""
    try:
        started = time.perf_counter()
        result = {**task.run(), "seconds": time.perf_counter() - started}
        files.write({path: files.to_json(result)})
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def _attempt_all(pending: dict[Path, Task], jobs: int) -> Iterator[tuple[Path, str | None]]:
    """A worker that dies takes its pool down, so the tasks that it left are tried one by one."""
    threads = dict.fromkeys(_THREADS, str(max(cpu_count() // jobs, 1)))
    left = dict(pending)
    pool = ProcessPoolExecutor(jobs, env=threads)
    try:
        futures = {pool.submit(_attempt, task, path): path for path, task in pending.items()}
        for future in as_completed(futures):
            if not isinstance(future.exception(), BrokenExecutor):
                del left[futures[future]]
                yield futures[future], future.result()
    finally:
        pool.shutdown(kill_workers=True)
    for path, task in left.items():
        if len(pending) == 1:
            yield path, "its process died; it may have run out of memory"
        else:
            yield from _attempt_all({path: task}, 1)


def run_tasks(tasks: Sequence[Task], folder: Path, jobs: int | None = None) -> list[Result]:
    """Each task's result, or {"error": cause}. Results already in `folder` are not made again.

    With `jobs` = 0 nothing is run, and missing results are errors.
    """
    cached_graph.cache_clear()  # files may have changed since the last call
    data_identity.cache_clear()
    paths = [folder / "trials" / f"{fingerprint(task.identity())[:20]}.json" for task in tasks]
    pending = {path: task for path, task in zip(paths, tasks, strict=True) if not path.exists()}
    errors: dict[Path, str | None] = dict.fromkeys(pending, "not run")
    if pending and jobs != 0:
        with locked(folder), progress.bar("Trials", len(pending)) as advance:
            for path, errors[path] in _attempt_all(pending, min(jobs or cpu_count(), len(pending))):
                if errors[path]:
                    progress.note(f"{pending[path]} failed: {errors[path]}")
                advance(1)
    return [
        {"error": errors[path]} if errors.get(path) else json.loads(path.read_bytes())
        for path in paths
    ]


def spread(values: Iterable[float]) -> dict[str, float] | None:
    """The mean and the sample standard deviation."""
    found = list(values)
    if not found:
        return None
    return {
        "mean": statistics.fmean(found),
        "deviation": statistics.stdev(found) if found[1:] else 0.0,
    }


def leaves(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from leaves(value, f"{prefix}{key}.")
        elif isinstance(value, int | float):
            yield prefix + key, value


def aggregate(results: Iterable[Result]) -> dict[str, Any]:
    """The `spread` of every number over the good trials, under keys such as `accuracy.test`."""
    done = [dict(leaves(result)) for result in results if "error" not in result]
    keys = dict.fromkeys(key for each in done for key in each)
    return {
        "trials": len(done),
        **{key: spread(each[key] for each in done if key in each) for key in keys},
    }
