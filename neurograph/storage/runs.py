"""A finished run and its folder."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from neurograph.classifier import Classifier
from neurograph.network import Network
from neurograph.spikes import SpikeTrains
from neurograph.storage import files
from neurograph.storage.folders import CHECKPOINT, NETWORK, PAGES, REPORT, TEST, claim
from neurograph.support.errors import InputError


@dataclass(frozen=True)
class Evidence:
    """The test nodes, and what the trained SLAYER model fired for them."""

    rates: sparse.csr_matrix
    nodes: np.ndarray
    labels: np.ndarray
    spikes: np.ndarray  # (nodes, classes, steps)

    def to_bytes(self) -> bytes:
        rates = {name: getattr(self.rates, name) for name in ("data", "indices", "indptr")}
        return files.pack({**vars(self), **rates, "rates": np.array(self.rates.shape)}, {})

    @classmethod
    def read(cls, path: Path) -> Evidence:
        arrays, _ = files.unpack(path)
        try:
            parts = tuple(arrays.pop(name) for name in ("data", "indices", "indptr"))
            rates = sparse.csr_matrix(parts, shape=tuple(arrays.pop("rates")))
            rates.check_format()  # the kernels trust these indices
            return cls(rates, **arrays)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} does not hold a run's test nodes: {error}") from error


@dataclass
class Run:
    classifier: Classifier
    test: Evidence
    report: dict[str, Any]  # what report.json holds
    folder: Path | None = None

    def __repr__(self) -> str:
        name, accuracy = self.report["data"]["name"], self.report["accuracy"]["test"]
        return f"<Run on {name}, test accuracy {accuracy:.2%}, in {self.folder or 'memory'}>"

    @property
    def network(self) -> Network:
        return self.classifier.network

    @cached_property
    def trains(self) -> SpikeTrains:
        """The input spikes of the test nodes."""
        return self.classifier.encode(self.test.rates, self.test.nodes)

    def write(self, folder: Path) -> None:
        """Into a folder that `claim` holds."""
        contents = {
            REPORT: files.to_json(self.report),
            TEST: self.test.to_bytes(),
            NETWORK: self.classifier.to_bytes(),
        }
        files.write({folder / name: data for name, data in contents.items()})
        for stale in CHECKPOINT, *PAGES:
            (folder / stale).unlink(missing_ok=True)

    def save(self, folder: str | Path, overwrite: bool = False) -> Run:
        """Store the run, and return it as the run of that folder."""
        with claim(Path(folder), overwrite):
            self.write(Path(folder))
        return replace(self, folder=Path(folder))

    def save_report(self) -> None:
        """Update report.json, unless the folder is read-only, busy or holds another run by now."""
        if self.folder is not None:
            with suppress(InputError), claim(self.folder, overwrite=True):
                if _read_report(self.folder).get("id") == self.report["id"]:
                    files.write({self.folder / REPORT: files.to_json(self.report)})


def _read_report(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / REPORT).read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"Cannot read {folder / REPORT}: {error}") from error


def _finished(folder: Path) -> Path:
    if not (folder / NETWORK).is_file():
        unfinished = (folder / CHECKPOINT).is_file()
        fix = "repeat the command that began it" if unfinished else "give the --out of a run"
        raise InputError(f"{folder} holds no {NETWORK}; {fix}.")
    return folder


def open_classifier(run: Run | str | Path) -> Classifier:
    return (
        run.classifier if isinstance(run, Run) else Classifier.read(_finished(Path(run)) / NETWORK)
    )


def open_run(run: Run | str | Path) -> Run:
    """The run stored in a folder."""
    if isinstance(run, Run):
        return run
    folder = Path(run)
    return Run(open_classifier(folder), Evidence.read(folder / TEST), _read_report(folder), folder)
