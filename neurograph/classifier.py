"""A trained classifier: all that it takes to go from data to output spikes, and its file."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neurograph.features import Features, Preprocessing
from neurograph.features.columns import Columns
from neurograph.features.pairs import Pairs
from neurograph.features.pixels import Pixels
from neurograph.features.rates import Rates
from neurograph.features.splines import Splines
from neurograph.kernels.windows import Windows
from neurograph.network import Layer, Network
from neurograph.network.readout import expected_level
from neurograph.spikes import SpikeTrains, encode
from neurograph.storage import files
from neurograph.support.errors import InputError
from neurograph.training.recipe import Recipe, as_recipe

if TYPE_CHECKING:
    from scipy import sparse

Inputs = Preprocessing | Pixels | Splines | Pairs
_ENCODERS: dict[str, Any] = {"images": Pixels, "graphs": Splines, "ratings": Pairs}


@dataclass(frozen=True)
class Classifier:
    network: Network
    preprocessing: Inputs
    recipe: Recipe
    seed: int
    class_names: tuple[str, ...]
    feature_names: tuple[str, ...] | None = None

    def encode(self, rates: sparse.csr_matrix, nodes: np.ndarray | None = None) -> SpikeTrains:
        return encode_as(self.recipe, rates, self.seed, nodes)

    def rates(self, data: Any) -> Rates:
        return self.preprocessing.rates(data, self.network.steps)

    def rating(self, firing_rates: np.ndarray) -> np.ndarray:
        """For a network of ratings, what the (pairs, levels) rates of its output predict."""
        levels = np.array(self.class_names, dtype=float)
        return expected_level(firing_rates, self.recipe.training.logit_scale, levels)

    def to_bytes(self) -> bytes:
        arrays: dict[str, np.ndarray] = {}

        def scalars(prefix: str, part: object) -> dict[str, object]:
            """Puts the part's arrays aside, and returns its other fields."""
            fields = {name: value for name, value in vars(part).items() if value is not None}
            for name in [name for name in fields if isinstance(fields[name], np.ndarray)]:
                arrays[f"{prefix}/{name}"] = fields.pop(name)
            return fields

        fitted = self.preprocessing
        inputs: dict[str, object] = {"encoder": scalars("inputs", fitted)}
        if isinstance(fitted, Preprocessing):
            scalars("columns", fitted.columns)
            inputs = {"features": fitted.settings.model_dump(), "graph": fitted.graph}
        header = {
            "layers": {
                name: scalars(f"layers/{name}", each) for name, each in self.network.layers.items()
            },
            "steps": self.network.steps,
            **inputs,
            "recipe": self.recipe.model_dump(),
            "seed": self.seed,
            "class_names": self.class_names,
            "feature_names": self.feature_names,
        }
        return files.pack(arrays, header)

    @classmethod
    def read(cls, path: Path) -> Classifier:
        arrays, header = files.unpack(path)

        def under(prefix: str) -> dict[str, Any]:
            return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}

        try:
            branches: dict[str, list[Layer]] = {}
            for name, scalars in header["layers"].items():
                if "windows" in scalars:
                    scalars["windows"] = Windows(*scalars["windows"])
                layer = Layer(**scalars, **under(f"layers/{name}/"))
                branches.setdefault(name.split(".")[0], []).append(layer)
            recipe = as_recipe(header["recipe"], f"in {path}")
            if recipe.task == "nodes":
                settings, columns = Features(**header["features"]), Columns(**under("columns/"))
                fitted = Preprocessing(settings, columns, **under("inputs/"), graph=header["graph"])
            else:
                fitted = _ENCODERS[recipe.task](**header["encoder"], **under("inputs/"))
            names = header["feature_names"]
            return cls(
                Network(tuple(map(tuple, branches.values())), header["steps"]),
                fitted,
                recipe,
                header["seed"],
                tuple(header["class_names"]),
                None if names is None else tuple(names),
            )
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} does not hold a whole network: {error}") from error


def encode_as(
    recipe: Recipe,
    rates: sparse.csr_matrix | np.ndarray,
    seed: int,
    nodes: np.ndarray | None = None,
) -> SpikeTrains:
    return encode(rates, recipe.steps, recipe.encoder, seed=seed, nodes=nodes)
