"""LeCun's format: two zeros, 8 for bytes, the number of axes, their sizes, and the data."""

from pathlib import Path

import numpy as np

from neurograph.data.graph import Split
from neurograph.data.samples import Images
from neurograph.support.compressed import File

_VALIDATION = 12  # the last twelfth of the training images, which is the usual 5,000


def _idx(path: Path) -> np.ndarray:
    with File(path).open(0) as stream:
        shape = np.frombuffer(stream.read(4 * stream.read(4)[3]), ">u4")
        return np.frombuffer(stream.read(int(np.prod(shape))), np.uint8).reshape(shape)


def read_mnist(folder: Path, name: str) -> Images:
    pixels, digits = (
        [_idx(folder / f"{part}-{kind}-ubyte.gz") for part in ("train", "t10k")]
        for kind in ("images-idx3", "labels-idx1")
    )
    names, labels = np.unique(np.concatenate(digits), return_inverse=True)
    cuts = len(digits[0]) - len(digits[0]) // _VALIDATION, len(digits[0])
    split, images = (
        Split(*np.split(np.arange(len(labels)), cuts)),
        np.concatenate(pixels)[..., None],
    )
    return Images(
        name=name, pixels=images, labels=labels, class_names=tuple(map(str, names)), split=split
    )
