"""The default's one graph layer in other libraries, in floating point and at their fastest.

The input spikes come in the first step. Each peer gives a training step and an inference.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import gpu_peers
import numpy as np
import torch
from measure import Work
from scipy import sparse

from neurograph.evaluation.measured import csr

_DENSE = 0.1  # the share of inputs that fire, from which on a dense product is faster


class Task(NamedTuple):
    fired: sparse.csr_matrix  # (nodes, inputs)
    coefficients: sparse.csr_matrix  # (sources, nodes)
    labels: np.ndarray
    classes: int
    steps: int

    @property
    def dense(self) -> bool:
        return self.fired.nnz > _DENSE * np.prod(self.fired.shape)


class _Product(torch.autograd.Function):
    """torch's own gradient would transpose the matrix at every call."""

    @staticmethod
    def forward(ctx, weights: torch.Tensor, matrix: torch.Tensor, transposed: torch.Tensor):
        ctx.transposed = transposed
        return matrix @ weights

    @staticmethod
    def backward(ctx, gradient: torch.Tensor):
        return ctx.transposed @ gradient.contiguous(), None, None


def in_torch(neurons: type, along: type, compiled: bool, task: Task) -> tuple[Work, Work]:
    both = task.fired, task.fired.T.tocsr()
    inputs = [torch.tensor(e.toarray()) if task.dense else csr(e, "cpu") for e in both]
    weights = (0.1 * torch.randn(task.fired.shape[1], task.classes)).requires_grad_()
    gains, labels = torch.full((task.classes,), 0.8, requires_grad=True), torch.tensor(task.labels)
    cell, sender = neurons("subtract"), along(task.coefficients)
    optimiser = torch.optim.Adam([weights, gains], 0.01, fused=True)

    def counts(first: torch.Tensor) -> torch.Tensor:
        drive = torch.nn.functional.pad(first[None], (0, 0, 0, 0, 0, task.steps - 1))
        return cell(drive, lambda fired: sender(fired) * gains).sum(dim=0)

    counts = torch.compile(counts, dynamic=False) if compiled else counts

    def train() -> None:
        optimiser.zero_grad()
        logits = counts(_Product.apply(weights, *inputs))
        torch.nn.functional.cross_entropy(logits, labels).backward()
        optimiser.step()

    return train, torch.no_grad()(lambda: counts(inputs[0] @ weights).argmax(dim=1))


def in_spyx(task: Task) -> tuple[Work, Work]:
    import jax
    import optax
    import spyx
    from jax import numpy as jnp
    from jax.experimental.sparse import BCOO

    fired = jnp.array(task.fired.toarray()) if task.dense else BCOO.from_scipy_sparse(task.fired)
    graph = fired, BCOO.from_scipy_sparse(task.coefficients.T.tocsr()), jnp.array(task.labels)
    cell, adam = spyx.nn.IF((task.classes,)), optax.adam(0.01)
    first = 0.1 * jax.random.normal(jax.random.key(0), (task.fired.shape[1], task.classes))
    learned = first, jnp.full(task.classes, 0.8)

    def counts(learned, fired, edges):
        def step(state, _):
            spikes, membrane = cell(*state)
            return (edges @ spikes * learned[1], membrane), spikes

        drive = fired @ learned[0]
        return jax.lax.scan(step, (jnp.zeros_like(drive), drive), length=task.steps)[1].sum(axis=0)

    def loss(learned, fired, edges, labels):
        logits = counts(learned, fired, edges)
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    @jax.jit
    def update(learned, moments, *graph):
        changes, moments = adam.update(jax.grad(loss)(learned, *graph), moments)
        return optax.apply_updates(learned, changes), moments

    answer, moments = jax.jit(lambda *given: counts(*given).argmax(axis=1)), adam.init(learned)
    return (
        lambda: jax.block_until_ready(update(learned, moments, *graph)),
        lambda: jax.block_until_ready(answer(learned, *graph[:2])),
    )


_CSR = partial(gpu_peers.Cusparse, device="cpu")
PEERS: dict[str, Callable[[Task], tuple[Work, Work]]] = {
    "snnTorch, compiled": partial(in_torch, gpu_peers.SnnTorch, _CSR, True),
    "SpikingJelly": partial(in_torch, gpu_peers.SpikingJelly, _CSR, False),
    "SLAYER with PyG": partial(in_torch, gpu_peers.Slayer, gpu_peers.Pyg, False),
    "Spyx": in_spyx,
}
