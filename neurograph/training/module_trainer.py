"""Surrogate-gradient training of a user's own module."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from neurograph.importers.module import TorchModel, at_rest, first_tensor, intercepted
from neurograph.network import INPUT, Network
from neurograph.network.circuit import lower
from neurograph.network.edges import Edges
from neurograph.network.emulator import emulate
from neurograph.network.events import EventCounts, count_events
from neurograph.nn.block import SCALE, Block
from neurograph.spikes import SpikeTrains
from neurograph.support.errors import InputError
from neurograph.training.budget import Budget
from neurograph.training.learner import Learner
from neurograph.training.optimisers import Adam
from neurograph.training.recipe import Training

Loss = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

_MARGIN = 1.02  # test samples fire a little differently from validation samples
# The weight of energy in the loss starts low, rises while over the budget, and else falls.
_FIRST_PRESSURE, _RISE, _FALL, _MOST_PRESSURE = 0.02, 1.5, 0.85, 100.0
_GRAPH_INTERVAL = 5  # epochs, each of which is one update


@dataclass(frozen=True)
class Lesson:
    trains: SpikeTrains
    edges: Edges | None
    labels: np.ndarray
    taught: np.ndarray
    held: np.ndarray


class ModuleTrainer(Learner):
    """Its score is the integer network's validation accuracy or, over a budget, below 0."""

    title, least_share = "Training the module", 0.0

    def __init__(
        self,
        wired: TorchModel,
        lesson: Lesson,
        settings: Training,
        seed: int,
        budget: Budget | None,
        loss: Loss | None,
    ) -> None:
        self.wired, self.lesson, self.settings = wired, lesson, settings
        self.seed, self.budget, self.loss = seed, budget, loss
        self.epochs, self.interval = settings.epochs, _GRAPH_INTERVAL if lesson.edges else 1
        self.model = torch.nn.ModuleList([wired.module])
        self.model.register_buffer("pressure", torch.tensor(_FIRST_PRESSURE))
        self.blocks = [each for each in wired.module.modules() if isinstance(each, Block)]
        with at_rest(wired.module, training=True):  # SLAYER's norms take their size in this call
            wired.module(wired.given(self._given(lesson.taught[:2])))
        self.optimiser = Adam(self._groups())
        self.prices = self._prices(wired.network, budget) if budget else {}

    def _groups(self) -> list[dict[str, Any]]:
        """A learning rate is in the units of each block's `Neurons`."""
        settings, rates = self.settings, {}
        for block in self.blocks:
            unit = block.settings.weight_unit * SCALE
            for name, each in block.named_parameters():
                if name.endswith(("weight", "bias")):
                    rates[each] = settings.learning_rate / unit, settings.weight_decay * unit**2
            rates[block.threshold_gain] = settings.threshold_learning_rate, 0.0
        groups = []
        for name, each in self.wired.module.named_parameters():
            decay = settings.weight_decay * name.endswith("weight")
            rate, decay = rates.get(each, (settings.learning_rate, decay))
            groups.append({"params": [each], "lr": rate, "weight_decay": decay})
        return groups

    def _given(self, rows: np.ndarray) -> SpikeTrains:
        return self.lesson.trains if self.lesson.edges else self.lesson.trains[rows]

    def _prices(self, network: Network, budget: Budget) -> dict[str, float]:
        """What a spike of each population costs, as a share of what the budget leaves for them."""
        circuit, edges, trains = lower(network), self.lesson.edges, self._given(self.lesson.held)
        fired = {n: np.full(e.size, len(trains) * e.clock) for n, e in circuit.populations.items()}
        fired[INPUT] = trains.totals()
        least = _MARGIN * budget.price(count_events(circuit, fired, len(trains)) / len(trains))
        if least >= budget.joules:
            raise InputError(
                f"Even without a spike of its own, this network takes {least:.3g} J a sample on "
                f"{budget.chip}, and the budget is {budget.joules:.3g} J. Use fewer steps, neurons "
                "or input spikes."
            )
        events = dict.fromkeys(network.populations, EventCounts(output_spikes=1))
        for each in (each for each in circuit.synapses if each.source in events):
            repeats = edges.degrees.mean() if edges and each.along_edges else 1
            events[each.source] += EventCounts(
                synaptic_ops=each.fan_out.mean() * repeats, messages=repeats
            )
        return {name: budget.price(e) / (budget.joules - least) for name, e in events.items()}

    def epoch(self, number: int) -> float:
        random, lesson, total = np.random.default_rng([self.seed, number]), self.lesson, 0.0
        order = random.permutation(lesson.taught)
        size = len(order) if lesson.edges else self.settings.batch_size
        torch.manual_seed(int(random.integers(2**63)))  # for dropout, so that resuming repeats it
        for start in range(0, len(order), size):
            loss = self._loss(batch := order[start : start + size])
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
            for block in self.blocks:
                block.clip()
            total += loss.item() * len(batch)
        return total / len(order)

    def _loss(self, batch: np.ndarray) -> torch.Tensor:
        wired, trains, costs = self.wired, self._given(batch), []

        def priced(name: str, _: Any, forward: Any, spikes: Any) -> Any:
            result = forward(spikes)
            if name in self.prices and name not in wired.draft.silent:
                fired = first_tensor(result)  # abs would give no gradient where it is 0
                costs.append(
                    self.prices[name] * fired.where(fired >= 0, -fired).sum() / len(trains)
                )
            return result

        with at_rest(wired.module, training=True), intercepted(wired.module, priced):
            output = first_tensor(wired.module(wired.given(trains)))
        output = output[batch] if self.lesson.edges else output
        labels = torch.from_numpy(self.lesson.labels[batch]).to(output.device)
        energy = self.model.get_buffer("pressure") * sum(costs)
        if self.loss:
            return self.loss(output, labels) + energy
        rates = output.mean(dim=-1) if wired.means is None else output / wired.means
        scale = 1 if wired.network.reads_voltage else self.settings.logit_scale
        loss = torch.nn.functional.cross_entropy(scale * rates.flatten(1), labels)
        return loss + energy

    def score(self) -> float:
        wired, lesson = self.wired, self.lesson
        network = TorchModel(wired.module, wired.inputs, wired.steps).network
        activity = emulate(network, self._given(lesson.held), lesson.edges)
        classes = activity.decide().classes[lesson.held if lesson.edges else slice(None)]
        if self.budget:
            share = (
                _MARGIN * self.budget.price(activity.events / len(activity)) / self.budget.joules
            )
            pressure = self.model.get_buffer("pressure")
            pressure.mul_(_RISE if share > 1 else _FALL).clamp_(max=_MOST_PRESSURE)
            if share > 1:
                return -share
        return float(np.mean(classes == lesson.labels[lesson.held]))
