"""NIR export, and what both exchange formats refuse."""

import nir
import numpy as np
import pytest
import torch
from helpers import QUICK, QUICK_PAPER
from norse.torch import from_nir
from snntorch.import_nir import import_from_nir

import neurograph


def run_in(read, path, spikes):
    model, state, output = read(nir.read(path)), None, []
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
def test_snntorch_and_norse_run_the_nir_file_with_nearly_the_same_spikes(graph, tmp_path, changes):
    run = neurograph.train(graph, recipe="precomputed", changes=QUICK | changes)
    snntorch, norse, spikes = tmp_path / "default.nir", tmp_path / "slow.nir", run.test.spikes
    neurograph.export(run, snntorch, "nir")
    assert neurograph.export(run, norse, "nir", dt=1e-3)["dt"] == 1e-3
    assert spikes.sum() > 200
    for read, path in (import_from_nir, snntorch), (from_nir, norse), (from_nir, snntorch):
        differing = np.count_nonzero(run_in(read, path, run.trains.dense()) != spikes)
        assert (differing <= 0.02 * spikes.sum()) == ((read, path) != (from_nir, snntorch))


@pytest.mark.parametrize(("name", "dt"), [("nir", 0), ("nir", float("nan")), ("netx", 1e-3)])
def test_a_time_step_is_positive_and_only_for_nir(precomputed, tmp_path, name, dt):
    with pytest.raises(neurograph.InputError, match="time step"):
        neurograph.export(precomputed, tmp_path / "network", name, dt=dt)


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
