"""A node's own raw features as spikes."""

from dataclasses import replace

import numpy as np
from helpers import seeds, toy_graph
from hypothesis import given, settings
from scipy import sparse

from neurograph.features import Levels
from neurograph.features.levels import CONSTANT


def with_values(values):
    return replace(toy_graph(60), features=sparse.csr_matrix(values, dtype=np.float32))


def mixed_columns(seed):
    """Signed, far from zero, binary, counts, rare and negative, constant, and with gaps."""
    random = np.random.default_rng(seed)
    values = random.standard_normal((60, 7))
    values[:, 1] += 40
    values[:, 2] = values[:, 2] > 0.5
    values[:, 3] = random.poisson(0.4, 60)
    values[:, 4] *= -1.0 * (values[:, 4] > 1)
    values[:, 5] = 3
    values[::5, 6] = np.nan
    return values.astype(np.float32)


@settings(max_examples=15)
@given(seeds)
def test_an_input_fires_where_its_column_passes_its_cut(seed):
    levels, new = Levels.fit(with_values(mixed_columns(seed))), mixed_columns(seed + 1)
    fired = levels.fired(with_values(new)).toarray()
    passed = np.sign(levels.size) * (new[:, levels.column] - levels.cut) > 0
    assert np.array_equal(fired[:, :-CONSTANT], passed) and fired[:, -CONSTANT:].all()
    assert np.sum(levels.column == 2) == 1 and 5 not in levels.column
    assert np.sum(levels.column == 1) > 10


@settings(max_examples=10)
@given(seeds)
def test_a_columns_unit_changes_no_spike(seed):
    values = mixed_columns(seed)
    graphs = with_values(values), with_values(values * 2.0 ** np.arange(-9, 12, 3))
    plain, scaled = (Levels.fit(each).fired(each).toarray() for each in graphs)
    assert np.array_equal(plain, scaled)
