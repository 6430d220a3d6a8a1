"""Training on images, graphs or ratings."""

from neurograph.data import Samples
from neurograph.nn import SpikingClassifier
from neurograph.spikes import joined
from neurograph.support.limits import reserve
from neurograph.training.input_stages import STAGES, InputStage
from neurograph.training.method import Candidate, Method, Plan, following, seeded
from neurograph.training.recipe import Recipe
from neurograph.training.trainer import Examples, Trainer

_SCORED = 1024  # validation samples that go through the input stage at a time


class OnSamples(Method):
    def train(self, plan: Plan) -> Candidate:
        job = self.job
        data, recipe, train = job.data, following(job.recipe, plan), job.split.train
        with job.stopwatch("features"), seeded(job.seed):
            stage = STAGES[data.task](data, train, recipe, getattr(recipe, data.task), job.seed)
            _reserve(stage, recipe, data)
            model = SpikingClassifier(
                stage.inputs, data.classes, recipe.neurons, convolutions=stage.convolutions
            )
        trainer = Trainer(model, recipe, job.seed, stage)
        trainer.batch_size = min(trainer.batch_size, -(-len(train) // stage.fewest_batches))
        trainer.examples = Examples(
            lambda places, seed: stage(train[places], seed), trainer.task.targets(data, train)
        )
        size = max(trainer.batch_size, _SCORED)
        parts = [self.held[start : start + size] for start in range(0, len(self.held), size)]
        trainer.judge = lambda: self.score(trainer, joined([stage(r, job.seed) for r in parts]))
        history = self.fit(trainer, str(plan))
        classifier = self.classifier(model, stage.fitted(), recipe)
        return Candidate(classifier, model, history, classifier.rates(data))


def _reserve(stage: InputStage, recipe: Recipe, data: Samples) -> None:
    """A rough lower estimate of the bytes that training holds at once."""
    maps = [windows.places * filters for windows, filters in stage.convolutions]
    sizes = [stage.inputs, *maps, *recipe.neurons.hidden, data.classes]
    weights = sum(sizes[at] * sizes[at + 1] for at in range(len(maps), len(sizes) - 1))
    states = min(recipe.training.batch_size, len(data.labels)) * recipe.steps * sum(sizes)
    reserve(32 * weights + 24 * states, f"Training on {data.name}", "use fewer steps or neurons")
