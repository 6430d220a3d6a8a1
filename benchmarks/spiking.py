"""Encoding, training and inference, by neurograph and by its peers."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import peers
import torch
from measure import Contest, Work, contest
from scipy import sparse

from neurograph.network.emulator import classify
from neurograph.nn import Neurons, SpikingClassifier, Windows
from neurograph.spikes import encode
from neurograph.training.recipe import Recipe, Training
from neurograph.training.trainer import Examples, Trainer


@dataclass(frozen=True)
class Job:
    rates: sparse.csr_matrix  # of the training samples
    targets: np.ndarray
    test: sparse.csr_matrix
    steps: int
    hidden: tuple[int, ...] = ()
    convolutions: tuple[tuple[Windows, int], ...] = ()
    batch: int = 64

    def ours(self, thresholds: str = "neuron") -> SpikingClassifier:
        torch.manual_seed(0)
        settings = Neurons(hidden=self.hidden, leak=0.1, thresholds=thresholds)
        shape = self.rates.shape[1], self.targets.shape[1]
        return SpikingClassifier(*shape, settings, convolutions=self.convolutions)

    def theirs(self) -> dict[str, torch.nn.Module]:
        torch.manual_seed(0)
        sizes = [self.rates.shape[1], *self.hidden, self.targets.shape[1]]
        if self.convolutions:
            given = self.convolutions, sizes[1:], self.steps
            return {name: kind(*given) for name, kind in peers.CONVOLVING.items()}
        return {name: kind(sizes, self.steps) for name, kind in peers.PEERS.items()}

    def _dense(self, matrix: sparse.csr_matrix) -> torch.Tensor:
        return torch.from_numpy(matrix.toarray())

    def training(self) -> Contest:
        settings = Training(loss="mse-rate", batch_size=self.batch, learning_rate=0.002)
        trainer = Trainer(self.ours(), Recipe(steps=self.steps, training=settings), 0)

        def ours() -> float:
            trains = encode(self.rates, self.steps, "bernoulli")
            trainer.examples = Examples.of(trains, self.targets)
            return trainer.epoch(0)

        rates, targets = self._dense(self.rates), torch.from_numpy(self.targets)

        def epoch_of(model: torch.nn.Module) -> Work:
            optimiser = torch.optim.Adam(model.parameters(), 0.002)

            def epoch() -> float:
                for batch in torch.randperm(len(rates)).split(self.batch):
                    optimiser.zero_grad()
                    loss = torch.nn.functional.mse_loss(model(rates[batch]), targets[batch])
                    loss.backward()
                    optimiser.step()
                return loss.item()

            return epoch

        return contest(ours, {name: epoch_of(model) for name, model in self.theirs().items()})

    def inference(self) -> Contest:
        network, test = self.ours().export(self.steps), self._dense(self.test)

        def answer() -> np.ndarray:
            return classify(network, encode(self.test, self.steps, "bernoulli")).classes

        @torch.no_grad()
        def infer(peer: torch.nn.Module, size: int) -> torch.Tensor:
            return torch.cat([peer(batch).argmax(dim=1) for batch in test.split(size)]).cpu()

        sizes, theirs = (self.batch // 4, self.batch), self.theirs()
        works = {
            f"{name} {size}": partial(infer, peer.eval(), size)
            for name, peer in theirs.items()
            for size in sizes
        }
        ours, costs = contest(answer, works)
        return ours, {name: min(costs[f"{name} {size}"] for size in sizes) for name in theirs}
