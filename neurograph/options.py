"""The keywords of `train` and `run`."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any

from neurograph.data import Data, Graphs
from neurograph.hardware.energy import dynamic_joules
from neurograph.hardware.profiles import Chip, load_profile
from neurograph.support.errors import InputError
from neurograph.support.keywords import Pairs, Repeated, as_reading, assignments
from neurograph.training.budget import Budget
from neurograph.training.recipe import Recipe, load_recipe, recipe_for

MAX_SEED = 2**32 - 1
_MOST_POOLED = 250_000  # nodes of all the graphs, which run at once
_MOST_LISTED = 20  # a longer list is data, such as labels


@dataclass(frozen=True, kw_only=True)
class Options:
    recipe: Recipe | str | Path = "default"
    set: Pairs | None = None
    seed: int = 0
    steps: int | None = None
    epochs: int | None = None
    split: str = "auto"
    inductive: bool = False
    device: str = "auto"
    out: str | Path | None = None
    overwrite: bool = False
    energy_budget: float | None = None
    energy_device: str | Path = "loihi1"
    profile: Repeated = ()
    baselines: bool = False
    reading: Mapping[str, Any] = field(default_factory=dict)  # the keywords of `load`
    command: str | None = None  # how the report says that it was made

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Options:
        """Whatever is not a field says how to read the data."""
        names = {each.name for each in fields(cls)} - {"reading"}
        own = {name: value for name, value in keywords.items() if name in names}
        return cls(**own, reading=as_reading({n: v for n, v in keywords.items() if n not in own}))

    def __post_init__(self) -> None:
        if not 0 <= self.seed <= MAX_SEED:
            raise InputError(f"The seed must be from 0 to {MAX_SEED}, not {self.seed}.")

    @property
    def folder(self) -> Path | None:
        return None if self.out is None else Path(self.out)

    def budget(self) -> Budget | None:
        if (joules := self.energy_budget) is None:
            return None
        chip = load_profile(self.energy_device)
        if not isinstance(chip, Chip):
            raise InputError(
                f"An energy budget needs a neuromorphic chip, and {self.energy_device} is a GPU."
            )
        if not 0 < joules < math.inf:
            raise InputError(
                f"The energy budget must be a positive number of joules, not {joules}."
            )
        return Budget(joules, chip.title, partial(dynamic_joules, chip=chip))

    def _named(self, data: Data) -> Recipe | str | Path:
        """Whole graphs pool in spikes, unless they or the options need the spline recipe."""
        if self.recipe != "default" or not isinstance(data, Graphs):
            return self.recipe
        others = any(not each.startswith("deep.") for each in assignments(self.set))
        fit = not data.positions.size and len(data.features) <= _MOST_POOLED
        return "pooled" if fit and not others and self.energy_budget is None else "graphs"

    def recipe_for(self, data: Data) -> Recipe:
        changes = assignments(self.set) | ({} if self.steps is None else {"steps": self.steps})
        if self.epochs is not None:
            changes |= {"training.epochs": self.epochs, "training.updates": sys.maxsize}
        recipe = recipe_for(data.task, self._named(data), data.name, changes)
        if recipe.deep:
            asked = {
                "deep.steps": changes.get("steps"),
                "deep.epochs": changes.get("training.epochs"),
            }
            recipe = load_recipe(
                recipe,
                changes={k: v for k, v in asked.items() if v is not None and k not in changes},
            )
        if self.inductive and recipe.features.positions == "laplacian":
            raise InputError(
                "Laplacian positions cannot carry over to new nodes; drop --inductive."
            )
        return recipe

    def as_call(self, source: Any, data: Data) -> str:
        named = source if isinstance(source, str | Path | None) else data.name
        given = ((each, getattr(self, each.name)) for each in fields(self))
        own = {each.name: value for each, value in given if value != each.default}
        changed = (f"{name}={_typed(e)}" for name, e in (own.pop("reading") | own).items())
        return f"neurograph.train({', '.join([repr(named), *changed])})"


def _typed(value: Any) -> str:
    """A table or a matrix goes by its kind, since a report is no place for the user's data."""
    plain = isinstance(value, str | int | float | Mapping | Recipe | None)
    if plain or (isinstance(value, list | tuple) and len(value) <= _MOST_LISTED):
        return repr(value)
    return repr(str(value)) if isinstance(value, Path) else f"<{type(value).__name__}>"
