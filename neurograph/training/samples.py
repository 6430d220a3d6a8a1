"""Carrying out a recipe on images, graphs or ratings."""

from __future__ import annotations

import numpy as np

from neurograph.data import Ratings, Samples
from neurograph.network.readout import expected_level, rmse
from neurograph.nn import SpikingClassifier
from neurograph.nn.model import Picks
from neurograph.support.limits import reserve
from neurograph.training.fronts import FRONTS, Front
from neurograph.training.loop import Examples, Judge
from neurograph.training.recipe import Recipe
from neurograph.training.workshop import Candidate, Plan, Workshop, following, seeded

_FEWEST_BATCHES = 10  # a batch of ratings sends no messages, so it must be a small part of them


class SampleWorkshop(Workshop):
    data: Samples

    def train(self, plan: Plan) -> Candidate:
        data, recipe, (train, held) = (
            self.data,
            following(self.recipe, plan),
            (self.split.train, self.split.validation),
        )
        if isinstance(data, Ratings):
            size = min(recipe.training.batch_size, -(-len(train) // _FEWEST_BATCHES))
            recipe = recipe.model_copy(
                update={"training": recipe.training.model_copy(update={"batch_size": size})}
            )
        with self.stopwatch("features"), seeded(self.seed):
            front = FRONTS[data.task](data, train, recipe, getattr(recipe, data.task), self.seed)
            _reserve(front, recipe, data)
            model = SpikingClassifier(
                front.inputs,
                data.classes,
                recipe.neurons,
                convolutions=front.convolutions,
                front=front,
            )
        examples = Examples(Picks(train, recipe.steps), self.truth(train))
        validation = Examples(
            Picks(held, recipe.steps, self.seed), self.truth(held), self._judge(recipe)
        )
        history = self.fit(model, recipe, examples, validation, str(plan))
        classifier = self.classifier(model, front.fitted(), recipe)
        return Candidate(classifier, model, history, classifier.rates(data))

    def _judge(self, recipe: Recipe) -> Judge | None:
        if not isinstance(self.data, Ratings):
            return None
        levels, true = (
            np.array(self.data.class_names, float),
            self.data.values[self.split.validation],
        )
        scale = recipe.training.logit_scale
        return lambda output: -rmse(expected_level(output.mean(axis=2), scale, levels), true)


def _reserve(front: Front, recipe: Recipe, data: Samples) -> None:
    """A rough lower estimate of the bytes that training holds at once."""
    maps = [windows.places * filters for windows, filters in front.convolutions]
    sizes = [front.inputs, *maps, *recipe.neurons.hidden, data.classes]
    weights = sum(sizes[at] * sizes[at + 1] for at in range(len(maps), len(sizes) - 1))
    states = min(recipe.training.batch_size, len(data.labels)) * recipe.steps * sum(sizes)
    reserve(32 * weights + 24 * states, f"Training on {data.name}", "use fewer steps or neurons")
