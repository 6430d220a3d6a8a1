"""Device profiles: TOML files in which every constant has a unit, a source and a standing."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, cast

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from neurograph.support.errors import InputError
from neurograph.support.settings import Settings, locate, read_toml, shipped, validate

_PREFIXES = dict(f=1e-15, p=1e-12, n=1e-9, u=1e-6, m=1e-3, M=1e6, G=1e9, T=1e12)  # noqa: C408

HOST = "jetson_orin_nano"  # the module that prepares a chip's input and reads its output

End = Literal["low", "best", "high"]  # of what a constant may be


class Cited(Settings):
    source: str = Field(min_length=1)
    # Read in the primary source, read second-hand, worked out from other figures, or unconfirmed.
    evidence: Literal["primary", "second-hand", "derived", "assumed"]


class Quantity[Unit: str](Cited):
    value: NonNegativeFloat
    unit: Unit

    @property
    def si(self) -> float:
        return self.value * _PREFIXES.get(self.unit[0], 1)


class Cost[Unit: str](Quantity[Unit]):
    """An energy, a time or a power. It may be known only to lie within a `range`."""

    range: tuple[NonNegativeFloat, NonNegativeFloat] | None = None

    @model_validator(mode="after")
    def _in_range(self) -> Cost[Unit]:
        if self.range and not self.range[0] <= self.value <= self.range[1]:
            raise ValueError("the value must lie within the range")
        return self


def si(cost: Cost[Any] | None, end: End = "best") -> float:
    """In joules, seconds or watts. A cost that is left out is zero."""
    if cost is None:
        return 0.0
    value = cost.range[end == "high"] if cost.range and end != "best" else cost.value
    return value * _PREFIXES.get(cost.unit[0], 1)


class Limit(Cited):
    value: PositiveInt
    unit: str


Joules = Cost[Literal["fJ", "pJ", "nJ", "uJ"]]
Seconds = Cost[Literal["ns", "us", "ms"]]
Watts = Cost[Literal["uW", "mW", "W"]]
Bandwidth = Quantity[Literal["GB/s", "TB/s"]]


class Constants(Settings):
    """One published set. A constant that is left out counts as zero."""

    name: str
    synaptic_op: Joules | None = None
    neuron_update: Joules | None = None
    input_spike: Joules | None = None
    firing: Joules | None = None
    message: Joules | None = None
    between_cores: Joules | None = None  # on top, for a message that leaves its core
    between_chips: Joules | None = None  # and on top of that
    synaptic_op_time: Seconds | None = None
    neuron_update_time: Seconds | None = None
    firing_time: Seconds | None = None
    message_time: Seconds | None = None
    step_time: Seconds | None = None
    static_power: Watts | None = None  # of the whole chip


class Limits(Settings):
    """A limit that is left out is not checked."""

    cores: Limit  # of one chip
    chips: Limit | None = None  # of one system; one, if it is left out
    neurons_per_core: Limit | None = None
    synapse_bits_per_core: Limit | None = None
    # A source's synapses on a core fill whole words, and each stores an index of this width.
    synapse_word_bits: Limit | None = None
    synapse_index_bits: Limit | None = None
    shared_weights: Cited | None = None  # if given, the neurons of a core can share their weights
    axons_in_per_core: Limit | None = None
    axons_out_per_core: Limit | None = None
    thresholds_per_core: Limit | None = None
    synapses_per_row: Limit | None = None  # a neuron with more takes its neighbours' rows
    weight_bits: Limit | None = None
    sign_per_source: Cited | None = None  # if given, weights have no sign and each axon has one
    spike_counters: Limit | None = None  # the most neurons whose spikes a host can read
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
    bandwidth: Bandwidth | None = None  # without it, moving data takes no time
    cache: Quantity[Literal["MB"]] | None = None
    cache_bandwidth: Bandwidth | None = None
    launch_time: Seconds | None = None  # of one kernel
    base_power: Watts | None = None  # drawn whatever it does
    # Above the base power. Without them, each takes all the rated power at the peak rate.
    mac: Joules | None = None
    byte: Joules | None = None
    integrated: Cited | None = None  # if given, it shares the host's memory

    @model_validator(mode="after")
    def _computes(self) -> Gpu:
        for name in "peak", "bandwidth", "cache_bandwidth":
            if (rate := getattr(self, name)) and not rate.value:
                raise ValueError(f"{name} must be above zero")
        if si(self.base_power, "high") > self.power.si:
            raise ValueError("base_power cannot be above power")
        return self

    @property
    def joules_per_mac(self) -> float:
        """Rated power over peak FP32 rate, at two operations a multiply-accumulate."""
        return 2 * self.power.si / self.peak.si


Profile = Chip | Gpu


def load_profile(name: str | Path) -> Profile:
    """A shipped profile by name, or a TOML file."""
    path = locate(name, "hw_models", "device")
    return _profile(read_toml(path), path)


def _profile(values: dict[str, Any], origin: object) -> Profile:
    if values.get("kind") not in ("chip", "gpu"):
        raise InputError(f'{origin}: kind must be "chip" or "gpu".')
    if values["kind"] == "gpu":
        return validate(Gpu, values, origin)
    return validate(Chip, values, origin)


def load_profiles(
    extra: Iterable[str | Path] = (), known: Mapping[str, Profile] | None = None
) -> dict[str, Profile]:
    """The shipped profiles, any that are `known`, and the user's, by file name."""
    found = {name: load_profile(name) for name in shipped("hw_models")} | dict(known or {})
    return found | {Path(name).stem: load_profile(name) for name in extra}


@dataclass(frozen=True)
class Devices:
    """What a run is priced on, and the chip that its verdict is about."""

    profiles: dict[str, Profile]
    chip: str

    @classmethod
    def load(
        cls,
        profiles: Iterable[str | Path] = (),
        chip: str | Path = "loihi1",
        known: Mapping[str, Profile] | None = None,
    ) -> Devices:
        """`chip` is the name of any of the profiles, or one more file."""
        found = load_profiles(profiles, known)
        if (name := str(chip)) not in found:
            if not Path(chip).is_file():
                raise InputError(
                    f"Unknown device '{chip}'; give a TOML file or one of {', '.join(found)}."
                )
            found[name := Path(chip).stem] = load_profile(chip)
        if not isinstance(found[name], Chip):
            raise InputError(f"The energy device must be a neuromorphic chip, and {chip} is a GPU.")
        if not isinstance(found[HOST], Gpu):
            raise InputError(f"The profile {HOST} is every chip's host, so it must be a GPU.")
        return cls(found, name)

    @property
    def host(self) -> Gpu:
        return cast(Gpu, self.profiles[HOST])


def citations(profile: Settings, prefix: str = "") -> list[dict[str, object]]:
    """Every constant of a profile with its source, as the rows of a table."""
    rows: list[dict[str, object]] = []
    for name, value in profile:
        if isinstance(value, Cited):
            cited = value.model_dump(mode="json", exclude_none=True)
            rows.append({"constant": prefix + name.replace("_", " "), **cited})
        elif isinstance(value, Limits):
            rows += citations(value)
        elif name == "constants":
            rows += [row for each in value for row in citations(each, f"{each.name}: ")]
    return rows


def from_citations(device: Mapping[str, Any]) -> Profile:
    """The profile that a report's device was priced with."""
    values = {key: device[key] for key in ("kind", "title", "note")}
    sets: dict[str, dict[str, Any]] = {}
    for row in map(dict, device["constants"]):
        name, of_set, constant = row.pop("constant").rpartition(": ")
        if of_set:
            home = sets.setdefault(name, {"name": name})
        else:
            home = values.setdefault("limits", {}) if device["kind"] == "chip" else values
        home[constant.replace(" ", "_")] = row
    if device["kind"] == "chip":
        names = (each["name"] for each in device["constant_sets"])
        values["constants"] = [sets.get(name, {"name": name}) for name in names]
    return _profile(values, f"The stored profile {device['title']}")
