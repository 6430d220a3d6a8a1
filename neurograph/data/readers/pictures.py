"""The picture files that Pillow reads, and folders of classes: [train|val|test/]CLASS/FILE."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from neurograph.data.table import Table, from_columns
from neurograph.support.errors import InputError
from neurograph.support.limits import LARGEST_SIDE, reserve

PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")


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


def read_pictures(paths: list[Path]) -> list[np.ndarray]:
    reserve(len(paths) * 2 * 3 * LARGEST_SIDE**2, f"{len(paths):,} pictures", "use fewer")
    with ThreadPoolExecutor() as pool:
        return list(pool.map(_picture, paths))


def read_class_folders(folder: Path, paths: list[Path], parts: Collection[str]) -> Table:
    """A row for each file. `parts` are the names that a part of the split may have."""
    places = [path.relative_to(folder).parts for path in paths]
    split = [each[0] if each[0].lower() in parts else None for each in places]
    split = split if len(set(split) - {None}) > 1 else [None] * len(split)
    folders = [each[bool(part) : -1] for each, part in zip(places, split, strict=True)]
    while len({each[:1] for each in folders if each}) == 1 and max(map(len, folders)) > 1:
        folders = [each[1:] for each in folders]  # one folder that wraps all the classes
    columns = {"file": list(map("/".join, places)), "folder": [(*f, None)[0] for f in folders]}
    columns |= {"split": split} if any(split) else {}
    return from_columns(folder, columns, roles={"file": "id", "folder": "label"})
