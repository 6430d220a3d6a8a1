"""Finding out how a module's `forward` wires its blocks, by following its tensors through a call.

A tensor is followed as a sparse matrix from the (neuron, step) slots of all sources to its own
elements. An operation that only moves elements is applied to their numbers instead.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from neurograph.importers.convolution import Shape
from neurograph.importers.draft import Refusal
from neurograph.importers.signals import Signal
from neurograph.support.errors import InputError

_KEEPS = {
    "clone",
    "contiguous",
    "cpu",
    "cuda",
    "detach",
    "double",
    "float",
    "to",
    "type",
    "type_as",
}
_MOVES = {
    *("cat", "chunk", "concat", "concatenate", "expand", "flatten", "flip", "getitem", "movedim"),
    *("index_select", "narrow", "pad", "permute", "repeat", "repeat_interleave", "reshape", "roll"),
    *("reshape_as", "setitem", "split", "squeeze", "stack", "swapaxes", "transpose", "unbind"),
    *("unflatten", "unsqueeze", "view", "view_as"),
}
_IGNORES = {"empty_like", "new_empty", "new_zeros", "zeros_like"}  # the values of their argument
_SIGNS = {"add": 1, "radd": 1, "iadd": 1, "sub": -1, "isub": -1}
_POWERS = {"mul": 1, "rmul": 1, "imul": 1, "div": -1, "truediv": -1, "itruediv": -1}


class Wiring(TorchFunctionMode):
    """While it is entered, it follows the tensors of `source` and all that is made of them."""

    def __init__(self, steps: int, place: Callable[[], str]) -> None:
        super().__init__()
        self.steps, self.place = steps, place  # which says what is running
        self.starts: dict[str, int] = {}  # the first neuron of each source, among all
        self.neurons = 0
        self.touched: set[int] = set()
        # By id, with the tensor to keep that alive. Text says why a tensor cannot be followed.
        self._known: dict[int, tuple[torch.Tensor, sparse.csr_matrix | str]] = {}
        self._before_mean: dict[int, tuple[torch.Tensor, int]] = {}

    def source(self, name: str, shape: Shape, like: torch.Tensor) -> torch.Tensor:
        """A (1, *shape, steps) tensor that stands for a population's spikes."""
        self.starts[name], size = self.neurons, math.prod(shape)
        self.neurons += size
        tensor, slots = like.new_zeros((1, *shape, self.steps)), size * self.steps
        matrix = sparse.eye(slots, self._width, self.starts[name] * self.steps, format="csr")
        self._known[id(tensor)] = tensor, matrix
        return tensor

    def delayed(self, tensor: torch.Tensor, delays: np.ndarray) -> torch.Tensor:
        """With each neuron so many steps later."""
        later, slots = torch.zeros_like(tensor), np.arange(tensor.numel()).reshape(-1, self.steps)
        earlier = np.where(np.arange(self.steps) >= delays[:, None], slots - delays[:, None], -1)
        known = self._matrix(tensor)
        self._known[id(later)] = later, known if isinstance(known, str) else _rows(known, earlier)
        return later

    def with_steps(self, tensor: torch.Tensor) -> tuple[torch.Tensor, int | None]:
        """Of a sum or a mean over the steps: what it was taken of, and how many means it is."""
        return self._before_mean.get(id(tensor), (tensor, None))

    def signal(self, tensor: torch.Tensor) -> Signal:
        known, steps = self._matrix(tensor), self.steps
        if isinstance(known, str):
            raise Refusal(known)
        if tensor.ndim < 3 or (len(tensor), tensor.shape[-1]) != (1, steps):
            raise InputError(
                f"one sample reaches it with shape {tuple(tensor.shape)}, not (1, neurons, {steps})"
            )
        entries, size = known.tocoo(), tensor.numel() // steps
        first = (entries.col % steps == 0) & (entries.data != 0)  # what a spike at step 0 gives
        (value, delay), neuron = np.divmod(entries.row[first], steps), entries.col[first] // steps
        weight, lasts = entries.data[first], steps - delay
        later = np.arange(lasts.sum()) - np.repeat(lasts.cumsum() - lasts, lasts)
        places = tuple(np.repeat(each[first], lasts) + later for each in (entries.row, entries.col))
        if (sparse.csr_matrix((np.repeat(weight, lasts), places), known.shape) != known).nnz:
            raise InputError("its input is moved in time by something other than a fixed delay")
        terms, ends = {}, [*list(self.starts.values())[1:], self.neurons]
        for (name, start), end in zip(self.starts.items(), ends, strict=True):
            own = (start <= neuron) & (neuron < end)
            for lag in np.unique(delay[own]).tolist():
                at = own & (delay == lag)
                parts = weight[at], (value[at], neuron[at] - start)
                terms[name, lag] = sparse.csr_matrix(parts, (size, end - start))
        return Signal(tuple(tensor.shape[1:-1]), terms)

    @property
    def _width(self) -> int:
        return self.neurons * self.steps

    def _matrix(self, value: Any) -> Any:
        if id(value) in self._known:
            if not isinstance(known := self._known[id(value)][1], str):
                known.resize(known.shape[0], self._width)
            return known
        if torch.as_tensor(value).any():
            return self._refusal("adds values that are not spikes")
        return sparse.csr_matrix((torch.as_tensor(value).numel(), self._width))

    def _refusal(self, does: str) -> str:
        return (
            f"Cannot deploy {self.place()}: it {does}. Between blocks, spikes can only be added, "
            "scaled, joined, sliced, reshaped and delayed."
        )

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs, name = kwargs or {}, function.__name__.strip("_")
        followed = [each for each in tree_leaves((args, kwargs)) if id(each) in self._known]
        result = function(*args, **kwargs)
        self.touched.update(map(id, followed))
        made = (
            [args[0]] if name == "setitem" else list(filter(torch.is_tensor, tree_leaves(result)))
        )
        if not followed or not made or name in _IGNORES:
            return result
        matrices: Any = next((m for m in map(self._matrix, followed) if isinstance(m, str)), None)
        if matrices is None:
            matrices = self._apply(name, function, args, kwargs, made)
        for number, tensor in enumerate(made):
            self._known[id(tensor)] = (
                tensor,
                matrices if isinstance(matrices, str) else matrices[number],
            )
        return result

    def _apply(self, name: str, function: Any, args: Any, kwargs: Any, made: list[Any]) -> Any:
        """The matrix of each tensor that was made, or why there is none."""
        shape, idle = made[0].shape, "dropout" in name and not kwargs.get("training", True)
        if name in _KEEPS or idle or (name == "get" and function.__self__.__name__ == "data"):
            return [self._matrix(args[0])]
        if name in _MOVES:
            return self._moved(name, function, args, kwargs)
        if name in _SIGNS and len(args) == 2 and not kwargs:
            left, right = (self._spread(each, shape) for each in args)
            refused = [each for each in (left, right) if isinstance(each, str)]
            return refused[0] if refused else [left + _SIGNS[name] * right]
        if name == "neg":
            return [-self._matrix(args[0])]
        if name in _POWERS and len(args) == 2 and not kwargs:
            spikes, factor = args if id(args[0]) in self._known else args[:: _POWERS[name] * -1]
            if id(factor) not in self._known and id(spikes) in self._known:
                factors = torch.as_tensor(factor).double().cpu().expand(shape) ** _POWERS[name]
                return [sparse.diags(factors.flatten().numpy()) @ self._spread(spikes, shape)]
        if name in ("sum", "mean"):
            return [self._reduced(name, made[0], *args, **kwargs)]
        return self._refusal(f"applies `{name}` to spikes")

    def _spread(self, value: Any, shape: Shape) -> Any:
        known, given = self._matrix(value), torch.as_tensor(value).shape
        if isinstance(known, str) or given == shape:
            return known
        return _rows(known, np.broadcast_to(np.arange(known.shape[0]).reshape(given), shape))

    def _reduced(
        self, name: str, made: Any, tensor: Any, dim: Any = None, *_: Any, **named: Any
    ) -> Any:
        dim = named.get("axis", dim)
        axes = set(range(tensor.ndim) if dim is None else np.ravel(dim) % tensor.ndim)
        if axes == {tensor.ndim - 1}:
            self._before_mean[id(made)] = tensor, 1 if name == "mean" else self.steps
        kept = [1 if axis in axes else size for axis, size in enumerate(tensor.shape)]
        rows = np.broadcast_to(np.arange(made.numel()).reshape(kept), tensor.shape).ravel()
        share = np.full(len(rows), made.numel() / len(rows) if name == "mean" else 1)
        return sparse.csr_matrix((share, (rows, np.arange(len(rows))))) @ self._matrix(tensor)

    def _moved(self, name: str, function: Any, args: Any, kwargs: Any) -> Any:
        parts: list[Any] = []

        def numbered(value: Any) -> Any:
            """From 2 on, so that neither a 0 nor a constant such as 1 is taken for an element."""
            if not (torch.is_tensor(value) and value.is_floating_point()):
                return value
            first = 2 + sum(each.shape[0] for each in parts if not isinstance(each, str))
            parts.append(self._matrix(value))
            numbers = torch.arange(first, first + value.numel(), device=value.device)
            return numbers.double().reshape(value.shape)

        args, kwargs = tree_map(numbered, (args, kwargs))
        result = function(*args, **kwargs)
        if refused := [each for each in parts if isinstance(each, str)]:
            return refused[0]
        made = [each.cpu().numpy() for each in _tensors(args[0] if name == "setitem" else result)]
        if any((each % 1).any() or (each == 1).any() or (each < 0).any() for each in made):
            return self._refusal("adds values that are not spikes")
        whole = sparse.vstack(parts, "csr")
        return [_rows(whole, each.astype(np.int64) - 2) for each in made]


def _tensors(value: Any) -> Iterator[torch.Tensor]:
    return filter(torch.is_tensor, tree_leaves(value))


def _rows(matrix: sparse.csr_matrix, rows: np.ndarray) -> sparse.csr_matrix:
    """A negative number gives an empty row."""
    starts = np.append(matrix.indptr, matrix.indptr[-1])
    padded = sparse.csr_matrix(
        (matrix.data, matrix.indices, starts), (len(starts) - 1, matrix.shape[1])
    )
    return padded[np.maximum(rows.ravel(), -1)]
