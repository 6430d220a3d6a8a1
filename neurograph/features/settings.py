"""How a recipe describes its features."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from neurograph.support.settings import Settings

View = NonNegativeInt | Literal["pagerank"]  # k stands for S^k X


class Features(Settings):
    views: tuple[View, ...] = Field(default=(2,), min_length=1)
    standardise: bool = False
    scaling: Literal["clip", "max", "budget", "levels"] = "clip"
    offset: float = Field(default=0.0, ge=0, le=1)
    spikes: int = Field(
        default=96, ge=1, le=65536
    )  # a node, with `budget`; the most in the mean, with `levels`
    positions: Literal["none", "random-walk", "laplacian"] = "none"
    position_size: PositiveInt = 8
    integration: Literal["concatenate", "layer", "unlearnable"] = "concatenate"

    @model_validator(mode="after")
    def _budget_is_exact(self) -> Features:
        if self.scaling == "budget" and self.offset:
            raise ValueError("an offset would overspend the spike budget")
        return self
