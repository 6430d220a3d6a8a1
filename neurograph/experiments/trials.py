"""Running many experiments in worker processes, each result stored as soon as it is known."""

import json
import shutil
import statistics
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

from neurograph.data import Data, Graph, load
from neurograph.data.graph import VALUED, fingerprint
from neurograph.features.cache import caching
from neurograph.features.cleaning import cleaned
from neurograph.storage.folders import locked
from neurograph.support import errors, files, progress
from neurograph.support.workers import cores, submit, workers

Result = dict[str, Any]


class Task(Protocol):
    def identity(self) -> str:
        """Differs whenever the result would."""

    def run(self) -> Result: ...


def announced(data: Data) -> Any:
    """Says what was taken as what, and gives the data as networks may see it."""
    for line in data.notes:
        progress.note(line)
    return cleaned(data)


@lru_cache(maxsize=1)
def cached_graph(data: str, reading: str = "{}") -> Data:
    """`reading` is `load`'s options as JSON."""
    return announced(load(data, **json.loads(reading)))


@lru_cache
def data_identity(data: str, reading: str = "{}") -> tuple[str, str, str]:
    graph = cached_graph(data, reading)
    parts = vars(graph.split).values() if graph.split else ()
    targets = graph.values if isinstance(graph, Graph) and graph.task in VALUED else graph.labels
    return graph.name, graph.task, fingerprint(*graph.contents, targets, *parts)


def _name(task: Task) -> str:
    return f"{fingerprint(task.identity())[:20]}.json"


def _forget() -> None:
    """Files may have changed since they were last read."""
    cached_graph.cache_clear()
    data_identity.cache_clear()


def _attempt(task: Task, name: str, features: Path) -> bytes | str:
    """The task's result as JSON, or what went wrong."""
    import torch

    torch.set_num_threads(1)  # so that sums round alike on every worker
    try:
        if _name(task) != name:
            _forget()
        if _name(task) != name:
            return "its worker has other data or another recipe under the same name"
        started = time.perf_counter()
        with caching(features):
            return files.to_json({**task.run(), "seconds": time.perf_counter() - started})
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def _attempt_all(
    pending: dict[Path, Task], features: Path, jobs: int, scheduler: str | None
) -> Iterator[tuple[Path, bytes | str]]:
    """A local worker that dies takes its pool down, so the tasks that it left are tried singly."""
    left = dict(pending)
    with workers(jobs, scheduler) as pool:
        futures = {
            submit(pool, _attempt, task, path.name, features): path
            for path, task in pending.items()
        }
        for future in as_completed(futures):
            failure = "it was cancelled" if future.cancelled() else future.exception()
            if not isinstance(failure, BrokenExecutor):
                del left[futures[future]]
                yield futures[future], str(failure) if failure else future.result()
    for path, task in left.items():
        if len(pending) == 1:
            yield path, "its process died; it may have run out of memory"
        else:
            yield from _attempt_all({path: task}, features, 1, None)


def run_tasks(
    tasks: Sequence[Task], folder: Path, jobs: int | None = None, scheduler: str | None = None
) -> list[Result]:
    """Each task's result, or {"error": cause}. Results already in `folder` are not made again.

    With `jobs` = 0 nothing is run, and missing results are errors.
    """
    _forget()
    paths = [folder / "trials" / _name(task) for task in tasks]
    pending = {path: task for path, task in zip(paths, tasks, strict=True) if not path.exists()}
    faults = dict.fromkeys(pending, "not run")
    if pending and jobs != 0:
        features = folder.resolve() / f"{files.HIDDEN}-features"
        jobs = min(jobs or cores(), len(pending))
        with locked(folder), progress.bar("Trials", len(pending)) as advance:
            for path, outcome in _attempt_all(pending, features, jobs, scheduler):
                if isinstance(outcome, bytes):
                    files.write({path: outcome})
                    del faults[path]
                else:
                    faults[path] = outcome
                    progress.note(f"{pending[path]} failed: {outcome}")
                advance(1)
            shutil.rmtree(features, ignore_errors=True)
    return [{"error": faults[path]} if path in faults else _stored(path) for path in paths]


def _stored(path: Path) -> Result:
    with errors.reading(path):
        return json.loads(path.read_bytes())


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
