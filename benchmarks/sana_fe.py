"""Check our event counts and Loihi 1 energy against SANA-FE, an independent simulator.

    python benchmarks/sana_fe.py RUN... [--samples 50] [--write]

SANA-FE gets the run's synapses and input spikes, on the cores that we mapped them to. It steps its
own neurons and prices its own events. Our side uses the same constants. --write puts the table in
docs/energy.md.
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import sanafe

import neurograph
from neurograph.hardware.energy import OnChip, components
from neurograph.hardware.fit import check_fit
from neurograph.hardware.load import Load
from neurograph.hardware.profiles import Devices
from neurograph.network import INPUT
from neurograph.network.circuit import Compartments
from neurograph.network.emulator import emulate, keep
from neurograph.reports.markdown import fill_section, markdown_table
from neurograph.reports.wording import quantity
from neurograph.targets.layouts import arrange
from neurograph.targets.target import Input

PAGE = Path(__file__).parents[1] / "docs" / "energy.md"
DEVICES = Devices.load()
CHIP = DEVICES.profiles["loihi1"]
CONSTANTS = next(each for each in CHIP.constants if each.name.startswith("SANA-FE"))
# SANA-FE has no limit on the outputs that a host reads, so no recorders are added.
LIMITS = CHIP.limits.model_copy(update={"spike_counters": None})
INPUTS_A_CORE = 1024
COUNTS = "Spikes fired", "Synaptic operations", "Messages"


def neuron(population: Compartments, place: int) -> dict[str, float]:
    """Where our current is the membrane, its voltage only compares: threshold less bias."""
    return {
        "threshold": float(population.threshold[place]),
        "bias": float(population.bias[place]),
        "input_decay": keep(population.current_decay),
        "leak_decay": keep(population.voltage_decay),
    }


def theirs(network, given: Input, mapping) -> Counter:
    """One run of the graph, or of one sample. The host's spikes come from spare cores."""
    arranged, loihi, snn = (
        arrange(network, *given, "abreast"),
        sanafe.load_loihi(),
        sanafe.Network(),
    )
    circuit, source, steps = arranged.circuit, arranged.sources[INPUT], arranged.steps
    cores, groups, first = [core for tile in loihi.tiles for core in tile.cores], {}, 0
    for name, population in circuit.populations.items():
        groups[name] = snn.create_neuron_group(
            name.replace(".", "_"),
            population.size,
            default_synapse_hw_name="loihi_dense_synapse",
            soma_hw_name="loihi_lif",
        )
        placed = mapping.populations[name]
        homes = np.repeat(placed.of, population.size // len(placed.of))
        for place, home in enumerate(homes):
            groups[name][place].set_attributes(model_attributes=neuron(population, place))
            groups[name][place].map_to_core(cores[first + home])
        first += placed.number
    trains = np.zeros((source["size"], steps), int)
    trains[source["lines"], source["times"]] = 1
    if first + len(trains) / INPUTS_A_CORE > len(cores):
        raise SystemExit("This network and its input lines need more than SANA-FE's one chip.")
    groups[INPUT] = snn.create_neuron_group(INPUT, len(trains))
    for line, train in enumerate(trains.tolist()):
        core, unit = divmod(line, INPUTS_A_CORE)
        groups[INPUT][line].set_attributes(
            soma_hw_name=f"loihi_inputs[{unit}]", model_attributes={"spikes": train}
        )
        groups[INPUT][line].map_to_core(cores[first + core])
    for each in circuit.synapses:
        if np.any(each.delay):
            raise SystemExit("This script gives SANA-FE no delays.")
        matrix = each.matrix.tocoo()
        pairs = list(zip(matrix.col.tolist(), matrix.row.tolist(), strict=True))
        weights = {"weight": (matrix.data * 2.0**each.exponent).tolist()}
        groups[each.source].connect_neurons_sparse(groups[each.target], weights, pairs)
    chip = sanafe.SpikingChip(loihi)
    chip.load(snn)
    found = chip.sim(steps, processing_threads=1)
    return Counter(
        {
            "Spikes fired": found["neurons_fired"] - len(source["lines"]),
            "Synaptic operations": found["spikes"],
            "Messages": found["packets_sent"],
            "Synapses": found["energy"]["synapse"],
            "Neurons": found["energy"]["soma"],
            "Messages and hops": found["energy"]["network"],
            "Dynamic energy": found["energy"]["total"],
            "Time": found["sim_time"],
        }
    )


def both(network, given: Input) -> tuple[Counter, Counter]:
    activity, nodes = emulate(network, *given), len(given.trains)
    load, events = Load.of(activity, *given), activity.events / nodes
    mapping = check_fit(network, load, LIMITS).mapping
    placed = OnChip(network, events, load, mapping, 0, (), DEVICES.host)
    parts = placed.dynamic(CONSTANTS, "best")
    # SANA-FE charges a firing to the neuron, and we to its traffic.
    firing = components(replace(events, messages=0), CONSTANTS)["spike_traffic"]
    a_node = {
        "Spikes fired": events.output_spikes,
        "Synaptic operations": events.synaptic_ops,
        "Messages": mapping.messages,
        "Synapses": parts["synaptic_ops"],
        "Neurons": parts["neuron_updates"] + firing,
        "Messages and hops": parts["spike_traffic"] - firing,
        "Dynamic energy": sum(parts.values()),
    }
    ours = Counter({name: nodes * value for name, value in a_node.items()})
    ours["Time"] = placed.seconds(CONSTANTS, 1, "best")
    return ours, theirs(network, given, mapping)


def rows(folder: Path, samples: int) -> list[list[str]]:
    run, ours, other = neurograph.open_run(folder), Counter(), Counter()
    parts = [run.test.given]
    if not run.network.uses_edges:
        parts = [Input(each.compact()) for each in run.trains[:samples].batches(1)]
    for given in parts:
        for total, found in zip((ours, other), both(run.network, given), strict=True):
            total.update(found)
    nodes, table = sum(len(each.trains) for each in parts), []
    for name in ours:
        unit = "s" if name == "Time" else "J"
        values = (each[name] / nodes for each in (ours, other))
        shown = [f"{each:,.1f}" if name in COUNTS else quantity(each, unit) for each in values]
        title = f"{run.report['data']['name']}, `{run.report['recipe']}`" * (not table)
        table.append([title, name, *shown, f"{ours[name] / other[name] - 1:+.1%}"])
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--samples", type=int, default=50, help="where nodes run one at a time")
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    found = [row for folder in arguments.runs for row in rows(folder, arguments.samples)]
    text = markdown_table(["Run", "A node", "Ours", "SANA-FE", "Difference"], found)
    print(text)
    if arguments.write:
        fill_section(PAGE, "sana_fe", text)
