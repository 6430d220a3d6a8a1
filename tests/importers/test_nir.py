"""NIR graphs, against snnTorch and against their own equations."""

import nir
import numpy as np
import pytest
import snntorch
import torch
from snntorch import utils
from snntorch.export_nir import export_to_nir
from stock import output_of, spikes_of

from neurograph import InputError
from neurograph.evaluation.models import against_floats
from neurograph.importers import imported
from neurograph.importers.given import as_trains
from neurograph.network.emulator import emulate


def both_sides(graph, spikes, path, dt=None):
    """The output in floating point, and how far quantising moves the spikes."""
    nir.write(path, graph)
    trains, shape = as_trains(spikes)
    source = imported(path, trains, shape, step_seconds=dt)
    moved = against_floats(source.floats, emulate(source.network, trains), trains)
    return source.floats.fired(trains)[1], moved


def test_a_network_of_snntorch_is_stepped_as_there_and_barely_moves(tmp_path):
    torch.manual_seed(0)
    options = {"init_hidden": True, "reset_mechanism": "zero", "reset_delay": False}
    model = torch.nn.Sequential(
        torch.nn.Linear(12, 9),
        snntorch.Leaky(torch.full((9,), 0.9), torch.full((9,), 0.6), **options),
        torch.nn.Linear(9, 4),
        snntorch.Synaptic(*(torch.full((4,), each) for each in (0.6, 0.8, 0.7)), **options),
    )
    graph, spikes = export_to_nir(model, torch.zeros(12)), spikes_of(20, 12, 30)
    utils.reset(model)
    wanted = torch.stack([model(each) for each in torch.tensor(spikes).unbind(2)], dim=2).detach()
    output, moved = both_sides(graph, spikes, tmp_path / "model.nir")
    assert wanted.sum() > 100 and np.array_equal(output, wanted)
    assert 0 < moved["moved_spikes"] < 0.3 * moved["spikes"] and moved["count_error"] < 0.03


def test_convolutions_pooling_delays_and_recurrence(tmp_path):
    """Weights in eighths need no rounding, so torch's sums must give the very same spikes."""
    random, spikes = np.random.default_rng(0), spikes_of(3, 2, 6, 4, 12)
    kernel, dense, back = (random.integers(-4, 6, e) / 8 for e in ((3, 2, 3, 3), (4, 18), (4, 4)))
    nodes = {
        "input": nir.Input(np.array([2, 6, 4])),
        "conv": nir.Conv2d((6, 4), kernel, 1, 1, 1, 1, np.zeros(3)),
        "first": nir.IF(np.ones((3, 6, 4)), np.full((3, 6, 4), 1.0625)),
        "pool": nir.SumPool2d(np.array([2, 2]), np.array([2, 2]), np.array([0, 0])),
        "flat": nir.Flatten(np.array([3, 3, 2]), 0),
        "delay": nir.Delay(np.full(18, 2.0)),
        "dense": nir.Linear(dense),
        "second": nir.IF(np.ones(4), np.full(4, 1.0625)),
        "output": nir.Output(np.array([4])),
    }
    edges = [*zip(nodes, list(nodes)[1:], strict=False), ("second", "back"), ("back", "second")]
    graph = nir.NIRGraph(nodes | {"back": nir.Linear(back)}, edges)
    first, second, pooled, wanted = 0, 0, [np.zeros((3, 18))] * 2, [np.zeros((3, 4))]
    for frame in torch.tensor(spikes).double().unbind(-1):
        first = first + torch.conv2d(frame, torch.tensor(kernel), padding=1)
        pooled.append(
            4 * torch.nn.functional.avg_pool2d((first > 1.0625) * 1.0, 2).flatten(1).numpy()
        )
        second = second + pooled[-3] @ dense.T + wanted[-1] @ back.T
        wanted.append(second > 1.0625)
        first, second = first * (first <= 1.0625), second * ~wanted[-1]
    output, moved = both_sides(graph, spikes, tmp_path / "model.nir")
    assert output.any() and np.array_equal(output, np.stack(wanted[1:], axis=2))
    assert moved["count_error"] < 0.02


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (nir.Threshold(np.ones(3)), r"'threshold' \(Threshold\)"),
        (nir.IF(np.ones(3), np.ones(3), np.ones(3) / 2), "other than 0"),
        (nir.LIF(np.full(3, 1e-5), np.ones(3), np.zeros(3), np.ones(3)), "as dt"),
        (nir.LIF(np.arange(1, 4) / 1e3, np.ones(3), np.zeros(3), np.ones(3)), "voltage_decay"),
    ],
)
def test_other_neurons_are_refused(node, message, tmp_path):
    nir.write(tmp_path / "model.nir", nir.NIRGraph.from_list(nir.Linear(np.ones((3, 2))), node))
    with pytest.raises(InputError, match=message):
        output_of(tmp_path / "model.nir", spikes_of(2, 2, 5))
