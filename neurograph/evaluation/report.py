"""The results of a run. Its JSON form is report.json, and docs/commands.md explains the keys."""

from typing import Any, Literal

from typing_extensions import NotRequired, TypedDict

from neurograph.hardware.energy import Baseline, ChipEnergy, GpuEnergy
from neurograph.targets.verify import Check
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
    weight_bits: int
    features: NotRequired[dict[str, Any]]
    host_layer: str | None
    clipped_rates: float


class Training(TypedDict):
    seconds_per_epoch: float
    device: NotRequired[str]
    history: dict[str, Any]


class Fit(TypedDict):
    fits: bool
    cores: int
    violations: list[dict[str, str | int]]


class Rival(TypedDict):
    gpu: str
    baseline: str
    accuracy: float
    gpu_joules_per_node: float


class Contest(Rival):
    chip: str
    chip_joules_per_node: float
    winner: Literal["chip", "gpu"]
    cheapest_at_any_accuracy: Rival


class Prices(TypedDict):
    verdict: dict[str, Contest]  # at the boundaries `classifier` and `pipeline`
    energy: dict[str, ChipEnergy | GpuEnergy]
    fit: dict[str, Fit]
    baselines: dict[str, Baseline]
    host_operations: dict[str, float]


class SimpleBaseline(Score):
    title: str


class Results(Scores, Prices):
    simple_baselines: dict[str, SimpleBaseline]  # the constant, then the best on validation first
    steps: int
    network: NetworkSummary
    events: dict[str, float]
    teacher: NotRequired[dict[str, float]]
    measured_gpu: dict[str, Any] | None
    training: Training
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


class Simulation(TypedDict):
    """The check is under the name of its back end."""

    backend: str
    data: DataSummary
    steps: int
    accuracy: dict[str, float]
    events: dict[str, float]
    seconds: dict[str, float]
    lava: NotRequired[Check]
    loihi2: NotRequired[Check]
    emulator: NotRequired[Check]
