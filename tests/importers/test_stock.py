"""Models and netx files that were made with lava-dl alone."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from helpers import python
from stock import CUBA, Stock, compared, output_of, random_stock, spikes_of, taught

from neurograph import InputError
from neurograph.door.slayer import cuba
from neurograph.targets.netx import write_netx

# isort: split
from lava.lib.dl import slayer


@pytest.mark.parametrize("seed", [*range(20, 30), 9])
def test_a_stock_model_is_the_network_spike_for_spike(seed):
    model, spikes = random_stock(seed)
    flat = spikes.reshape(len(spikes), -1, spikes.shape[-1])
    check = compared(model, flat if seed % 3 else spikes)
    assert sum(each["spikes"] for each in check["populations"].values()) > 40
    assert check["first_difference"] is None


def test_the_output_is_the_models_own_with_its_delays():
    torch.manual_seed(0)
    spikes, sizes = spikes_of(3, 9, 25), ((9, 8), (8, 4))
    model = taught(
        Stock(*(cuba.Dense(CUBA, *e, weight_scale=3, delay=True) for e in sizes)), spikes
    )
    before = model.train()(torch.from_numpy(spikes))[0]
    assert before.any() and np.array_equal(output_of(model, spikes)[1], before.detach())
    assert model.training and "forward" not in vars(model)


def test_netx_files_fire_as_on_stock_netx(tmp_path):
    """Between them they have a convolution, recurrence, delays and a bias."""
    cases = [random_stock(seed, for_netx=True) for seed in (41, 44)]
    files = [model.export(tmp_path / f"{n}.net") for n, (model, _) in enumerate(cases)]
    with h5py.File(files[1], "r+") as file:  # odd weights, and some that netx clips
        weights = file["layer/0/weight"]
        weights[...] = np.random.default_rng(0).integers(-280, 300, weights.shape)
    for path, (_, spikes) in zip(files, cases, strict=True):
        np.save(f"{path}.npy", spikes[:1])
    python(Path(__file__).parent / "stock_netx.py", *files)
    for path, (_, spikes) in zip(files, cases, strict=True):
        wanted = np.load(f"{path}.out.npy")
        assert wanted.sum() > 10 and np.array_equal(output_of(path, spikes[:1])[1], wanted)


def test_an_exported_netx_file_keeps_delays_and_recurrence(tmp_path):
    torch.manual_seed(1)
    recurrent = cuba.Recurrent(dict(CUBA), 9, 7, weight_scale=3)
    spikes = spikes_of(3, 9, 25)
    model = taught(Stock(recurrent, cuba.Dense(CUBA, 7, 4, weight_scale=3, delay=True)), spikes)
    network, wanted = output_of(model, spikes)
    with (tmp_path / "again.net").open("w+b") as file:
        write_netx(network, file)
    assert wanted.any() and np.array_equal(output_of(tmp_path / "again.net", spikes)[1], wanted)


ALIF = CUBA | {"threshold_step": 0.1, "threshold_decay": 0.1, "refractory_decay": 0.1}


@pytest.mark.parametrize(
    ("block", "reason"),
    [
        (lambda: slayer.block.alif.Dense(ALIF, 4, 4), "its neuron is alif"),
        (lambda: cuba.KWTA(dict(CUBA), 4, 4, 1), "only the CUBA blocks"),
        (lambda: cuba.Dense(CUBA | {"graded_spike": True}, 4, 4), "graded"),
        (lambda: cuba.Dense(CUBA | {"shared_param": False}, 4, 4), "differ in current_decay"),
        (lambda: cuba.Dense(CUBA | {"norm": slayer.neuron.norm.WgtScaleBatchNorm}, 4, 4), "scales"),
        (lambda: cuba.Dense(CUBA | {"threshold": 3000}, 4, 4), "threshold must be"),
        (lambda: cuba.Dense(CUBA, 5, 4), r"\(samples, 5, steps\), not \(samples, 4, steps\)"),
        (torch.nn.Sigmoid, "applies `sigmoid`"),
    ],
)
def test_what_lava_cannot_run_is_refused_by_name(block, reason):
    with pytest.raises(InputError, match=rf"block 'blocks.1' \(\w+\): .*{reason}"):
        output_of(Stock(cuba.Dense(CUBA, 6, 4), block()), spikes_of(2, 6, 8))


def test_a_bad_netx_file_or_input_is_refused(tmp_path):
    model, spikes = random_stock(2, for_netx=True)
    path = model.export(tmp_path / "model.net")
    with pytest.raises(InputError, match=rf"shape \(samples, {spikes.shape[1]}, steps\)"):
        output_of(path, spikes[:, 1:])
    with h5py.File(path, "r+") as file:
        file["layer/1/neuron/type"][()] = "SDNN"
    with pytest.raises(InputError, match=r"'layer 1' \(dense\): its neuron is SDNN"):
        output_of(path, spikes)
    path.write_text("weights")
    with pytest.raises(InputError, match="neither a netx nor a NIR file"):
        output_of(path, spikes)
