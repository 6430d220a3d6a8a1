"""DRSGNN's positional encodings. Neither builds a dense nodes x nodes matrix."""

import numba
import numpy as np
from numba import njit, prange
from scipy import sparse

from neurograph.kernels.propagation import normalised
from neurograph.kernels.rows import VECTOR, add_row


def random_walk(adjacency: sparse.csr_matrix, size: int) -> np.ndarray:
    """The chance that a walk is back at its node after 1 to `size` steps; 0 if it is isolated."""
    matrix = normalised(adjacency, self_loops=False)
    chances = np.zeros((matrix.shape[0], size), dtype=np.float64)
    _return_chances(matrix.indptr, matrix.indices, matrix.data, chances, numba.get_num_threads())
    return np.minimum(chances, 1).astype(np.float32)


@njit(cache=True, parallel=True)
def _return_chances(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, chances: np.ndarray, parts: int
) -> None:
    """The walk matrix has the diagonals of its symmetric form M.

    (M^(a+b))_ii = M^a e_i . M^b e_i, so walks go only half the way. `VECTOR` nodes walk together,
    touching only what they reach.
    """
    nodes, size = chances.shape
    for part in prange(parts):
        now, ahead = np.zeros((nodes, VECTOR), np.float32), np.zeros((nodes, VECTOR), np.float32)
        reached, seen = np.empty(nodes, np.int64), np.zeros(nodes, np.bool_)
        for first in range(part * VECTOR, nodes, parts * VECTOR):
            count = walkers = min(VECTOR, nodes - first)
            for walker in range(walkers):
                reached[walker], seen[first + walker], now[first + walker, walker] = (
                    first + walker,
                    True,
                    1,
                )
            for length in range(0, size, 2):
                for node in reached[:count]:
                    for k in range(starts[node], starts[node + 1]):
                        other = columns[k]
                        add_row(ahead, other, now, node, values[k], VECTOR)
                        if not seen[other]:
                            seen[other], reached[count] = True, other
                            count += 1
                sums = np.zeros((2, VECTOR))
                for node in reached[:count]:
                    for walker in range(VECTOR):
                        sums[0, walker] += now[node, walker] * ahead[node, walker]
                        sums[1, walker] += ahead[node, walker] * ahead[node, walker]
                        now[node, walker], ahead[node, walker] = ahead[node, walker], 0
                for walker in range(walkers):
                    for extra in range(min(2, size - length)):
                        chances[first + walker, length + extra] = sums[extra, walker]
            for node in reached[:count]:
                seen[node] = False
                for walker in range(VECTOR):
                    now[node, walker] = 0


def laplacian(adjacency: sparse.csr_matrix, size: int) -> np.ndarray:
    """The normalised Laplacian's eigenvectors of the smallest non-zero eigenvalues, each scaled so
    that its largest entry is +1. Isolated nodes, and vectors that a tiny graph lacks, are 0.
    """
    from scipy.sparse.csgraph import connected_components
    from scipy.sparse.linalg import LinearOperator, eigsh

    nodes = adjacency.shape[0]
    components, component = connected_components(adjacency, directed=False)
    matrix = normalised(adjacency, self_loops=False).astype(np.float64)
    # Each component has one trivial eigenvector, sqrt(degree) on its nodes.
    degree = np.ravel(adjacency.sum(axis=1, dtype=np.float64))
    degree[degree == 0] = 1
    trivial = np.sqrt(degree / np.bincount(component, degree)[component])

    def leading(count: int, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Eigenpairs of 3 I - L, with the trivial and `known` ones sent below the rest."""

        def shifted(vector: np.ndarray) -> np.ndarray:
            vector = vector - trivial * np.bincount(component, trivial * vector)[component]
            vector = vector - known @ (vector @ known)
            return matrix @ vector + 2 * vector

        operator = LinearOperator((nodes, nodes), shifted, dtype=np.float64)
        start, room = random.standard_normal(nodes), min(nodes, max(4 * count, 48))
        return eigsh(operator, count, which="LA", v0=start, ncv=room, tol=1e-7)

    vectors, random = np.zeros((nodes, size), dtype=np.float32), np.random.default_rng(0)
    found = min(size, nodes - components)
    if found:
        values, basis = leading(found, np.empty((nodes, 0)))
        # Lanczos can miss the copies of a repeated eigenvalue, which alike components have.
        while (
            found < nodes - components and (missed := leading(1, basis))[0][0] > values.min() + 1e-6
        ):
            basis[:, values.argmin()], values[values.argmin()] = missed[1][:, 0], missed[0][0]
        basis = basis[:, np.argsort(-values)]
        vectors[:, :found] = basis / basis[np.abs(basis).argmax(axis=0), range(found)]
    return np.where(np.abs(vectors) > 1e-6, vectors, 0)


def position_rates(adjacency: sparse.csr_matrix, kind: str, size: int) -> np.ndarray:
    """Rates in [0, 1]. A signed encoding gives its negative parts, then its positive parts."""
    if kind == "random-walk":
        return random_walk(adjacency, size)
    vectors = laplacian(adjacency, size)
    return np.clip(np.hstack([-vectors, vectors]), 0, 1)
