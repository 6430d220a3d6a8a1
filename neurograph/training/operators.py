"""Small torch parts that the teachers, the baselines and the training loop share."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from numba import prange
from scipy import sparse

from neurograph.features.propagation import pagerank
from neurograph.kernels.products import (
    ALL,
    NO_FACTORS,
    WORDS,
    Mask,
    masked,
    product,
    transposed_product,
)
from neurograph.kernels.threaded import threaded

_SHIFTS = 65537
_TABLE = 4096
_DENSE_VALUES = 2**25


def weights_of(model: torch.nn.Module) -> dict[str, np.ndarray]:
    return {name: value.cpu().numpy().copy() for name, value in model.state_dict().items()}


def load_weights(model: torch.nn.Module, weights: dict[str, np.ndarray]) -> None:
    model.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})


class Dropout:
    """One long random mask, read from a new offset each time, which is far cheaper than drawing."""

    def __init__(self, size: int, rate: float, random: np.random.Generator) -> None:
        self.size, self.random, self.factor = size, random, 1 / (1 - rate)
        self.mask = (random.random(size + _SHIFTS, np.float32) >= rate) / np.float32(1 - rate)

    def __call__(self) -> np.ndarray:
        return self.mask[self.random.integers(_SHIFTS) :][: self.size]

    def rectified(self, values: torch.Tensor) -> torch.Tensor:
        """relu and then dropout, in place."""
        result: torch.Tensor = _Rectified.apply(values, self(), self.factor)
        return result


def dropping(rate: float) -> Mask:
    """Dropout on a matrix's stored values, drawn from torch's generator."""
    return Mask.dropping(rate, int(torch.randint(WORDS, ()))) if rate else ALL


class Operator:
    """A sparse matrix whose products with tensors pass gradients to those."""

    def __init__(self, matrix: sparse.csr_matrix) -> None:
        self.matrix = matrix
        self._held: dict[tuple[bool, torch.device], Any] = {}

    @cached_property
    def _transposed(self) -> sparse.csr_matrix:
        return self.matrix.T.tocsr()

    @cached_property
    def _places(self) -> np.ndarray:
        """Of the transposed matrix's entries among its own."""
        return np.argsort(self.matrix.indices, kind="stable")

    @cached_property
    def _full(self) -> torch.Tensor | None:
        filled = np.prod(self.matrix.shape) / 2 < self.matrix.nnz <= _DENSE_VALUES
        return torch.from_numpy(self.matrix.toarray()) if filled else None

    def __call__(
        self,
        dense: torch.Tensor,
        mask: Mask = ALL,
        base: torch.Tensor | None = None,
        rows: np.ndarray = NO_FACTORS,
    ) -> torch.Tensor:
        """As `products.product`."""
        result: torch.Tensor
        if not dense.is_cpu:
            result = _OnGpu.apply(dense, self, mask)
        elif mask is ALL and self._full is not None:
            result = self._full @ dense
        else:
            result = _Product.apply(dense, base, self, mask, rows)
            return result
        result = result if base is None else result.add_(base)
        return result * torch.from_numpy(rows[:, None]).to(result) if len(rows) else result

    def pagerank(self, values: torch.Tensor, hops: int, restart: float) -> torch.Tensor:
        """On the CPU."""
        result: torch.Tensor = _PageRank.apply(values, self, hops, restart) if hops else values
        return result

    def back(
        self, gradient: np.ndarray, mask: Mask = ALL, rows: np.ndarray = NO_FACTORS
    ) -> np.ndarray:
        """As `products.transposed_product`, which pays where the result is small."""
        if mask is ALL and not len(rows) and 4 * self.matrix.shape[1] > self.matrix.shape[0]:
            return product(self._transposed, gradient)
        return transposed_product(self.matrix, gradient, mask, rows)

    def on_gpu(self, dense: torch.Tensor, mask: Mask, transposed: bool) -> torch.Tensor:
        from neurograph.kernels.gpu_edges import Tiles

        if (key := (transposed, dense.device)) not in self._held:
            matrix = self._transposed if transposed else self.matrix
            self._held[key] = Tiles.of(matrix, dense.device)
        tiles: Tiles = self._held[key]
        if mask is not ALL:
            values = masked(self.matrix, mask)
            tiles = tiles.holding(values[self._places] if transposed else values)
        return tiles @ dense


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        dense: torch.Tensor,
        base: torch.Tensor | None,
        operator: Operator,
        mask: Mask,
        rows: np.ndarray,
    ) -> torch.Tensor:
        added = None if base is None else base.detach().numpy()
        ctx.given = operator, mask, rows, 0 if base is None else base.ndim
        return torch.from_numpy(product(operator.matrix, dense.detach().numpy(), mask, added, rows))

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (operator, mask, rows, dimensions), to_base = ctx.given, None
        if dimensions == 1:
            to_base = (
                torch.from_numpy(rows) if len(rows) else torch.ones(len(gradient))
            ) @ gradient
        elif dimensions:
            to_base = gradient * torch.from_numpy(rows[:, None]) if len(rows) else gradient
        to_dense = torch.from_numpy(operator.back(gradient.numpy(), mask, rows))
        return to_dense, to_base, None, None, None


class _OnGpu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: torch.Tensor, operator: Operator, mask: Mask) -> torch.Tensor:
        ctx.operator, ctx.mask = operator, mask
        return operator.on_gpu(dense.detach(), mask, False)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return ctx.operator.on_gpu(gradient, ctx.mask, True), None, None


class _PageRank(torch.autograd.Function):
    """It is a polynomial in the matrix, so its gradient is the same in the transposed one."""

    @staticmethod
    def forward(
        ctx: Any, values: torch.Tensor, operator: Operator, hops: int, restart: float
    ) -> torch.Tensor:
        ctx.operator, ctx.settings = operator, (hops, restart)
        hop = partial(product, operator.matrix)
        return torch.from_numpy(pagerank(hop, values.detach().numpy(), hops, restart))

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None, None]:
        given = gradient.contiguous().numpy()
        return torch.from_numpy(pagerank(ctx.operator.back, given, *ctx.settings)), None, None, None


class _Rectified(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: torch.Tensor, kept: np.ndarray, factor: float) -> torch.Tensor:
        ctx.mark_dirty(values)
        ctx.save_for_backward(values.relu_().mul_(torch.from_numpy(kept).view_as(values)))
        ctx.factor = factor
        return values

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        passed = torch.ops.aten.threshold_backward(gradient, *ctx.saved_tensors, 0)
        return passed.mul_(ctx.factor), None, None


def kept_entries(
    matrix: sparse.csr_matrix, groups: np.ndarray, dropout: float, seed: int | np.integer
) -> np.ndarray:
    """1 for each stored value that is kept, where each row loses whole `groups` of columns, but
    never group -1. A seed loses the same places in any matrix of that shape.
    """
    random = np.random.default_rng(seed)
    rows, keys = (random.integers(_TABLE, size=n) for n in (matrix.shape[0], groups.max() + 1))
    table = np.append(random.random(_TABLE) >= dropout, np.ones(_TABLE)).astype(np.float32)
    columns = np.append(keys, _TABLE)[groups].astype(np.int16)
    return _looked_up(matrix.indptr, matrix.indices, rows.astype(np.int16), columns, table)


@threaded()
def _looked_up(
    starts: np.ndarray,
    columns: np.ndarray,
    row_keys: np.ndarray,
    column_keys: np.ndarray,
    table: np.ndarray,
) -> np.ndarray:
    found = np.empty(len(columns), np.float32)
    for row in prange(len(row_keys)):
        key = np.uint16(row_keys[row])
        for k in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            found[k] = table[key ^ np.uint16(column_keys[np.uint32(columns[k])])]
    return found
