"""Small torch parts that the teachers, the baselines and the training loop share."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from numba import prange
from scipy import sparse

from neurograph.kernels.propagation import Mask, product
from neurograph.kernels.rows import VECTOR
from neurograph.kernels.threaded import threaded

_SHIFTS = 65537
_TABLE = 4096
_DENSE_VALUES = 2**25


def weights_of(model: torch.nn.Module) -> dict[str, np.ndarray]:
    return {name: value.cpu().numpy().copy() for name, value in model.state_dict().items()}


def load_weights(model: torch.nn.Module, weights: dict[str, np.ndarray]) -> None:
    model.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})


def widened(dense: torch.Tensor) -> torch.Tensor:
    """With columns of zeros up to whole vectors, which spares each of several products a copy."""
    spare = -dense.shape[1] % VECTOR
    return torch.nn.functional.pad(dense, (0, spare)) if spare else dense


class Dropout:
    """One long random mask, read from a new offset each time, which is far cheaper than drawing."""

    def __init__(self, size: int, rate: float, random: np.random.Generator) -> None:
        self.size, self.random = size, random
        self.mask = (random.random(size + _SHIFTS, np.float32) >= rate) / np.float32(1 - rate)

    def __call__(self) -> np.ndarray:
        return self.mask[self.random.integers(_SHIFTS) :][: self.size]


class Operator:
    """`operator(dense, dropout)` is `matrix @ dense`, with dropout on the stored values."""

    def __init__(self, matrix: sparse.csr_matrix) -> None:
        self.matrix = matrix
        self._held: dict[tuple[int, torch.device], Any] = {}

    @cached_property
    def transposed(self) -> sparse.csr_matrix:
        return self.matrix.T.tocsr()

    @cached_property
    def full(self) -> sparse.csr_matrix | None:
        """A mostly filled matrix with its zeros stored too, so that its values are a dense one."""
        rows, width = self.matrix.shape
        if not rows * width / 2 < self.matrix.nnz <= _DENSE_VALUES:
            return None
        layout = np.tile(np.arange(width, dtype=np.int32), rows), np.arange(rows + 1) * width
        return sparse.csr_matrix((self.matrix.toarray().ravel(), *layout), (rows, width))

    def __call__(self, dense: torch.Tensor, dropout: float = 0.0) -> torch.Tensor:
        mask = _mask(self.matrix.shape, dropout) if dropout else None
        if dense.is_cpu and self.full is not None:
            return torch.from_numpy(_values(self.full, mask)).view(self.full.shape) @ dense
        result: torch.Tensor = _Product.apply(dense, self, mask)
        return result

    def times(
        self, matrix: sparse.csr_matrix, dense: torch.Tensor, mask: Mask | None
    ) -> torch.Tensor:
        """With its matrix or the transposed one, on the device of `dense`."""
        if dense.is_cpu:
            return torch.from_numpy(product(matrix, dense.numpy(), mask))
        from neurograph.kernels.gpu_edges import Tiles

        if (key := (id(matrix), dense.device)) not in self._held:
            self._held[key] = Tiles.of(matrix, dense.device)
        tiles: Tiles = self._held[key]
        return (tiles.holding(_values(matrix, mask)) if mask else tiles) @ dense


def _mask(shape: tuple[int, int], dropout: float) -> Mask:
    """An entry is dropped by a table look-up on random keys of its row and column, which finds the
    same entries in the transposed matrix.
    """
    keys = (torch.randint(_TABLE, (size,), dtype=torch.int16) for size in shape)
    table = (torch.rand(_TABLE) >= dropout) / (1 - dropout)
    return Mask(*(each.numpy() for each in (*keys, table)))


def kept_entries(
    matrix: sparse.csr_matrix, groups: np.ndarray, dropout: float, seed: int | np.integer
) -> np.ndarray:
    """1 for each stored value that is kept, where each row loses whole `groups` of columns, but
    never group -1. A seed loses the same places in any matrix of that shape.
    """
    random = np.random.default_rng(seed)
    rows, keys = (random.integers(_TABLE, size=n) for n in (matrix.shape[0], groups.max() + 1))
    table = np.append(random.random(_TABLE) >= dropout, np.ones(_TABLE)).astype(np.float32)
    mask = rows.astype(np.int16), np.append(keys, _TABLE)[groups].astype(np.int16), table
    return _masked(matrix.indptr, matrix.indices, np.ones(matrix.nnz, np.float32), *mask)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, dense: torch.Tensor, operator: Operator, mask: Mask | None
    ) -> torch.Tensor:
        ctx.operator, ctx.mask = operator, mask
        return operator.times(operator.matrix, dense.detach(), mask)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        mask = ctx.mask and ctx.mask.transposed
        return ctx.operator.times(ctx.operator.transposed, gradient, mask), None, None


def _values(matrix: sparse.csr_matrix, mask: Mask | None) -> np.ndarray:
    return _masked(matrix.indptr, matrix.indices, matrix.data, *mask) if mask else matrix.data


@threaded()
def _masked(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    row_keys: np.ndarray,
    column_keys: np.ndarray,
    table: np.ndarray,
) -> np.ndarray:
    masked = np.empty_like(values)
    for row in prange(len(row_keys)):
        for k in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            masked[k] = (
                values[k] * table[np.uintp(row_keys[row] ^ column_keys[np.uintp(columns[k])])]
            )
    return masked
