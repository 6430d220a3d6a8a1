"""The results of a run. Its JSON form is report.json, and docs/commands.md explains the keys."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import SkipValidation

from neurograph.evaluation.attribution import Explanation
from neurograph.evaluation.models import Quantisation
from neurograph.evaluation.populations import Firing
from neurograph.hardware.energy import ChipEnergy, GpuEnergy
from neurograph.targets.verify import Check, Comparison
from neurograph.tasks.scores import Score, Scores


class DataSummary(TypedDict):
    name: str
    task: str
    class_names: list[str]
    split: dict[str, int]
    inductive: bool
    notes: list[str]
    nodes: NotRequired[int]  # and the other sizes of its task


class NetworkSummary(TypedDict):
    inputs: int
    layers: dict[str, int]
    uses_edges: bool
    weight_bits: NotRequired[int]  # this and the rest are of a recipe's network
    features: NotRequired[dict[str, Any]]
    host_layer: NotRequired[str | None]
    clipped_rates: NotRequired[float]


class Training(TypedDict):
    seconds_per_epoch: float
    device: NotRequired[str]
    history: dict[str, Any]


class Fit(TypedDict):
    fits: bool
    cores: int  # a lower bound
    chips: int
    cores_by_population: dict[str, int]
    shared_weights: bool
    outputs_read_as: Literal["spikes", "state"]
    axons_between_cores: int
    messages: float  # a node, as are the next two
    messages_between_cores: float
    messages_between_chips: float
    violations: list[dict[str, str | int]]


class Baseline(TypedDict):
    """A model that a GPU could run. Operations are multiply-accumulates a node."""

    title: str
    accuracy: float | None  # the task's test score
    validation: float | None
    classifier_macs: float | None  # from the network's input; None if it has no such part
    pipeline_macs: float
    stages: list[dict[str, float]]


Winner = Literal["chip", "gpu", "too close to call"]


class Rival(TypedDict):
    gpu: str
    baseline: str
    accuracy: float | None
    gpu_joules_per_node: float


class Contest(Rival):
    gpu_range: list[float]
    chip: str
    chip_joules_per_node: float
    chip_range: list[float]
    winner: Winner
    cheapest_at_any_accuracy: Rival


class BreakEven(TypedDict):
    queries_per_second: float | None  # None if the winner never changes
    range: list[float] | None
    winner_below: Literal["chip", "gpu"]
    for_want_of_speed: bool  # whether that winner loses only because it cannot keep up


class Verdict(TypedDict):
    pipeline: Contest  # all nodes at once
    query: Contest  # one at a time, back to back
    break_even: BreakEven | None
    measured: Contest | None  # all nodes at once, against the GPU that was measured
    fair_baselines: list[str]
    judged_on: Literal["validation", "test"] | None


class Prices(TypedDict):
    """A run from before version 0.3 has no `load`, and older forms of the other keys. It opens
    with those, and `report` prices it again.
    """

    verdict: Annotated[Verdict, SkipValidation]
    energy: dict[str, Annotated[ChipEnergy | GpuEnergy, SkipValidation]]
    fit: dict[str, Annotated[Fit, SkipValidation]]
    baselines: dict[str, Annotated[Baseline, SkipValidation]]
    host_operations: dict[str, float]
    load: NotRequired[dict[str, Any]]


class SimpleBaseline(Score):
    title: str


class Results(Scores, Prices):
    """A user's own network has no baselines and no training, and without labels no scores."""

    # The constant, then the best on validation first.
    simple_baselines: NotRequired[dict[str, SimpleBaseline]]
    steps: int
    network: NetworkSummary
    events: dict[str, float]
    populations: NotRequired[dict[str, Firing]]
    teacher: NotRequired[dict[str, float]]
    measured_gpu: NotRequired[dict[str, Any] | None]
    training: NotRequired[Training]
    versions: dict[str, str]


class Report(Results):
    id: str
    command: str
    data: DataSummary
    recipe: str
    seed: int
    seconds: dict[str, float]
    lava: NotRequired[Check]
    loihi2: NotRequired[Check]
    model: NotRequired[Comparison]  # of a user's module with the emulator
    quantisation: NotRequired[Quantisation]  # of a NIR graph
    explanations: NotRequired[list[Explanation]]  # the latest first


class Simulation(TypedDict):
    """The check is under the name of its back end."""

    backend: str
    data: DataSummary
    steps: int
    accuracy: NotRequired[dict[str, float]]
    events: dict[str, float]
    seconds: dict[str, float]
    lava: NotRequired[Check]
    loihi2: NotRequired[Check]
    emulator: NotRequired[Check]
