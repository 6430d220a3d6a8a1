"""Choosing among networks: for this graph, for new nodes, or within an energy budget."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import numpy as np

from neurograph.hardware.energy import dynamic_joules
from neurograph.hardware.profiles import Chip
from neurograph.network.emulator import emulate
from neurograph.network.events import activity_events
from neurograph.network.readout import accuracy
from neurograph.support import progress
from neurograph.support.errors import InputError
from neurograph.tasks import TASKS
from neurograph.training.nodes import NodeWorkshop
from neurograph.training.workshop import Candidate, Plan, Workshop

_CLOSE_ENOUGH = 0.99  # the share of nodes on which a network must agree with its teachers
_WORTH_DOUBLING = 0.01  # the gain in that share which pays for twice the spikes
_NEW_NODE_DECAY = 0.05
_FEWEST_STEPS = 2
_MARGIN = 1.02  # test nodes fire a little differently from validation nodes


def _agreement(workshop: NodeWorkshop, candidate: Candidate, nodes: np.ndarray) -> float:
    trains = candidate.classifier.encode(candidate.rates.of(nodes), nodes)
    output = emulate(candidate.classifier.network, trains).output
    return accuracy(output, workshop.targets(nodes).argmax(axis=1))


def _doublings(workshop: Workshop) -> range:
    search = workshop.recipe.search
    return range(search.doublings if search and workshop.teachers else 0)


def for_this_graph(workshop: NodeWorkshop) -> Candidate:
    """Double the spikes for as long as the network cannot follow its teachers."""
    # On a large graph the probe saw only a sample's edges, so each set of views is tried.
    tried = range(len(workshop.inputs) if workshop.data.large else 1)
    trained = {
        plan: workshop.train(plan) for plan in (workshop.plan._replace(inputs=n) for n in tried)
    }
    plan = max(trained, key=lambda plan: trained[plan].validation)
    candidate = trained[plan]
    for _ in _doublings(workshop):
        if _agreement(workshop, candidate, workshop.taught) >= _CLOSE_ENOUGH:
            break
        plan = plan._replace(spikes=2 * plan.spikes)
        progress.note(f"The network cannot follow its teachers yet; trying {plan.spikes} spikes.")
        candidate = workshop.train(plan)
    return candidate


def for_new_nodes(workshop: NodeWorkshop) -> Candidate:
    """A network can memorise the nodes that it is taught. So views, weight decay and spikes are
    chosen, in turn, by how well it follows its teachers on validation nodes that it was not taught.
    """
    plan, held = workshop.plan, workshop.held
    if not (workshop.teachers and workshop.recipe.search):
        return workshop.train(plan)

    @cache
    def score(plan: Plan) -> float:
        return _agreement(workshop, workshop.train(plan, np.setdiff1d(workshop.taught, held)), held)

    plan = max((plan._replace(inputs=n) for n in range(len(workshop.inputs))), key=score)
    plan = max(plan, plan._replace(weight_decay=max(plan.weight_decay, _NEW_NODE_DECAY)), key=score)
    for _ in _doublings(workshop):
        doubled = plan._replace(spikes=2 * plan.spikes)
        if score(plan) > 1 - 2 * _WORTH_DOUBLING or score(doubled) < score(plan) + _WORTH_DOUBLING:
            break
        plan = doubled
    return workshop.train(plan)


def _joules(workshop: Workshop, candidate: Candidate, chip: Chip) -> float:
    network, held = candidate.classifier.network, workshop.held
    trains = candidate.classifier.encode(candidate.rates.of(held), held)
    return _MARGIN * dynamic_joules(
        activity_events(network, trains, emulate(network, trains)), chip
    )


def _trials(workshop: Workshop, chip: Chip, budget: float) -> Iterator[tuple[Candidate, float]]:
    """Halve the steps again and again; at each, find the most spikes that the budget pays for."""
    recipe = workshop.recipe
    steps, adjustable = recipe.steps, recipe.features.scaling == "budget"
    while steps >= min(_FEWEST_STEPS, recipe.steps):
        spikes = recipe.features.spikes << (recipe.search.doublings if recipe.search else 0)
        last = None
        while True:
            candidate = workshop.train(workshop.plan._replace(spikes=spikes, steps=steps))
            joules = _joules(workshop, candidate, chip)
            one, score = TASKS[recipe.task].one, abs(candidate.validation)
            progress.note(f"{steps} steps: {joules:.3g} J {one}, validation {score:.3f}.")
            yield candidate, joules
            if joules <= budget or not adjustable or spikes == 1:
                break
            # Energy is nearly linear in the spikes, so two trials tell where the budget runs out.
            slope = (last[1] - joules) / (last[0] - spikes) if last else joules / spikes
            last = spikes, joules
            fitting = spikes - (joules - budget) / slope if slope > 0 else spikes / 2
            spikes = max(min(int(fitting), spikes - 1), 1)
        steps //= 2


def within_budget(workshop: Workshop, chip: Chip, budget: float) -> Candidate:
    best, cheapest = None, float("inf")
    for candidate, joules in _trials(workshop, chip, budget):
        cheapest = min(cheapest, joules)
        if joules <= budget and (best is None or candidate.validation >= best.validation):
            best = candidate
    if best is None:
        one = TASKS[workshop.recipe.task].one
        raise InputError(
            f"No network of this recipe stays within {budget:.3g} J {one} on {chip.title}; "
            f"the cheapest takes {cheapest:.3g} J."
        )
    return best
