"""MovieLens 100K with its u1 split. Every twentieth rating of u1.base is for validation."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from neurograph.data.readers.text import read_text
from neurograph.data.table import Table, make_table
from neurograph.support.compressed import File


def read_movielens(folder: Path) -> Table:
    base, test = (read_text(File(folder / f"u1.{part}"), "\t", False) for part in ("base", "test"))
    parts = np.append(np.where(np.arange(len(base)) % 20, "train", "val"), ["test"] * len(test))
    columns = [pa.concat_arrays([base.columns[at], test.columns[at]]) for at in range(3)]
    return make_table(folder, ["user", "item", "rating", "split"], [*columns, parts])
