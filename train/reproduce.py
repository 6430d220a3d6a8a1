"""Regenerate the tables and plots in docs/.

    python train/reproduce.py [NAME ...] [--out runs/tables] [--jobs N]

Every finished trial is stored in --out, so the command can be stopped and repeated. With
`--jobs 0` it only writes the tables from the trials that are there.
"""

import argparse
from pathlib import Path

import energy_tables as energy
import paper_tables as papers
import precomputed_tables as precomputed
import task_tables
from bench import Bench

from neurograph.support import progress

PARTS = {
    part.__name__: part
    for part in (
        precomputed.accuracy,
        precomputed.savings,
        precomputed.ablation,
        papers.choices,
        papers.zhu_table2,
        papers.zhao_table1,
        papers.zhao_variants,
        papers.ceilings,
        papers.active,
        papers.plots,
        task_tables.tasks,
        energy.zhu_tables_3_and_4,
        energy.charts,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"from {', '.join(PARTS)}; all by default"
    )
    parser.add_argument("--out", type=Path, default=Path("runs/tables"))
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(PARTS):
        parser.error(f"unknown: {', '.join(unknown)}")
    with progress.show():
        for name in arguments.names or PARTS:
            progress.note(name)
            PARTS[name](Bench(arguments.out, arguments.jobs))
