"""Setting a user's model beside the integer network that stands for it."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypedDict

import numpy as np
from scipy import sparse

from neurograph.importers.draft import CONSTANT
from neurograph.network import INPUT, Network, Projection
from neurograph.network.activity import Activity
from neurograph.spikes import SpikeTrains
from neurograph.support.errors import InputError
from neurograph.targets.diagnosis import Side, diagnosed
from neurograph.targets.target import Emulator, Input
from neurograph.targets.verify import Comparison, compare

if TYPE_CHECKING:
    from neurograph.importers.module import TorchModel
    from neurograph.importers.nir import NirModel

_UNMOVED = 1e-3  # weight units


class Quantisation(TypedDict):
    """How far rounding to Lava's integers moved a floating-point network's spikes."""

    spikes: int  # of all populations, in floating point
    moved_spikes: int  # the (neuron, step) places at which only one of the two fires
    count_error: float  # the summed change in each neuron's count on each sample, over `spikes`
    changed_answers: int


def against_module(
    model: TorchModel, activity: Activity, given: Input
) -> tuple[np.ndarray, Comparison]:
    """What the module gives for every sample, and how the network's `activity` compares."""
    network, names = activity.network, _paired(activity.network, model.network)
    spikes, output = model.fired(given.trains)
    expected = {name: spikes[own] for name, own in names.items()}
    compared = compare(activity, expected, output, np.arange(len(output)))

    def side(part: Input, name: str) -> Side:
        own = names[name]
        threshold, moved = (
            model.network.populations[own].threshold,
            _moved(model, network, names, name),
        )
        return Side(model.states(part.trains, own), threshold, moved, model.scale(own))

    if first := compared["first_difference"]:
        compared["first_difference"] = diagnosed(first, network, given, Emulator(), side)
    return output, compared


def _paired(network: Network, model: Network) -> dict[str, str]:
    """The model's name for each population. A file has other names, but the same order."""
    ours, theirs = ([name for name in e.populations if name != CONSTANT] for e in (network, model))
    sizes = [
        [each.inputs, *(each.populations[name].size for name in names), each.classes]
        for each, names in ((network, ours), (model, theirs))
    ]
    if sizes[0] != sizes[1]:
        raise InputError(
            f"The network's inputs, layers and outputs have sizes {sizes[0]}, and the trained "
            f"model's have {sizes[1]}."
        )
    return dict(zip(ours, theirs, strict=True))


def _moved(model: TorchModel, network: Network, names: dict[str, str], name: str) -> float:
    wanted = model.draft.wanted.get(names[name])
    errors: dict[str, sparse.csr_matrix] = {}
    for (source, _), matrix in wanted.terms.items() if wanted else ():
        errors[source] = errors.get(source, 0) + matrix
    for each in network.into(name):
        source = (names | {INPUT: INPUT, CONSTANT: CONSTANT})[each.source]
        if isinstance(each, Projection) and source in errors:
            errors[source] = errors[source] - each.matrix
    moved = float(max((abs(each).max() for each in errors.values()), default=0))
    return moved * (moved > _UNMOVED)


def against_floats(model: NirModel, activity: Activity, trains: SpikeTrains) -> Quantisation:
    spikes, output = model.fired(trains)
    total, moved, miscounted = 0, 0, 0
    for name, wanted in spikes.items():
        found = activity.spikes[name]
        total, moved = total + wanted.matrix.nnz, moved + (wanted.matrix != found.matrix).nnz
        miscounted += round(abs(wanted.mean_rates() - found.mean_rates()).sum() * trains.steps)
    answers = (each.sum(axis=2).argmax(axis=1) for each in (output, activity.output()))
    return Quantisation(
        spikes=total,
        moved_spikes=moved,
        count_error=miscounted / max(total, 1),
        changed_answers=int(np.not_equal(*answers).sum()),
    )


def quantised(moved: Quantisation, samples: int) -> str:
    return (
        f"Rounding to Lava's integers changed {moved['moved_spikes']:,} (neuron, step) places, "
        f"against {moved['spikes']:,} spikes in floating point. Spike counts moved by "
        f"{moved['count_error']:.1%}, and {moved['changed_answers']:,} of {samples:,} answers "
        "changed."
    )
