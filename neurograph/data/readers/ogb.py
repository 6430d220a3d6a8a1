"""An unpacked OGB node-property set: `raw/*.csv.gz` and `split/*/*.csv.gz`."""

from functools import cache, partial
from pathlib import Path

import numpy as np

from neurograph.data.readers.arrays import Arrays
from neurograph.support.compressed import File


def _table(file: File) -> np.ndarray:
    import pandas as pd

    with file.open(4) as stream:
        dtype = np.float32 if "feat" in file.stem else None
        return pd.read_csv(stream, header=None, dtype=dtype).to_numpy()


def read_ogb(folder: Path) -> Arrays:
    """Of several splits, the first by name."""
    paths = [*folder.glob("raw/*.csv.gz"), *sorted(folder.glob("split/*/*.csv.gz"), reverse=True)]
    return {file.stem: cache(partial(_table, file)) for file in map(File, paths)}
