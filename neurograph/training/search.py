"""Choosing among networks: for this graph, for new nodes, or within an energy budget."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from neurograph.data import Graph
from neurograph.support import progress
from neurograph.support.errors import InputError
from neurograph.training.budget import Budget
from neurograph.training.deep import Directed, OnGraphs
from neurograph.training.in_spikes import InSpikes
from neurograph.training.method import Candidate, Job, Method, Plan
from neurograph.training.precomputed import Precomputed
from neurograph.training.samples import OnSamples

_WORTH_DOUBLING = 0.01  # the gain in agreement with the teachers which pays for twice the spikes
_NEW_NODE_DECAY = 0.05
_FEWEST_STEPS = 2
_MARGIN = 1.02  # test nodes fire a little differently from validation nodes


def method_for(job: Job) -> Method:
    if not isinstance(job.data, Graph):
        return OnGraphs(job) if job.recipe.deep else OnSamples(job)
    if job.data.arcs is not None:
        return Directed(job)
    return InSpikes(job) if job.recipe.edges else Precomputed(job)


def best_network(method: Method, budget: Budget | None = None) -> Candidate:
    search = method.job.recipe.search
    if budget and isinstance(method, Directed | OnGraphs):
        raise InputError(
            "An energy budget cannot be met with a deep network. Drop --directed or, for whole "
            "graphs, use --recipe graphs."
        )
    if budget:
        return _within_budget(method, budget)
    if search and search.new_nodes and method.teachers and isinstance(method, Precomputed):
        return _for_new_nodes(method, search.doublings)
    plans = (method.plan._replace(inputs=number) for number in range(method.choices))
    trained = {plan: method.train(plan) for plan in plans}
    plan = max(trained, key=lambda plan: trained[plan].history.kept_score)
    return method.enlarged(trained[plan], plan)


def _for_new_nodes(method: Precomputed, doublings: int) -> Candidate:
    """A network can memorise the nodes that it is taught. So views, weight decay and spikes are
    chosen, in turn, by how well it follows its teachers on validation nodes that it was not taught.
    """
    plan, held = method.plan, method.held

    @cache
    def score(plan: Plan) -> float:
        return method.agreement(method.train(plan, np.setdiff1d(method.taught, held)), held)

    plan = max((plan._replace(inputs=n) for n in range(len(method.inputs))), key=score)
    plan = max(plan, plan._replace(weight_decay=max(plan.weight_decay, _NEW_NODE_DECAY)), key=score)
    for _ in range(doublings):
        doubled = plan._replace(spikes=2 * plan.spikes)
        if score(plan) > 1 - 2 * _WORTH_DOUBLING or score(doubled) < score(plan) + _WORTH_DOUBLING:
            break
        plan = doubled
    return method.train(plan)


def _trials(method: Method, budget: Budget) -> Iterator[tuple[Candidate, float]]:
    """Halve the steps again and again; at each, find the most spikes that the budget pays for."""
    recipe = method.job.recipe
    steps, adjustable = recipe.steps, recipe.features.scaling in ("budget", "levels")
    while steps >= min(_FEWEST_STEPS, recipe.steps):
        spikes = recipe.features.spikes << (recipe.search.doublings if recipe.search else 0)
        last = None
        while True:
            candidate = method.train(method.plan._replace(spikes=spikes, steps=steps))
            activity = method.activity(candidate, method.held)
            events = activity.events / len(activity)
            joules, score = _MARGIN * budget.price(events), abs(candidate.history.kept_score)
            one = recipe.prediction.one
            progress.note(f"{steps} steps: {joules:.3g} J {one}, validation {score:.3f}.")
            yield candidate, joules
            spikes = min(spikes, math.ceil(events.input_spikes))
            if joules <= budget.joules or not adjustable or spikes <= 1:
                break
            # Energy is nearly linear in the spikes, so two trials tell where the budget runs out.
            slope = (last[1] - joules) / (last[0] - spikes) if last else joules / spikes
            last = spikes, joules
            fitting = spikes - (joules - budget.joules) / slope if slope > 0 else spikes / 2
            spikes = max(min(int(fitting), spikes - 1), 1)
        steps //= 2


def _within_budget(method: Method, budget: Budget) -> Candidate:
    best, cheapest = None, float("inf")
    for candidate, joules in _trials(method, budget):
        cheapest = min(cheapest, joules)
        better = best is None or candidate.history.kept_score >= best.history.kept_score
        if joules <= budget.joules and better:
            best = candidate
    if best is None:
        raise InputError(
            f"No network of this recipe stays within {budget.joules:.3g} J "
            f"{method.job.recipe.prediction.one} on {budget.chip}; the cheapest takes "
            f"{cheapest:.3g} J."
        )
    return best
