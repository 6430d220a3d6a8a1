"""Images from arrays, folders of pictures and MNIST's files."""

from __future__ import annotations

import gzip
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from neurograph.data.class_folders import described, listing
from neurograph.data.graph import split_from
from neurograph.data.matrices import labels_for
from neurograph.data.samples import Images
from neurograph.support.errors import InputError
from neurograph.support.limits import LARGEST_SIDE, reserve

PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_MOST_CHANNELS = 4
_PARTS = ("train", "val", "test")
_MNIST_VALIDATION = 12  # the last twelfth of the training images, which is the usual 5,000


def _with_channels(pixels: np.ndarray, origin: object) -> np.ndarray:
    """(images, height, width, channels), from that, torch's order or no channels."""
    if pixels.ndim not in (3, 4) or pixels.dtype.kind not in "biuf" or not pixels.size:
        raise InputError(
            f"{origin} is {pixels.dtype} of shape {pixels.shape}; images are numbers of shape "
            "(images, height, width), with or without an axis of channels."
        )
    if pixels.ndim == 3:
        pixels = pixels[..., None]
    elif pixels.shape[1] < pixels.shape[3] and pixels.shape[3] > _MOST_CHANNELS:
        pixels = pixels.transpose(0, 2, 3, 1)
    if pixels.dtype.kind == "f" and not np.isfinite([pixels.min(), pixels.max()]).all():
        first = np.isfinite(pixels).all(axis=(1, 2, 3)).argmin()
        raise InputError(f"{origin}: image {first} holds missing or infinite values.")
    return pixels.view(np.uint8) if pixels.dtype == bool else pixels


def _gathered(pictures: Sequence[np.ndarray]) -> np.ndarray:
    if len({each.shape for each in pictures}) == 1:
        return np.stack(pictures)
    ragged = np.empty(len(pictures), dtype=object)
    ragged[:] = pictures
    return ragged


def from_array(
    name: str, pixels: Any, label: Any, labelled: bool, parts: np.ndarray | None = None
) -> Images:
    """An array of images, or a list of them that may differ in size."""
    if isinstance(pixels, list | tuple):
        pixels = _gathered([_with_channels(np.asarray(each)[None], name)[0] for each in pixels])
    else:
        pixels = _with_channels(np.asarray(pixels), name)
    labels, class_names = labels_for(label, len(pixels), name, labelled)
    split = split_from(parts, labels)
    return Images(name=name, pixels=pixels, labels=labels, class_names=class_names, split=split)


def _array_names(arrays: Mapping[str, Any], images: str, labels: str) -> dict[int, tuple[str, str]]:
    own = {name.lower(): name for name in arrays}
    patterns = {
        -1: ("{}",),
        **{n: (f"{{}}_{part}", f"{part}_{{}}") for n, part in enumerate(_PARTS)},
    }
    return {
        part: (own[pattern.format(images)], own.get(pattern.format(labels), ""))
        for part, options in patterns.items()
        for pattern in options
        if pattern.format(images) in own
    }


def from_archive(name: str, arrays: Mapping[str, Any], labelled: bool) -> Images | None:
    """Arrays called `images` and `labels`, or `x` and `y`, whole or as `x_train` and the like."""
    found = _array_names(arrays, "images", "labels") or _array_names(arrays, "x", "y")
    if not found or arrays[next(iter(found.values()))[0]].ndim < 3:
        return None
    pixels = [arrays[images] for images, _ in found.values()]
    label = None
    if labelled and all(labels for _, labels in found.values()):
        label = np.concatenate([arrays[labels] for _, labels in found.values()])
    parts = np.repeat(list(found), [len(each) for each in pixels])
    return from_array(name, np.concatenate(pixels), label, labelled, parts)


def _picture(path: Path) -> np.ndarray:
    """8-bit grey or RGB, upright, on white where it is transparent, and not very large."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path, formats=_FORMATS) as opened:
            opened.draft(None, (LARGEST_SIDE, LARGEST_SIDE))
            image = ImageOps.exif_transpose(opened) or opened
            if image.mode.startswith("I"):
                image = Image.fromarray((np.asarray(image) / 257).round().astype(np.uint8))
            elif image.mode == "F":
                raise ValueError("its floating-point values have no fixed scale; use an array")
            clear = image.convert("RGBA")
            image = Image.alpha_composite(Image.new("RGBA", clear.size, "white"), clear)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the picture {path} ({error}); mend or remove it.") from error
    image.thumbnail((LARGEST_SIDE, LARGEST_SIDE))
    colours = np.asarray(image)[..., :3]
    return colours[..., :1].copy() if (colours == colours[..., :1]).all() else colours.copy()


def from_pictures(path: Path, labelled: bool) -> Images:
    """A folder of pictures, or one picture."""
    folder, paths = (path, listing(path, PICTURES)) if path.is_dir() else (path.parent, [path])
    if not paths:
        raise InputError(f"{path} holds no pictures; their names end in {', '.join(PICTURES)}.")
    fields = described(folder, paths, labelled)
    reserve(len(paths) * 2 * 3 * LARGEST_SIDE**2, f"The pictures in {path}", "use fewer")
    with ThreadPoolExecutor() as pool:
        return Images(pixels=_gathered(list(pool.map(_picture, paths))), **fields)


def _idx(path: Path) -> np.ndarray:
    """LeCun's format: two zeros, 8 for bytes, the number of axes, their sizes, and the data."""
    try:
        data = gzip.decompress(path.read_bytes())
        shape = np.frombuffer(data, ">u4", data[3], offset=4)
        return np.frombuffer(data, np.uint8, offset=4 + 4 * len(shape)).reshape(shape)
    except (OSError, EOFError, IndexError, ValueError) as error:
        raise InputError(
            f"Cannot read {path}: {error}. Replace it, or remove its folder."
        ) from error


def read_mnist(folder: Path, name: str) -> Images:
    pixels, labels = (
        [_idx(folder / f"{part}-{kind}-ubyte.gz") for part in ("train", "t10k")]
        for kind in ("images-idx3", "labels-idx1")
    )
    held = len(labels[0]) // _MNIST_VALIDATION
    parts = np.repeat(range(3), [len(labels[0]) - held, held, len(labels[1])])
    return from_array(name, np.concatenate(pixels), np.concatenate(labels), True, parts)
