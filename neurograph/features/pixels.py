"""From images to spike rates. Nothing here is learned, so the whole network can run on Lava."""

from dataclasses import dataclass

import numpy as np

from neurograph.data import Images
from neurograph.features.rates import Rates
from neurograph.kernels.csr import as_csr
from neurograph.support.errors import InputError

_LUMA = np.array([[0.299], [0.587], [0.114]], dtype=np.float32)  # ITU-R BT.601


def span(images: Images) -> tuple[float, float]:
    arrays = images.pixels if images.pixels.dtype == object else [images.pixels]
    return float(min(each.min() for each in arrays)), float(max(each.max() for each in arrays))


@dataclass(frozen=True)
class Pixels:
    """A pixel's rate goes from 0 at the value `silent` to 1 at `full`."""

    height: int
    width: int
    channels: int
    silent: float
    full: float

    @classmethod
    def fit(cls, images: Images, side: int) -> Pixels:
        """The median shape, reduced to at most `side`. The background is the silent end."""
        some = images.pixels[:: max(len(images.pixels) // 1000, 1)]
        shapes = np.array([each.shape for each in some])
        size = np.median(shapes[:, :2], axis=0)
        height, width = (
            np.maximum(np.rint(size * min(side / size.max(), 1)), 1).astype(int).tolist()
        )
        low, high = span(images)
        if low == high:
            raise InputError(f"Every pixel of {images.name} has the value {low:g}.")
        bright = np.mean([each.mean() for each in some]) > (low + high) / 2
        return cls(
            height, width, int(shapes[:, 2].max()), *((high, low) if bright else (low, high))
        )

    @property
    def inputs(self) -> int:
        return self.height * self.width * self.channels

    def _conformed(self, image: np.ndarray) -> np.ndarray:
        from PIL import Image

        given = image.shape[2]
        if given != self.channels and {given, self.channels} != {1, 3}:
            raise InputError(
                f"An image has {given} channels, and the network takes {self.channels}."
            )
        image = image @ _LUMA if given > self.channels else image.astype(np.float32)
        planes = [
            Image.fromarray(plane).resize((self.width, self.height), Image.Resampling.BILINEAR)
            for plane in np.moveaxis(image, 2, 0)
        ]
        return np.dstack([np.asarray(each) for each in planes] * (self.channels // len(planes)))

    def levels(self, pixels: np.ndarray) -> np.ndarray:
        """(images, height, width, channels) rates."""
        if pixels.shape[1:] != (self.height, self.width, self.channels):
            pixels = np.stack([self._conformed(each) for each in pixels])
        scaled = (pixels.astype(np.float32) - self.silent) / np.float32(self.full - self.silent)
        return scaled.clip(0, 1)

    def rates(self, images: Images, steps: int) -> Rates:
        return Rates(
            lambda rows: as_csr(self.levels(images.pixels[rows]).reshape(len(rows), -1)),
            len(images.labels),
            scanned=self.inputs,
        )
