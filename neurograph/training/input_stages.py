"""What stands before the spiking layers while images, graphs or ratings are being learned."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

from neurograph.data import Graphs, Images, Ratings
from neurograph.features.pairs import Pairs, pair_rates
from neurograph.features.pixels import Pixels
from neurograph.features.splines import Splines
from neurograph.kernels.windows import Windows
from neurograph.spikes import SpikeTrains
from neurograph.support.limits import reserve
from neurograph.training.classifier import Inputs, encode_as
from neurograph.training.operators import Operator
from neurograph.training.recipe import GraphEncoder, ImageEncoder, RatingEncoder, Recipe

_TURN, _ZOOM, _SHIFT = 0.2, 0.1, 0.15  # the most distortion: radians; shares of size and half-width
_PRIOR, _POWER = 5, 0.75  # a sum of messages is divided by (degree + prior)^power


class InputStage(torch.nn.Module):
    """Gives the input spikes of some samples. It stays on the host."""

    inputs: int
    convolutions: tuple[tuple[Windows, int], ...] = ()
    weight_decay = 0.0
    fewest_batches = 1

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe

    def rates(self, rows: np.ndarray, random: np.random.Generator) -> torch.Tensor:
        raise NotImplementedError

    def fitted(self) -> Inputs:
        """The same without torch, to be stored with the network."""
        raise NotImplementedError

    def forward(self, rows: np.ndarray, seed: int) -> SpikeTrains:
        rates = self.rates(rows, np.random.default_rng([seed, rows[0]]))
        trains = encode_as(self.recipe, rates.detach().numpy(), seed, rows)
        return replace(trains, differentiable=rates) if rates.requires_grad else trains


class ImageStage(InputStage):
    """Turns, zooms and shifts each training image a little, afresh each time."""

    def __init__(
        self, images: Images, train: np.ndarray, recipe: Recipe, settings: ImageEncoder, seed: int
    ) -> None:
        super().__init__(recipe)
        self.pixels, self.distortion = Pixels.fit(images, settings.side), settings.distortion
        self.inputs = self.pixels.inputs
        reserve(12 * len(images.labels) * self.inputs, "The images", "lower images.side")
        self.levels = self.pixels.levels(images.pixels)
        shape = self.pixels.height, self.pixels.width, self.pixels.channels
        for each in settings.convolutions:
            windows = Windows(*shape, each.kernel, each.stride, each.kernel // 2)
            self.convolutions += ((windows, each.filters),)
            shape = (*windows.grid, each.filters)

    def rates(self, rows: np.ndarray, random: np.random.Generator) -> torch.Tensor:
        images = torch.from_numpy(self.levels[rows]).permute(0, 3, 1, 2)
        if self.training and self.distortion:
            most = self.distortion * np.array([[_ZOOM, _TURN, _SHIFT], [_TURN, _ZOOM, _SHIFT]])
            moves = np.eye(2, 3) + most * random.triangular(-1, 0, 1, (len(rows), 2, 3)) * 1.4
            grid = functional.affine_grid(
                torch.from_numpy(moves).float(), list(images.shape), False
            )
            images = functional.grid_sample(
                images, grid, padding_mode="border", align_corners=False
            )
        return images.permute(0, 2, 3, 1).flatten(1).clamp(0, 1)

    def fitted(self) -> Pixels:
        return self.pixels


def _times(matrix: Any, dense: torch.Tensor) -> torch.Tensor:
    return Operator(matrix)(dense) if sparse.issparse(matrix) else torch.from_numpy(matrix) @ dense


class SplineStage(InputStage):
    def __init__(
        self, graphs: Graphs, train: np.ndarray, recipe: Recipe, settings: GraphEncoder, seed: int
    ) -> None:
        super().__init__(recipe)
        self.graphs = graphs
        self.splines = Splines.fit(graphs, settings.knots, settings.grid, settings.channels, seed)
        batch = np.sort(np.diff(graphs.starts))[-recipe.training.batch_size :].sum()
        size = 12.0 * batch * sum(self.splines.weights.shape)
        reserve(size, "A batch of these graphs", "lower training.batch_size or graphs.knots")
        self.inputs, self.weight_decay = self.splines.inputs, settings.weight_decay
        self.weights = torch.nn.Parameter(torch.tensor(self.splines.weights))

    def rates(self, rows: np.ndarray, random: np.random.Generator) -> torch.Tensor:
        rates: torch.Tensor = self.splines.apply(self.graphs.take(rows), self.weights, _times)
        return rates

    def fitted(self) -> Splines:
        return replace(self.splines, weights=self.weights.detach().numpy().copy())


class RatingStage(InputStage):
    """GC-MC's convolution on the graph of training ratings, with ordinal weight sharing.

    The ratings that a batch is to predict send no messages, so it must be a small part of them.
    """

    fewest_batches = 10

    def __init__(
        self,
        ratings: Ratings,
        train: np.ndarray,
        recipe: Recipe,
        settings: RatingEncoder,
        seed: int,
    ) -> None:
        super().__init__(recipe)
        self.ratings, self.dropout, self.inputs = ratings, settings.dropout, 2 * settings.channels
        self.weight_decay = settings.weight_decay / len(train)
        self.ends = ratings.pairs + np.array([0, len(ratings.users)])
        nodes, levels = len(ratings.users) + len(ratings.items), ratings.classes
        reserve(32 * nodes * levels * settings.channels, "The embeddings", "lower ratings.channels")
        own, other = self.ends[train].T.ravel(), self.ends[train, ::-1].T.ravel()
        entries = np.tile(train, 2) + 1, (own, other * levels + np.tile(ratings.labels[train], 2))
        self.senders = sparse.csr_matrix(
            entries, (nodes, nodes * levels)
        )  # each one's rating, from 1
        self.side = torch.from_numpy((np.arange(nodes) >= len(ratings.users)).astype(np.int64))
        self.weights = torch.nn.Parameter(0.03 * torch.randn(nodes, levels, settings.channels))
        self.bias = torch.nn.Parameter(0.1 * torch.randn(2, settings.channels))

    def embedding(self, silent: np.ndarray) -> torch.Tensor:
        """Each node's mean message from the ratings that are not silent, scaled by its degree."""
        messages, degree = self.senders.copy(), np.diff(self.senders.indptr)
        messages.data = (~silent[messages.data - 1]).astype(np.float32)
        heard = np.maximum(np.ravel(messages.sum(axis=1)), 1)
        messages.data *= np.repeat(degree / heard * (degree + _PRIOR) ** -_POWER, degree)
        messages.eliminate_zeros()
        weights = self.weights.cumsum(dim=1).flatten(0, 1)
        return Operator(messages)(weights) + self.bias[self.side]

    def rates(self, rows: np.ndarray, random: np.random.Generator) -> torch.Tensor:
        silent = np.zeros(len(self.ends), dtype=bool)
        if self.training:
            silent = random.random(len(silent)) < self.dropout
            silent[rows] = True
        embedding = self.embedding(silent)
        user, item = (embedding.index_select(0, torch.from_numpy(end)) for end in self.ends[rows].T)
        rates: torch.Tensor = pair_rates(torch.cat([user, user], 1), torch.cat([item, -item], 1))
        return rates

    @torch.no_grad()
    def fitted(self) -> Pairs:
        embedding = self.embedding(np.zeros(len(self.ends), dtype=bool)).numpy()
        heard, users = np.diff(self.senders.indptr) > 0, self.side.numpy() == 0
        user, item = (
            np.vstack([embedding[heard & side], bias])
            for side, bias in zip((users, ~users), self.bias.numpy(), strict=True)
        )
        names = (
            self.ratings.users[heard[users]].tolist(),
            self.ratings.items[heard[~users]].tolist(),
        )
        return Pairs(*names, np.hstack([user, user]), np.hstack([item, -item]), self.senders.nnz)


STAGES: dict[str, Any] = {"images": ImageStage, "graphs": SplineStage, "ratings": RatingStage}
