import runpy

import numpy as np
import pytest
from helpers import ROOT, chained, layer

from neurograph.hardware.energy import OnChip, chip_energy
from neurograph.hardware.fit import check_fit
from neurograph.hardware.load import Load
from neurograph.hardware.profiles import Devices, load_profile
from neurograph.hardware.roofline import Stage, spent
from neurograph.network.events import EventCounts

# SpikingGCN on a Cora node.
CORA = EventCounts(
    input_spikes=3600, synaptic_ops=25200, neuron_updates=1400, output_spikes=135, messages=3600
)
NETWORK = chained(200, [layer(np.resize([-256, 254], (7, 1433)), np.full(7, 50), 4096, 0)])


def priced(name, nodes=1, stages=()):
    chip, load = load_profile(name), Load(nodes, {"input": 3600, "0.0": 135})
    mapping = check_fit(NETWORK, load, chip.limits).mapping
    job = OnChip(NETWORK, CORA, load, mapping, 135, stages, Devices.load().host)
    return chip_energy(chip, job, True)


def test_a_chips_energy_equals_the_figures_worked_out_on_paper():
    loihi = priced("loihi1")
    parts = {"synaptic_ops": 0.5947e-6, "neuron_updates": 0.1134e-6, "spike_traffic": 0.00612e-6}
    assert loihi["components"] == pytest.approx(parts, rel=1e-3)
    assert loihi["joules_per_node_range"] == pytest.approx([0.714e-6, 1.405e-6], rel=1e-3)
    # 201 barriers of 113 ns, 25,200 x 3.5 ns, 1,400 x 8.4 ns and 3,600 x 2.1 ns.
    assert loihi["latency_seconds"] == pytest.approx(130.233e-6)
    parts |= {"spike_traffic": 3600 * 14.6e-12, "readout": 135 * 14.6e-12}
    parts |= {"static": 0.029 * 130.233e-6, "host": 0}
    assert loihi["pipeline_components"] == pytest.approx(parts, rel=1e-3)
    assert loihi["pipeline_joules_per_node"] == pytest.approx(sum(parts.values()), rel=1e-3)
    calibrated = loihi["constant_sets"][1]
    assert calibrated["static_joules_whole_chip"] == pytest.approx(0.104 * 291.6e-6, rel=0.01)
    assert loihi["pipeline_joules_per_node_range"][1] == calibrated["pipeline_joules_per_node"]
    rolls = priced("rolls")
    assert rolls["joules_per_node"] / 3.7e-12 == pytest.approx(3735)
    assert rolls["static_joules_whole_chip"] == pytest.approx(804e-6)


def test_copies_fill_a_chip_for_a_batch_and_not_for_a_query():
    alone, batch = priced("loihi1"), priced("loihi1", 128)
    assert batch["nodes_per_second"] == pytest.approx(128 * alone["nodes_per_second"])
    assert 128 * batch["static_joules_whole_chip"] == pytest.approx(0.029 * 130.233e-6)
    assert batch["query"] == alone["query"]
    assert alone["query"]["joules"] == alone["pipeline_joules_per_node"]


def test_the_host_is_charged_and_the_chip_waits_for_it():
    alone, fed = priced("loihi1"), priced("loihi1", stages=[Stage(0, 0, 68_000)])
    more = fed["pipeline_joules_per_node"] - alone["pipeline_joules_per_node"]
    assert more == pytest.approx(68_000 * 120e-12 + (2.18 + 0.029) * 1e-6)


def test_a_gpus_energy_equals_the_figures_worked_out_on_paper():
    a100 = load_profile("a100")
    found = spent(a100, [Stage(2, 100, 1372, weight_bytes=1372)], 999)
    assert found.seconds == pytest.approx(2 * 2.56e-6 + 1e-6)
    parts = {"operations": 99_900 * 10.4e-12, "memory": 1_372_000 * 118e-12}
    assert found.joules == pytest.approx(parts | {"launches": 66 * 5.12e-6, "static": 66e-6})
    fits, spills = (
        spent(a100, [Stage(1, 0, 0, 1000)], n).joules["memory"] / n for n in (10, 10**5)
    )
    assert (fits / spills, spills / 118e-12) == pytest.approx((1372 / 4940, 1000))
    query = spent(a100, [Stage(0, 1e6, 0, reach=7)], None)
    assert query.seconds == pytest.approx(7e6 / 9.75e12)


def test_a_profile_with_only_a_rating_is_priced_at_its_peak():
    gpu = load_profile("titan_rtx")
    rated = type(gpu)(kind="gpu", title="Rated", power=gpu.power, peak=gpu.peak)
    assert spent(rated, [Stage(3, 10031, 5000, 10, 10)], 1).total == pytest.approx(
        0.344e-6, rel=0.01
    )


def test_the_roofline_is_near_the_published_measurements():
    script = runpy.run_path(str(ROOT / "benchmarks/roofline.py"))
    for name, rows in script["PUBLISHED"].items():
        energy = np.abs(script["errors"](load_profile(name), rows)[:, 0])
        assert energy.mean() < 0.03 and energy.max() < 0.08
