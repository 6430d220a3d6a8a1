"""`report`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from neurograph.evaluation.repricing import devices_of, repriced
from neurograph.reports.page import as_csv, render
from neurograph.storage.folders import REPORT, spare
from neurograph.storage.runs import Run, open_run
from neurograph.support import files, ownership
from neurograph.support.errors import InputError

REPRICED = "repriced.json"


def _priced(run: Run, profiles: Sequence[str | Path], chip: str | Path | None) -> Run:
    if "load" in run.report and not profiles and chip is None:
        return run
    devices = devices_of(run.report, profiles, chip)
    return replace(run, report=repriced(run.network, run.test, run.report, devices))


def report(
    *runs: Run | str | Path,
    to: str | Path | None = None,
    overwrite: bool = False,
    profiles: Sequence[str | Path] = (),
    energy_device: str | Path | None = None,
) -> dict[str, Any]:
    """Write one HTML page for the runs, with a JSON and a CSV file of the same name beside it.

    By default one run's page goes into its folder, and several runs' into comparison.html.
    `overwrite` gives up a user's file only where `to` names it.

    With `profiles` or an `energy_device` the runs are priced again, as are those from before
    version 0.3. A run's own report.json stays as it is, and repriced.json is written beside it.
    """
    stored = [open_run(run) for run in runs]
    opened = [_priced(run, profiles, energy_device) for run in stored]
    if not opened:
        raise InputError("Give at least one run.")
    single = opened[0].folder if len(opened) == 1 else None
    page = Path(to) if to else single / "report.html" if single else Path("comparison.html")
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The page's name must end in .html, and {page} does not.")
    result = opened[0].report if len(opened) == 1 else {"runs": [run.report for run in opened]}
    data, table = page.with_suffix(".json"), page.with_suffix(".csv")
    spare(page, ownership.PAGE, overwrite if to else None)
    spare(table, ownership.REPORT_CSV)
    contents = {page: render(opened), table: as_csv(opened)}
    own = single is not None and data.resolve() == (single / REPORT).resolve()
    if not own or opened[0] is not stored[0]:
        data = data.with_name(REPRICED) if own else data
        spare(data, ownership.REPORT_JSON)
        contents[data] = files.to_json(result)
    files.write(contents)
    return {**result, "files": [str(path) for path in (page, data, table)]}
