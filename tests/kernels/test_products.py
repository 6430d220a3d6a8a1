"""The sparse products against SciPy's, and their gradients against torch's."""

import numpy as np
import pytest
import torch
from scipy import sparse

from neurograph.features.propagation import pagerank
from neurograph.kernels.products import ALL, Mask, masked, product, transposed_product
from neurograph.training.operators import Dropout, Operator


def ragged(random, rows, columns):
    """With empty rows, and rows of one, two and three words of entries."""
    filled = random.random((rows, columns)) < random.choice([0, 0.02, 0.5, 1], (rows, 1))
    return sparse.csr_matrix(filled * random.normal(size=filled.shape), dtype=np.float32)


def seen(matrix, mask):
    values = matrix.data if mask is ALL else masked(matrix, mask)
    return sparse.csr_matrix((values, matrix.indices, matrix.indptr), matrix.shape).toarray()


@pytest.mark.parametrize("mask", [ALL, Mask.dropping(0.3, 16_000)], ids=["all", "masked"])
@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_every_width_gives_scipys_products(mask, index):
    random = np.random.default_rng(0)
    matrix, rows = ragged(random, 1100, 150), random.choice(np.float32([0, 1, 2.5]), 1100)
    matrix.indices, matrix.indptr = matrix.indices.astype(index), matrix.indptr.astype(index)
    full = seen(matrix, mask)
    for width in *range(1, 68), 128, 131:
        dense, back = random.normal(size=(150, width)), random.normal(size=(1100, width))
        for base in None, back[0], back:
            expected = rows[:, None] * (full @ dense + (0 if base is None else base))
            assert np.allclose(product(matrix, dense, mask, base, rows), expected, atol=1e-3)
        expected = full.T @ (rows[:, None] * back)
        assert np.allclose(transposed_product(matrix, back, mask, rows), expected, atol=2e-3)


def test_stacks_empty_matrices_and_one_value_for_all():
    random = np.random.default_rng(1)
    matrix, stack = ragged(random, 30, 20), random.normal(size=(3, 20, 5))
    assert np.allclose(product(matrix, stack), matrix.toarray() @ stack, atol=1e-4)
    matrix.data = np.broadcast_to(np.float32(2), matrix.nnz)
    assert np.allclose(product(matrix, stack[0]), matrix.toarray() @ stack[0], atol=1e-4)
    for shape in (0, 4), (4, 0), (4, 4):
        empty = sparse.csr_matrix(shape, dtype=np.float32)
        assert np.array_equal(product(empty, np.ones((shape[1], 3))), np.zeros((shape[0], 3)))
        found = transposed_product(empty, np.ones((shape[0], 3)))
        assert np.array_equal(found, np.zeros((shape[1], 3)))


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.8])
def test_dropout_keeps_its_share_of_each_row_and_column_and_others_each_time(rate):
    matrix = sparse.csr_matrix(np.ones((400, 300), np.float32))
    first, second = (seen(matrix, Mask.dropping(rate, offset)) for offset in (5, 6))
    assert np.unique(first) == pytest.approx([0, 1 / (1 - rate)])
    for axis in 0, 1:
        assert np.abs((first == 0).mean(axis) - rate).max() < 0.12
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.02
    assert len(np.unique(first, axis=0)) == len(first)


def assert_alike(ours, theirs, *shapes):
    torch.manual_seed(0)
    leaves = [torch.randn(shape, requires_grad=True) for shape in shapes]
    found, expected = ours(*leaves), theirs(*leaves)
    direction = torch.randn(found.shape)
    gradients = (torch.autograd.grad(each, leaves, direction) for each in (found, expected))
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-4)
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("mask", [ALL, Mask.dropping(0.5, 3)], ids=["all", "masked"])
@pytest.mark.parametrize("base", [(7,), (200, 7)])
@pytest.mark.parametrize("shape", [(200, 20), (200, 180), "full"])
def test_an_operator_passes_torchs_gradients(mask, base, shape):
    random = np.random.default_rng(2)
    ones = sparse.csr_matrix(np.ones((200, 9), np.float32))
    matrix = ones if shape == "full" else ragged(random, *shape)
    operator, full = Operator(matrix), torch.tensor(seen(matrix, mask))
    for rows in random.choice(np.float32([0, 2]), 200), np.float32([]):
        factors = torch.tensor(rows[:, None]) if len(rows) else 1
        assert_alike(
            lambda dense, added, rows=rows: operator(dense, mask, added, rows),
            lambda dense, added, factors=factors: factors * (full @ dense + added),
            (matrix.shape[1], 7),
            base,
        )


def test_pagerank_and_rectifying_pass_torchs_gradients():
    matrix = ragged(np.random.default_rng(3), 60, 60) * np.float32(0.125)
    full = torch.tensor(matrix.toarray())
    assert_alike(
        lambda values: Operator(matrix).pagerank(values, 4, 0.2),
        lambda values: pagerank(full.matmul, values, 4, 0.2),
        (60, 3),
    )
    one, other = (Dropout(180, 0.25, np.random.default_rng(0)) for _ in range(2))
    assert_alike(
        lambda values: one.rectified(values.clone()),
        lambda values: values.relu() * torch.from_numpy(other()).view(60, 3),
        (60, 3),
    )
