"""NIR export, and what both exchange formats refuse."""

import nir
import numpy as np
import pytest
import torch
from helpers import QUICK, QUICK_PAPER
from snntorch.import_nir import import_from_nir

import neurograph


def run_in_snntorch(path, spikes):
    model, state, output = import_from_nir(nir.read(path)), None, []
    with torch.no_grad():
        for step in torch.from_numpy(spikes).float().unbind(2):
            fired, state = model(step, state)
            output.append(fired)
    return torch.stack(output, dim=2).numpy()


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {
            "neurons.hidden": [10],
            "neurons.threshold": 1,
            "neurons.leak": 0.1,
            "neurons.current_decay": 1,
            "neurons.bias": True,
        },
    ],
)
def test_snntorch_runs_the_nir_file_with_nearly_the_same_spikes(graph, tmp_path, changes):
    run = neurograph.train(graph, recipe="precomputed", changes=QUICK | changes)
    neurograph.export(run, tmp_path / "network.nir", "nir")
    found = run_in_snntorch(tmp_path / "network.nir", run.trains.dense())
    assert run.test.spikes.sum() > 200
    assert np.count_nonzero(found != run.test.spikes) <= 0.02 * run.test.spikes.sum()


@pytest.mark.parametrize(
    ("recipe", "changes", "formats", "reason"),
    [
        ("spikinggcn", {}, ["netx", "nir"], "subtraction"),
        (
            "drsgnn",
            {"neurons.reset": "zero", "features.integration": "layer"},
            ["netx", "nir"],
            "branches",
        ),
        ("precomputed", QUICK | {"neurons.bias": True}, ["nir"], "bias"),
    ],
)
def test_what_a_format_cannot_express_is_refused(graph, tmp_path, recipe, changes, formats, reason):
    run = neurograph.train(graph, recipe=recipe, changes=QUICK_PAPER | changes)
    for name in formats:
        with pytest.raises(neurograph.InputError, match=reason):
            neurograph.export(run, tmp_path / "network", name)
    assert not list(tmp_path.iterdir())
