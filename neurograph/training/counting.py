"""Training a `DeepNetwork` on its spike counts, which spares it all steps but one a layer."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch.nn import Parameter

from neurograph.features import Levels
from neurograph.features.levels import CONSTANT
from neurograph.network.edges import Edges
from neurograph.network.populations import MAX_WEIGHT
from neurograph.nn.along_edges import Route, counted
from neurograph.nn.deep import TICK_RANGE, WEIGHT_RANGE, DeepNetwork, Layer
from neurograph.tasks import Task
from neurograph.training.learner import Learner
from neurograph.training.operators import Dropout, Operator, dropping
from neurograph.training.optimisers import Adam
from neurograph.training.recipe import Deep

LOGIT = 0.7  # of one output spike
_MEAN, _SPREAD = 2.0, 1.7  # of a neuron's input at the start, in spikes
_LEAST_VARIANCE = 0.25
_LENGTH = 4.0  # of a node's centred features
_WARM_UP = 10  # epochs
_OVERRUN = 2  # how many more spikes one costs that comes after its layer's turn
_DEGREES = (12, 32)  # beyond each, thresholds double; once more, and a tick's weights would not fit
_WIDEST = 64  # that many classes make a layer
_NOISES = 65537


class Lesson(NamedTuple):
    """The first nodes have `targets`. `relations` are those that each hidden layer hears along."""

    fired: sparse.csr_matrix  # of `Levels`
    edges: Edges
    relations: Sequence[tuple[str, ...]]
    targets: np.ndarray  # (nodes, outputs); those with the task's `untaught` are not taught


def _on_grid(values: torch.Tensor, reach: int) -> torch.Tensor:
    step = 2 * reach / MAX_WEIGHT
    return (values.detach() / step).round_().mul_(step).clamp_(-reach, reach)


def _doublings(coefficients: sparse.csr_matrix) -> int:
    """The more edges share a node's input, the finer their weights must be."""
    used = coefficients.data[coefficients.data > 0]
    return int(np.searchsorted(_DEGREES, len(used) / used.sum())) if len(used) else 0


def _passing(exact: torch.Tensor, smooth: torch.Tensor) -> torch.Tensor:
    """The first, with the gradient of the second."""
    return smooth + (exact - smooth.detach())


class _Fired(torch.autograd.Function):
    """The counts for an exact input. The smooth one gets their gradient and each spike's cost."""

    @staticmethod
    def forward(
        ctx: Any, exact: torch.Tensor, smooth: torch.Tensor, settings: Deep
    ) -> torch.Tensor:
        ctx.save_for_backward(smooth, counts := exact.floor().clamp_(0, 2 * settings.window))
        ctx.window, ctx.cost = settings.window, settings.spike_cost / len(counts)
        return counts

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[None, torch.Tensor, None]:
        smooth, counts = ctx.saved_tensors
        late = (counts - ctx.window).clamp_(0, 1)
        priced = torch.add(gradient, late, alpha=_OVERRUN * ctx.cost, out=late).add_(ctx.cost)
        return None, torch.ops.aten.hardtanh_backward(priced, smooth, 0, 2 * ctx.window), None


class Counts(torch.nn.Module):
    """A layer's counts are relu(floor(c W + sum of gain x S c + bias)), from the counts c before.

    They come from the rounded weights, and their gradient from the unrounded ones. Each neuron's
    input is normalised over the nodes, and that is folded into its weights.
    """

    shares: torch.Tensor
    size: torch.Tensor

    def __init__(self, lesson: Lesson, levels: Levels, settings: Deep) -> None:
        super().__init__()
        self.settings, self.lesson = settings, lesson
        lines = sparse.csr_matrix(lesson.fired[:, :-CONSTANT], copy=True)
        shares = np.ravel(lines.mean(axis=0)).astype(np.float32)
        length = math.sqrt(levels.size**2 @ (shares * (1 - shares))) or 1
        self.lines, size = Operator(lines), levels.size[:, None] * np.float32(_LENGTH / length)
        self.register_buffer("shares", torch.from_numpy(shares), persistent=False)
        self.register_buffer("size", torch.from_numpy(size), persistent=False)
        used = {name for each in lesson.relations for name in each}
        self.along = {n: Operator(lesson.edges.incoming(n)) for n in used}
        self.doublings = [_doublings(self.along[each[0]].matrix) for each in lesson.relations]
        width = max(settings.neurons, min(2 * lesson.targets.shape[1], _WIDEST))
        layers, outputs = len(lesson.relations), lesson.targets.shape[1]
        self.first = Parameter(0.1 * torch.randn(len(shares), width))
        self.weights = Parameter(
            torch.eye(width) + 0.3 * torch.randn(layers, width, width) / width**0.5
        )
        self.gains = Parameter(torch.randn(layers, max(map(len, lesson.relations)), width))
        self.spreads = Parameter(torch.zeros(layers, width))  # logarithms
        self.biases = Parameter(torch.full((1 + layers, width), _MEAN))
        self.last = Parameter(0.1 * torch.randn(width, outputs))
        self.offsets = Parameter(torch.zeros(outputs))

    def forward(
        self, dropout: float = 0, disturbed: Callable[[torch.Tensor], torch.Tensor] = lambda c: c
    ) -> tuple[torch.Tensor, list[Layer]]:
        """The summed input of the outputs in thresholds, and the layers."""
        smooth = self.first * self.size
        weights = _passing(_on_grid(smooth, WEIGHT_RANGE), smooth)
        bias = (self.biases[0] + 0.5 - self.shares @ weights) / CONSTANT
        bias = _passing(_on_grid(bias, WEIGHT_RANGE), bias)
        drive = self.lines(weights, dropping(dropout), CONSTANT * bias)
        layers = [Layer(torch.cat([weights, bias.expand(CONSTANT, -1)]).T.detach(), {}, bias)]
        counts = _Fired.apply(drive.detach(), drive - 0.5, self.settings)
        for number in range(len(self.weights)):
            layer, *drives = self._hidden(number, disturbed(counts))
            layers, counts = [*layers, layer], _Fired.apply(*drives, self.settings)
        counts = disturbed(counts)
        weights = _passing(_on_grid(self.last, WEIGHT_RANGE), self.last)
        bias = _MEAN + self.offsets - counts.mean(dim=0) @ weights
        bias = _passing(_on_grid(bias, TICK_RANGE), bias)
        layers.append(Layer(weights.T.detach(), {}, bias.detach()))
        return counts @ weights + bias, layers

    def _hidden(
        self, number: int, counts: torch.Tensor
    ) -> tuple[Layer, torch.Tensor, torch.Tensor]:
        """With its exact input, and the same before rounding."""
        relations, threshold = self.lesson.relations[number], MAX_WEIGHT << self.doublings[number]
        rows = len(self.lesson.targets) if number + 1 == len(self.weights) else len(counts)
        pools = rows < len(counts)

        def own(values: torch.Tensor) -> torch.Tensor:
            return values[:rows] if pools else values

        weights = self.weights[number] * (not pools)  # a pool has no input of its own
        drive, spread = own(counts) @ weights, _SPREAD * self.spreads[number].exp()
        for name, gains in zip(relations, self.gains[number], strict=False):
            drive = drive.addcmul_(own(self.along[name](counts)), gains)
        smooth, _, inverse_deviation = torch.native_batch_norm(
            drive, spread, self.biases[1 + number], None, None, True, 0, _LEAST_VARIANCE
        )
        with torch.no_grad():
            scale = spread * inverse_deviation
            rounded = _on_grid(weights * scale, WEIGHT_RANGE)
            sent = (self.gains[number] * scale * threshold).round_()
            exact = own(counts) @ rounded
            for name, gains in zip(relations, sent, strict=False):
                heard = counted(counts, gains, Route(self.lesson.edges, name, ""))
                exact.add_(own(heard), alpha=1 / threshold)
            bias = _on_grid(self.biases[1 + number] + 0.5 - exact.mean(dim=0), TICK_RANGE)
            layer = Layer(
                rounded.T,
                dict(zip(relations, sent / threshold, strict=False)),
                bias,
                self.doublings[number],
            )
        return layer, exact.add_(bias), smooth

    @torch.no_grad()
    def network(self) -> DeepNetwork:
        return DeepNetwork(self()[1])


class Counting(Learner):
    """Each epoch is one step on all nodes. `judge` scores the (nodes, outputs) rates."""

    title, interval = "Training a deep network", 10
    model: Counts

    def __init__(
        self, model: Counts, task: Task, seed: int, judge: Callable[[np.ndarray], float]
    ) -> None:
        self.model, self.task, self.seed, self.judge = model, task, seed, judge
        settings, targets = model.settings, model.lesson.targets
        self.epochs, self.rows = settings.epochs, np.flatnonzero(task.shares(targets).any(axis=1))
        self.targets = torch.from_numpy(targets[self.rows]).to(device := model.first.device)
        # Dropout is for inputs that are many enough to memorise the labels.
        self.excess = min(len(model.first) / len(self.rows), 1)
        rate, decay = settings.learning_rate, settings.weight_decay / len(self.rows)
        groups: list[dict[str, Any]] = [
            {"params": [model.first], "lr": 3 * rate, "weight_decay": decay * self.excess},
            {"params": [model.biases, model.offsets], "lr": 3 * rate},
            {"params": [model.weights, model.spreads, model.last], "lr": rate},
            {"params": [model.gains], "lr": 4 * rate},
        ]
        self.rates = [group["lr"] for group in groups]
        self.optimiser = Adam(groups, betas=(0.9, 0.99), fused=True)
        size, random = model.lesson.fired.shape[0] * len(model.last), np.random.default_rng(seed)
        self.drop = Dropout(size, settings.dropout * self.excess, random)
        noise = settings.noise * random.standard_normal(size + _NOISES, np.float32)
        self.draws = [torch.from_numpy(each).to(device) for each in (noise, self.drop.mask)]

    def _disturbed(self, counts: torch.Tensor) -> torch.Tensor:
        """Counts that are a little off, as late spikes make them, and some that are lost."""
        noise, kept = (
            each[self.drop.random.integers(_NOISES) :][: counts.numel()].view_as(counts)
            for each in self.draws
        )
        return counts.addcmul(noise, counts.detach().sign()).mul_(kept)

    def _rates(self, drive: torch.Tensor) -> torch.Tensor:
        return drive / self.task.steps

    def epoch(self, number: int) -> float:
        share = min((number + 1) / _WARM_UP, (1 + math.cos(math.pi * number / self.epochs)) / 2)
        for group, rate in zip(self.optimiser.param_groups, self.rates, strict=True):
            group["lr"] = rate * share
        self.drop.random, settings = np.random.default_rng([self.seed, number]), self.model.settings
        torch.default_generator.manual_seed(int(self.drop.random.integers(2**63)))
        drive, _ = self.model(settings.input_dropout * self.excess, self._disturbed)
        loss = self.task.loss(self._rates(drive[self.rows]), self.targets)
        self.model.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimiser.step()
        return loss.item()

    @torch.no_grad()
    def score(self) -> float:
        return self.judge(self._rates(self.model()[0]).cpu().numpy())
