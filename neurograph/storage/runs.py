"""A finished run and its folder."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from neurograph.evaluation.evidence import Evidence
from neurograph.evaluation.report import Report
from neurograph.network import Network
from neurograph.network.emulator import emulate
from neurograph.spikes import SpikeTrains
from neurograph.storage import migrations
from neurograph.storage.contents import (
    pack_classifier,
    pack_evidence,
    read_classifier,
    read_evidence,
)
from neurograph.storage.folders import CHECKPOINT, NETWORK, PAGES, REPORT, TEST, claim
from neurograph.support import files, ownership
from neurograph.support.errors import InputError
from neurograph.training.classifier import Classifier

_CHECKED = 1000  # test samples


@dataclass
class Run:
    classifier: Classifier
    test: Evidence
    report: Report  # what report.json holds
    folder: Path | None = None

    def __repr__(self) -> str:
        report, task = self.report, self.classifier.task
        parts = [f"Run on {report['data']['name']}"]
        if "score" in report:
            parts.append(f"test {task.metric_title} {task.shown(report['score']['test'])}")
        if "lava" in report and not report["lava"]["passed"]:
            parts.append("FAILED on Lava")
        return f"<{', '.join(parts)}, in {self.folder or 'memory'}>"

    def _repr_html_(self) -> str:
        """Jupyter asks the run itself, so this alone reaches forward to the reports."""
        return str(import_module("neurograph.reports.notebook").card(self))

    @property
    def network(self) -> Network:
        return self.classifier.network

    @property
    def trains(self) -> SpikeTrains:
        """The input spikes of the test nodes."""
        return self.test.trains

    def write(self, folder: Path) -> None:
        """Into a folder that `claim` holds."""
        contents = {
            REPORT: files.to_json(self.report),
            TEST: pack_evidence(self.test),
            NETWORK: pack_classifier(self.classifier),
        }
        files.write({folder / name: data for name, data in contents.items()})
        for stale, mark in {CHECKPOINT: ownership.ARRAYS, **PAGES}.items():
            if ownership.is_ours(folder / stale, mark):
                (folder / stale).unlink()

    def save(self, folder: str | Path, overwrite: bool = False) -> Run:
        """Store the run, and return it as the run of that folder."""
        with claim(Path(folder), overwrite):
            self.write(Path(folder))
        return replace(self, folder=Path(folder))

    def save_report(self) -> None:
        """Update report.json, unless the folder is read-only, busy or holds another run by now."""
        if self.folder is not None:
            with suppress(InputError), claim(self.folder, overwrite=True):
                if _read_report(self.folder)["id"] == self.report["id"]:
                    files.write({self.folder / REPORT: files.to_json(self.report)})


def _read_report(folder: Path) -> Report:
    try:
        report = migrations.report(json.loads((folder / REPORT).read_bytes()))
        TypeAdapter(Report).validate_python(report)
    except (OSError, AttributeError, KeyError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split()[:12])
        raise InputError(
            f"{folder / REPORT} is unreadable or incomplete ({cause}); restore it or train again."
        ) from error
    return report  # type: ignore[return-value]


def _finished(folder: Path) -> Path:
    if not (folder / NETWORK).is_file():
        unfinished = (folder / CHECKPOINT).is_file()
        fix = "repeat the command that began it" if unfinished else "give the --out of a run"
        raise InputError(f"{folder} holds no {NETWORK}; {fix}.")
    return folder


def _unchanged(folder: Path, classifier: Classifier) -> Classifier:
    """Formats 1 and 2 have no checksum, but the network must still fire the stored spikes.

    Whether it was trained with edges is only in the report.
    """
    if (folder / TEST).exists():
        test = read_evidence(folder / TEST, classifier).first(classifier.network, _CHECKED)
        fired = emulate(classifier.network, *test.given).output(test.places)
        if not np.array_equal(fired, test.spikes):
            raise InputError(
                f"{folder / NETWORK} is damaged, or else {TEST} is: the network does not fire the "
                "stored spikes. Restore them from a copy, or train again."
            )
    if classifier.ranges is None or not (folder / REPORT).exists():
        return classifier
    isolated = 0.5 if _read_report(folder)["data"].get("edges") else 1.0
    return replace(classifier, ranges=replace(classifier.ranges, isolated=isolated))


def open_classifier(run: Run | str | Path) -> Classifier:
    if isinstance(run, Run):
        return run.classifier
    classifier, version = read_classifier(_finished(Path(run)) / NETWORK)
    return _unchanged(Path(run), classifier) if version < 3 else classifier


def open_run(run: Run | str | Path) -> Run:
    """Open a stored run, of any release's format.

    Args:
        run: Its folder. A `Run` is returned as it is.
    """
    if isinstance(run, Run):
        return run
    folder = Path(run)
    classifier = open_classifier(folder)
    return Run(classifier, read_evidence(folder / TEST, classifier), _read_report(folder), folder)
