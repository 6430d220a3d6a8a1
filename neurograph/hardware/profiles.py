"""Device profiles: TOML files in which every constant has a unit, a source and a standing."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Generic, Literal, TypeVar

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from neurograph.support.errors import InputError
from neurograph.support.settings import Settings, locate, read_toml, shipped, validate

_PREFIXES = {"f": 1e-15, "p": 1e-12, "n": 1e-9, "u": 1e-6, "m": 1e-3, "G": 1e9, "T": 1e12}

Unit = TypeVar("Unit", bound=str)


class Cited(Settings):
    source: str = Field(min_length=1)
    # Read in the primary source, read second-hand, worked out from other figures, or unconfirmed.
    evidence: Literal["primary", "second-hand", "derived", "assumed"]


class Quantity(Cited, Generic[Unit]):
    value: NonNegativeFloat
    unit: Unit

    @property
    def si(self) -> float:
        return self.value * _PREFIXES.get(self.unit[0], 1)


class Limit(Cited):
    value: PositiveInt
    unit: str


Joules = Quantity[Literal["fJ", "pJ", "nJ", "uJ"]]
Seconds = Quantity[Literal["ns", "us", "ms"]]
Watts = Quantity[Literal["uW", "mW", "W"]]


class Constants(Settings):
    """One published set. A constant that is left out counts as zero."""

    name: str
    synaptic_op: Joules | None = None
    neuron_update: Joules | None = None
    input_spike: Joules | None = None
    firing: Joules | None = None
    message: Joules | None = None
    synaptic_op_time: Seconds | None = None
    neuron_update_time: Seconds | None = None
    firing_time: Seconds | None = None
    message_time: Seconds | None = None
    step_time: Seconds | None = None
    static_power: Watts | None = None  # of the whole chip


class Limits(Settings):
    """A limit that is left out is not checked."""

    cores: Limit
    neurons_per_core: Limit | None = None
    synapse_bits_per_core: Limit | None = None
    axons_in_per_core: Limit | None = None
    axons_out_per_core: Limit | None = None
    thresholds_per_core: Limit | None = None
    synapses_per_row: Limit | None = None  # a neuron with more takes its neighbours' rows
    weight_bits: Limit | None = None
    synaptic_input_bits: Limit | None = None
    reset_interval_base: Limit | None = None  # the interval must be a power of this


class Chip(Settings):
    kind: Literal["chip"]
    title: str
    note: str = ""
    constants: tuple[Constants, ...] = Field(min_length=1)  # the first gives the headline figure
    limits: Limits | None = None


class Gpu(Settings):
    kind: Literal["gpu"]
    title: str
    note: str = ""
    power: Watts
    peak: Quantity[Literal["GFLOPS", "TFLOPS"]]

    @model_validator(mode="after")
    def _computes(self) -> Gpu:
        if not self.peak.value:
            raise ValueError("peak must be above zero")
        return self

    @property
    def joules_per_mac(self) -> float:
        """Rated power over peak FP32 rate, at two operations a multiply-accumulate."""
        return 2 * self.power.si / self.peak.si


Profile = Chip | Gpu


def load_profile(name: str | Path) -> Profile:
    """A shipped profile by name, or a TOML file."""
    path = locate(name, "hw_models", "device")
    values = read_toml(path)
    if values.get("kind") not in ("chip", "gpu"):
        raise InputError(f'{path}: kind must be "chip" or "gpu".')
    return validate(Gpu, values, path) if values["kind"] == "gpu" else validate(Chip, values, path)


def load_profiles(extra: Iterable[str | Path] = ()) -> dict[str, Profile]:
    """The shipped profiles and the user's, by file name."""
    return {Path(name).stem: load_profile(name) for name in (*shipped("hw_models"), *extra)}


def citations(profile: Settings, prefix: str = "") -> list[dict[str, object]]:
    """Every constant of a profile with its source, as the rows of a table."""
    rows: list[dict[str, object]] = []
    for name, value in profile:
        if isinstance(value, Cited):
            rows.append({"constant": prefix + name.replace("_", " "), **value.model_dump()})
        elif isinstance(value, Limits):
            rows += citations(value)
        elif name == "constants":
            rows += [row for each in value for row in citations(each, f"{each.name}: ")]
    return rows
