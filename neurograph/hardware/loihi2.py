"""Loihi 2 as a target. It has never run on silicon."""

from __future__ import annotations

from dataclasses import dataclass
from importlib.util import find_spec

from neurograph.hardware.fit import check_fit
from neurograph.hardware.load import Load
from neurograph.hardware.profiles import Chip, load_profile
from neurograph.network import Network
from neurograph.network.activity import Activity
from neurograph.network.edges import Edges
from neurograph.network.emulator import emulate
from neurograph.spikes import SpikeTrains
from neurograph.support.errors import InputError
from neurograph.targets.lava import Lava


@dataclass(frozen=True)
class Loihi2(Lava):
    name, on_loihi = "loihi2", True
    layout: str = "chip"

    def jobs(self, network: Network, nodes: int) -> int:
        return 1

    def run(self, network: Network, trains: SpikeTrains, edges: Edges | None = None) -> Activity:
        if find_spec("nxcore") is None:
            raise InputError(
                "The loihi2 back end needs Intel's Lava extension for Loihi (lava-loihi, with "
                "nxcore) and a board; nxcore is not installed. `--backend lava --layout chip` "
                "simulates the same graph."
            )
        chip = load_profile("loihi2")
        if isinstance(chip, Chip) and chip.limits:
            load = Load.of(emulate(network, trains, edges), trains, edges)
            broken = check_fit(network, load, chip.limits).violations
            if broken:
                faults = (
                    f"{v.limit} of {v.where} is {v.value}, not {v.allowed}: {v.fix}" for v in broken
                )
                raise InputError(f"The network does not fit Loihi 2: {'; '.join(faults)}.")
        return super().run(network, trains, edges)
