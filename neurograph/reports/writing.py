"""`report`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from neurograph.reports.page import as_csv, render
from neurograph.storage.folders import REPORT, spare
from neurograph.storage.runs import Run, open_run
from neurograph.support import files, ownership
from neurograph.support.errors import InputError


def report(
    *runs: Run | str | Path, to: str | Path | None = None, overwrite: bool = False
) -> dict[str, Any]:
    """Write one HTML page for the runs, with a JSON and a CSV file of the same name beside it.

    By default one run's page goes into its folder, and several runs' into comparison.html.
    `overwrite` gives up a user's file only where `to` names it.
    """
    opened = [open_run(run) for run in runs]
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
    if not single or data.resolve() != (single / REPORT).resolve():
        spare(data, ownership.REPORT_JSON)
        contents[data] = files.to_json(result)
    files.write(contents)
    return {**result, "files": [str(path) for path in (page, data, table)]}
