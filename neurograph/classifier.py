"""A trained classifier: all that it takes to go from a graph to output spikes, and its file."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neurograph import files
from neurograph.errors import InputError
from neurograph.features import Features, Preprocessing
from neurograph.features.columns import Columns
from neurograph.network import Layer, Network
from neurograph.spikes import SpikeTrains, encode
from neurograph.training.recipe import Recipe

if TYPE_CHECKING:
    from scipy import sparse


@dataclass(frozen=True)
class Classifier:
    network: Network
    preprocessing: Preprocessing
    recipe: Recipe
    seed: int
    class_names: tuple[str, ...]
    feature_names: tuple[str, ...] | None = None

    def encode(self, rates: sparse.csr_matrix, nodes: np.ndarray | None = None) -> SpikeTrains:
        return encode_as(self.recipe, rates, self.seed, nodes)

    def to_bytes(self) -> bytes:
        fitted = self.preprocessing
        arrays = {f"inputs/{name}": getattr(fitted, name) for name in ("view", "column", "gain")}
        arrays.update({f"columns/{name}": value for name, value in vars(fitted.columns).items()})
        scalars: dict[str, dict[str, object]] = {}
        for name, layer in self.network.layers.items():
            for field, value in vars(layer).items():
                if isinstance(value, np.ndarray):
                    arrays[f"layers/{name}/{field}"] = value
                elif value is not None:
                    scalars.setdefault(name, {})[field] = value
        header = {
            "layers": scalars,
            "steps": self.network.steps,
            "features": fitted.settings.model_dump(),
            "graph": fitted.graph,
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
                layer = Layer(**scalars, **under(f"layers/{name}/"))
                branches.setdefault(name.split(".")[0], []).append(layer)
            settings, columns = Features(**header["features"]), Columns(**under("columns/"))
            names = header["feature_names"]
            return cls(
                Network(tuple(map(tuple, branches.values())), header["steps"]),
                Preprocessing(settings, columns, **under("inputs/"), graph=header["graph"]),
                Recipe(**header["recipe"]),
                header["seed"],
                tuple(header["class_names"]),
                None if names is None else tuple(names),
            )
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} does not hold a whole network: {error}") from error


def encode_as(
    recipe: Recipe, rates: sparse.csr_matrix, seed: int, nodes: np.ndarray | None = None
) -> SpikeTrains:
    return encode(rates, recipe.steps, recipe.encoder, seed=seed, nodes=nodes)
