"""The picture files that Pillow reads."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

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
