"""Images from arrays, and their labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurograph.data.readers.arrays import Arrays, as_array
from neurograph.data.samples import Images
from neurograph.data.schema.arrays import named
from neurograph.data.schema.draft import Draft
from neurograph.data.schema.labels import PARTS, read_labels
from neurograph.data.table import Table
from neurograph.support.errors import InputError

_MOST_CHANNELS = 4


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


def as_images(name: str, pixels: Any, samples: Table, draft: Draft) -> Images:
    """An array of images, or a list of them that may differ in size."""
    if isinstance(pixels, list | tuple):
        pixels = _gathered([_with_channels(as_array(each)[None], name)[0] for each in pixels])
    else:
        pixels = _with_channels(as_array(pixels), name)
    return Images(name=name, pixels=pixels, **sample_fields(samples, draft), **draft.done(name))


def sample_fields(samples: Table, draft: Draft) -> dict[str, Any]:
    """The `labels`, `class_names`, `split` and `names` of a table with a row for each sample."""
    fields, _, used = read_labels(samples, draft)
    for at, name in enumerate(samples.names):
        if samples.roles.get(name) == "id":
            fields["names"] = samples.columns[at].cast("string").to_numpy(zero_copy_only=False)
        elif at not in used and samples.roles.get(name) != "rows":
            draft.leave(name, "beside the labels")
    return fields


def image_arrays(given: Arrays) -> tuple[np.ndarray, Arrays] | None:
    """The pixels and the other arrays. `x_train`, `y_test` and the like are joined into a split."""
    arrays, found = dict(given), {}
    for part in "", *PARTS:
        forms = (f"{{0}}_{part}", f"{part}_{{0}}") if part else ("{0}",)
        x, y = (
            named(arrays, tuple(form.format(each) for form in forms), axes, prefixed=False)
            for each, axes in (("(images|x)", 3), ("(labels|y)", 0))
        )
        if x and not part:
            return arrays.pop(x)(), arrays
        if x:
            found[part] = arrays.pop(x)(), y and arrays.pop(y)()
    if not found:
        return None
    pixels, labels = zip(*found.values(), strict=True)
    arrays["split"] = lambda: np.repeat(list(found), list(map(len, pixels)))
    if all(each is not None for each in labels):
        arrays["labels"] = lambda: np.concatenate(labels)
    return np.concatenate(pixels), arrays
