"""Figure 9 of Zhu et al. 2022: what the encoder makes of one input as the steps add up."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from neurograph.features.pixels import Pixels
from neurograph.features.splines import Splines
from neurograph.network import Projection
from neurograph.network.emulator import trace
from neurograph.reports.figures import styled

if TYPE_CHECKING:
    from neurograph.storage.runs import Run

_CHANNELS, _MOMENTS = 4, 4


def _maps(title: str, spikes: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The channels of (steps, height, width, channels) spikes that vary most over the image."""
    for channel in np.sort(np.argsort(-spikes.sum(axis=0).var(axis=(0, 1)))[:_CHANNELS]):
        yield f"{title} {channel}" if spikes.shape[3] > 1 else title, spikes[..., channel]


def _pictures(run: Run, sample: int) -> Iterator[tuple[str, np.ndarray]]:
    """Titles, each with its (steps, height, width) spikes."""
    trains, inputs = run.trains[sample : sample + 1], run.classifier.preprocessing
    spikes, first = trains.raster()[:, 0], run.network.projections[0]
    if isinstance(inputs, Pixels):
        yield from _maps("Pixels", spikes.reshape(-1, inputs.height, inputs.width, inputs.channels))
        if isinstance(first, Projection) and first.windows:
            fired = trace(run.network, trains)[first.target].spikes
            yield from _maps("Filter", fired.reshape(len(fired), *first.windows.grid, -1))
    elif isinstance(inputs, Splines) and inputs.dimensions == 2 and inputs.grid > 1:
        cells = spikes.reshape(len(spikes), inputs.grid, inputs.grid, -1)
        yield from _maps("Channel", np.rot90(cells, axes=(1, 2)))  # x to the right, and y up
    else:
        side = int(np.ceil(np.sqrt(spikes.shape[1])))
        square = np.pad(spikes, ((0, 0), (0, -spikes.shape[1] % side)))
        yield "All inputs", square.reshape(len(spikes), -1, side)


@styled
def encoding(run: Run, sample: int = 0) -> Figure:
    pictures, steps = list(_pictures(run, sample)), run.network.steps
    moments = np.unique(np.ceil(np.arange(1, _MOMENTS + 1) * steps / _MOMENTS)).astype(int)
    shape = len(pictures), len(moments)
    figure = Figure(figsize=(0.4 + 1.5 * shape[1], 0.3 + 1.5 * shape[0]), layout="constrained")
    for (title, spikes), row in zip(pictures, figure.subplots(*shape, squeeze=False), strict=True):
        counts = spikes.cumsum(axis=0)
        for moment, panel in zip(moments, row, strict=True):
            panel.imshow(
                counts[moment - 1], "Blues", vmin=0, vmax=max(counts.max(), 1), interpolation="none"
            )
            panel.set(xticks=[], yticks=[])
            panel.spines[:].set(visible=True, color="#bbbbbb")
            if spikes is pictures[0][1]:
                panel.set_title(f"After step {moment}")
        row[0].set_ylabel(title)
    return figure
