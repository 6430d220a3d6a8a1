"""How each population fires, and what share of the energy it takes."""

from typing import TypedDict

from neurograph.evaluation.evidence import Evidence
from neurograph.hardware.energy import dynamic_joules
from neurograph.hardware.profiles import Chip, Devices
from neurograph.network import Network
from neurograph.network.activity import Activity
from neurograph.network.emulator import emulate

SATURATED = 0.9  # of all steps
_SAMPLES = 1000


class Firing(TypedDict):
    neurons: int
    rate: float | None  # spikes a neuron and step; None where its voltage is read
    dead: int  # neurons that fired for no sample
    saturated: int
    energy_share: float  # of the dynamic energy; a population pays for the synapses into it


def sampled(network: Network, test: Evidence) -> Activity:
    """Of the graph that a run keeps, or of its first test samples."""
    return emulate(network, *(test if network.uses_edges else test.first(network, _SAMPLES)).given)


def firing(activity: Activity, devices: Devices) -> dict[str, Firing]:
    """On the chip of the verdict, from what the emulator did."""
    network, chip, found = activity.network, devices.profiles[devices.chip], {}
    assert isinstance(chip, Chip)
    joules = {name: dynamic_joules(activity.spent[name], chip) for name in network.depth}
    for name in network.depth:
        size, fires = network.populations[name].size, name not in network.outputs
        fires |= not network.reads_voltage
        counts = activity.spikes[name].totals().reshape(-1, size).sum(axis=0)
        rates = counts / (len(activity) * network.steps)
        found[name] = Firing(
            neurons=size,
            rate=float(rates.mean()) if fires else None,
            dead=int((counts == 0).sum()) * fires,
            saturated=int((rates >= SATURATED).sum()),
            energy_share=joules[name] / (sum(joules.values()) or 1),
        )
    return found
