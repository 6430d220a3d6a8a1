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
from neurograph.support.keywords import Repeated, also, several

REPRICED = "repriced.json"


def _priced(run: Run, profiles: Sequence[str | Path], chip: str | Path | None) -> Run:
    if "load" in run.report and not profiles and chip is None:
        return run
    devices = devices_of(run.report, profiles, chip)
    return replace(run, report=repriced(run.network, run.test, run.report, devices))


@also(profiles="profile")
def report(
    *runs: Run | str | Path,
    to: str | Path | None = None,
    overwrite: bool = False,
    profile: Repeated = (),
    energy_device: str | Path | None = None,
) -> dict[str, Any]:
    """Write one HTML page for the runs, with a JSON and a CSV file of the same name beside it.

    Args:
        *runs: Each a `Run` or its folder. Several are compared.
        to: The page. By default report.html in the run's folder, or comparison.html for several.
        overwrite: Replace the file that `to` names, even if neurograph did not write it.
        profile: The TOML file of another device to price the runs on, or several.
        energy_device: The chip that the verdict is about. With this or a profile, the new figures
            go into repriced.json, and a run's own report.json stays as it is.
    """
    stored = [open_run(run) for run in runs]
    opened = [_priced(run, several(profile), energy_device) for run in stored]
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
