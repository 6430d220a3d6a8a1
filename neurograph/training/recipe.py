"""A recipe: everything that decides what is trained, apart from the data and the seed."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from neurograph.data import held
from neurograph.data.graph import OF_NODES
from neurograph.features.settings import Features, View
from neurograph.network.neurons import Neurons
from neurograph.support.errors import InputError
from neurograph.support.limits import LARGEST_SIDE
from neurograph.support.settings import Settings, locate, read_toml, validate
from neurograph.tasks import TASKS, Task
from neurograph.tasks.task import Objective

MAX_STEPS = 16384
_ENCODED = [task for task in TASKS if task not in (*OF_NODES, "spikes")]


class Training(Objective):
    learning_rate: PositiveFloat = 0.01
    threshold_learning_rate: PositiveFloat = 0.002  # of the thresholds' logarithms
    weight_decay: NonNegativeFloat = 0.0
    batch_size: PositiveInt = 64
    epochs: PositiveInt = 100
    updates: PositiveInt = 10_000  # fewer epochs on a large graph, to take about this many steps
    anneal: bool = False  # lower the learning rate to zero along a cosine, and keep the last epoch
    # Teachers that overlook a class with less than this share of the labels learn again.
    rare_share: float = Field(default=0.02, ge=0, le=1)
    sharpness: int = Field(
        default=3, ge=1, le=16
    )  # the power that the teachers' probabilities are raised to


class Teacher(Settings):
    """One graph network whose answers the spiking network learns."""

    neighbour_weights: bool = False  # separate weights for a node and for its neighbours
    featureless: bool = False  # it teaches only where nodes are known by their identity
    hops: int = Field(default=10, ge=0)  # of PageRank over the outputs
    restart: float = Field(default=0.1, ge=0, le=1)
    hidden: NonNegativeInt = 32
    epochs: int = Field(default=200, ge=5)
    learning_rate: PositiveFloat = 0.025
    weight_decay: NonNegativeFloat = 0.3  # divided by the number of training labels
    consistency: NonNegativeFloat = 2.0
    consistency_loss: Literal["squared", "cross-entropy"] = "squared"
    dropout: float = Field(default=0.5, ge=0, lt=1)
    node_dropout: float = Field(default=0.3, ge=0, lt=1)


class Search(Settings):
    """What is chosen on validation data."""

    views: tuple[tuple[View, ...], ...] = ()  # candidates for features.views
    inputs: PositiveInt = 4096  # the most inputs that are kept
    gains: bool = True  # scale each input by how much it tells the classes apart
    doublings: int = Field(default=0, ge=0, le=8)  # of features.spikes, if they are needed
    new_nodes: bool = False  # choose on nodes that a network is not taught


class EdgeLayer(Settings):
    """The graph's edges as synapses of the output layer, which is a `GraphConv`."""

    gain: float = Field(default=0.95, ge=-1, le=1)  # each class starts at it, and stays within it
    gain_learning_rate: NonNegativeFloat = 0.01
    dropout: float = Field(default=0.3, ge=0, lt=1)  # of each node's columns
    imitations: int = Field(default=6, ge=0, le=64)  # made-up graphs that the teachers label
    hops: int = Field(default=2, ge=0, le=8)  # further layers, if one cannot follow its teachers
    memory: bool = True  # try a network that knows each node, if label propagation does better
    hidden: bool = False  # whether the layers of neurons.hidden have synapses along edges too
    later_rate: PositiveFloat = 0.004  # of later layers' weights, as a share of the learning rate
    spike_cost: NonNegativeFloat = 0.001  # the loss of each spike that a node fires


class Deep(Settings):
    """Networks of several layers that take turns, and hear the layer before at the neighbours."""

    layers: tuple[Annotated[int, Field(ge=1, le=32)], ...] = (4, 10)  # the depths that are tried
    neurons: int = Field(default=16, ge=1, le=1024)  # a layer; at least twice the classes
    window: int = Field(default=5, ge=1, le=64)  # the steps of a layer's turn
    steps: int | None = Field(default=None, ge=1, le=MAX_STEPS)  # if given, the turns share these
    homophily: float = 0.2  # a graph with less is worth trying them on
    epochs: PositiveInt = 300
    learning_rate: PositiveFloat = 0.02
    noise: NonNegativeFloat = 0.3  # in spikes, on each count
    spike_cost: NonNegativeFloat = 0.0003
    # These three count in full only where there are as many inputs as labels.
    input_dropout: float = Field(default=0.8, ge=0, lt=1)
    dropout: float = Field(default=0.3, ge=0, lt=1)
    weight_decay: NonNegativeFloat = 3.0  # of the first layer, divided by the number of labels


def _refuse_in_spikes(fields: Mapping[str, object]) -> None:
    if changed := [name for name, given in fields.items() if given]:
        raise ValueError(
            f"where the graph runs in spikes, {', '.join(changed)} cannot be changed; "
            'use --recipe precomputed, or base = "precomputed"'
        )


class Recipe(Settings):
    name: str = "custom"
    predicts: Literal["nodes", "regression", "multilabel", "graphs", "spikes"] = "nodes"
    steps: int = Field(default=32, ge=1, le=MAX_STEPS)
    encoder: Literal["bernoulli", "rate", "if", "once"] = "rate"
    features: Features = Features()
    neurons: Neurons = Neurons()
    training: Training = Training()
    teachers: tuple[Teacher, ...] = ()
    search: Search | None = None
    edges: EdgeLayer | None = None
    deep: Deep | None = None

    @model_validator(mode="after")
    def _search_fits_scaling(self) -> Recipe:
        if self.search and self.features.scaling not in ("budget", "levels"):
            raise ValueError('search needs features.scaling = "budget" or "levels"')
        return self

    @model_validator(mode="before")
    @classmethod
    def _has_neurons_for_edges(cls, values: Any) -> Any:
        if values.get("edges") is not None and isinstance(given := values.get("neurons"), dict):
            lasting = given.get("current_decay", 1) != 1
            _refuse_in_spikes({"neurons.bias": given.get("bias"), "neurons.current_decay": lasting})
        return values

    @model_validator(mode="after")
    def _runs_in_spikes(self) -> Recipe:
        if self.edges is None:
            if self.features.scaling == "levels":
                raise ValueError('features.scaling = "levels" needs the table edges')
            return self
        features, neurons, search = self.features, self.neurons, self.search or Search()
        others = {
            "encoder": self.encoder != "once",
            "features.scaling": features.scaling != "levels",
            "features.views": features.views != (0,),
            "features.standardise": not features.standardise,
            "features.offset": features.offset,
            "features.positions": features.positions != "none",
            "neurons.reset": neurons.reset == "zero",
            "neurons.negative_factor": neurons.negative_factor,
            "search.views": search.views,
            "search.gains": not search.gains,
            "search.new_nodes": search.new_nodes,
        }
        _refuse_in_spikes(others)
        return self

    @model_validator(mode="after")
    def _pools_in_spikes(self) -> Recipe:
        if self.predicts == "graphs" and not self.deep:
            raise ValueError('predicts = "graphs" needs the table deep')
        return self

    @property
    def task(self) -> str:
        return self.predicts

    @property
    def prediction(self) -> Task:
        return TASKS[self.task](self.training, self.steps)


class Convolution(Settings):
    filters: int = Field(ge=1, le=4096)
    kernel: int = Field(default=3, ge=1, le=LARGEST_SIDE)
    stride: int = Field(default=1, ge=1, le=LARGEST_SIDE)


class ImageEncoder(Settings):
    side: int = Field(default=32, ge=1, le=LARGEST_SIDE)  # larger images are reduced to this
    distortion: float = Field(default=1.0, ge=0, le=3)  # of the training images
    convolutions: tuple[Convolution, ...] = ()


class GraphEncoder(Settings):
    channels: int = Field(default=32, ge=1, le=4096)
    knots: int = Field(default=5, ge=1, le=16)  # of the kernel, along each axis
    grid: int = Field(default=6, ge=1, le=32)  # cells that nodes are pooled in, along each axis
    weight_decay: NonNegativeFloat = 0.0


class RatingEncoder(Settings):
    channels: int = Field(default=64, ge=1, le=4096)
    dropout: float = Field(default=0.6, ge=0, lt=1)  # of the messages
    weight_decay: NonNegativeFloat = 0.7  # divided by the number of training ratings


class EncoderRecipe(Recipe):
    """For samples that are not nodes. One of these tables describes the encoder."""

    images: ImageEncoder | None = None
    graphs: GraphEncoder | None = None
    ratings: RatingEncoder | None = None

    @property
    def task(self) -> str:
        return next(task for task in _ENCODED if getattr(self, task))

    @model_validator(mode="after")
    def _is_one_task(self) -> EncoderRecipe:
        if sum(getattr(self, task) is not None for task in _ENCODED) != 1:
            raise ValueError(f"a recipe has at most one of the tables {', '.join(_ENCODED)}")
        if self.teachers or self.search or self.edges or self.deep or self.features != Features():
            raise ValueError("features, edges, deep, teachers and search are for nodes only")
        if self.ratings and self.training.loss != "cross-entropy":
            raise ValueError("ratings need the cross-entropy loss")
        if (
            self.images
            and self.images.convolutions
            and (self.neurons.reset != "zero" or self.neurons.sparse)
        ):
            raise ValueError("convolutions need neurons that reset to zero and are not sparse")
        return self


def as_recipe(values: dict[str, Any], origin: object) -> Recipe:
    kind = EncoderRecipe if any(task in values for task in _ENCODED) else Recipe
    return validate(kind, values, f"recipe {origin}")


def recipe_for(
    task: str, recipe: Recipe | str | Path, dataset: str, changes: Mapping[str, Any] | None
) -> Recipe:
    """`load_recipe`, where `default` and `precomputed` are the task's own."""
    own = {"default": TASKS[task].recipe, "precomputed": TASKS[task].precomputed}
    found = load_recipe(
        own.get(recipe, recipe) if isinstance(recipe, str) else recipe, dataset, changes
    )
    if {found.task, task} <= {*OF_NODES}:
        return found.model_copy(update={"predicts": task})
    if found.task != task:
        raise InputError(
            f"The recipe {found.name} is for {held(found.task)}, and {dataset} holds {held(task)}. "
            f'Use {TASKS[task].recipe}, or a file with base = "{TASKS[task].recipe}".'
        )
    return found


def load_recipe(
    recipe: Recipe | str | Path, dataset: str = "", changes: Mapping[str, Any] | None = None
) -> Recipe:
    """Read and check a recipe.

    Args:
        recipe: A shipped recipe's name, a TOML file or a `Recipe`. A file may name a `base`.
        dataset: The data set whose `[datasets.NAME]` table applies, if the file has one.
        changes: Other values for fields, as {"neurons.leak": 0.1}.
    """
    if isinstance(recipe, Recipe):
        values, origin = recipe.model_dump(), recipe.name
    else:
        values, origin = _read(recipe, ()), str(recipe)
        special = values.pop("datasets", {})
        for name, settings in special.items():  # a misspelling is an error whatever the data
            as_recipe(_merged(values, settings), f"{origin}, datasets.{name}")
        values = _merged(values, special.get(dataset, {}))
    for field, value in (changes or {}).items():
        for key in reversed(field.split(".")):
            value = {key: value}
        values = _merged(values, value)
    return as_recipe(values, origin)


def _read(recipe: str | Path, descendants: tuple[Path, ...]) -> dict[str, Any]:
    path = locate(recipe, "train/recipes", "recipe").resolve()
    if path in descendants:
        raise InputError(f"The recipe {path} is its own base.")
    values = {"name": path.stem, **read_toml(path)}
    base = values.pop("base", None)
    if base is None:
        return values
    beside = path.parent / str(base)
    return _merged(_read(beside if beside.is_file() else str(base), (*descendants, path)), values)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = copy.deepcopy(base)
    for key, value in changes.items():
        both = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merged(merged[key], value) if both else value
    return merged
