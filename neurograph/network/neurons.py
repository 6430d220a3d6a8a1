"""How a recipe describes its neurons, in the papers' units, and what that is in Lava's."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from neurograph.network.populations import FULL_DECAY, MAX_SUBTRACTED, MAX_THRESHOLD, MAX_WEIGHT
from neurograph.support.settings import Settings


class Neurons(Settings):
    """V[t] = (1 - leak) V[t-1] + I[t], and I[t] = (1 - current_decay) I[t-1] + W x[t] / tau."""

    hidden: tuple[PositiveInt, ...] = ()
    threshold: PositiveFloat = 1.0
    thresholds: Literal["neuron", "layer", "fixed"] = "neuron"
    tau: float = Field(default=1.0, ge=1)
    leak: float | None = Field(default=None, ge=0, le=1)  # 1 / tau if tau is above 1, else 0
    current_decay: float = Field(default=1.0, ge=0, le=1)
    reset: Literal["zero", "subtract", "subtract-before-leak"] = "zero"
    negative_factor: PositiveFloat | None = None  # -1 is fired below -threshold / this
    bias: bool = False
    weight_range: PositiveFloat = 1.0  # the weight that Lava's largest integer stands for
    weight_exponent: int = Field(default=0, ge=0, le=7)  # each weight counts 2^this times
    weight_clip: PositiveFloat | None = None
    weight_bits: int = Field(default=8, ge=2, le=8)
    sparse: bool = False
    surrogate_width: PositiveFloat = 1.0  # in thresholds
    surrogate_height: PositiveFloat = 1.0

    @property
    def surrogate(self) -> tuple[float, float]:
        return self.surrogate_width, self.surrogate_height

    @property
    def weight_unit(self) -> float:
        """The weight that a stored 1 stands for."""
        return self.weight_range / MAX_WEIGHT

    @property
    def integer_threshold(self) -> float:
        return self.threshold * self.tau / self.weight_unit * 2**self.weight_exponent

    @property
    def highest_threshold(self) -> int:
        return MAX_THRESHOLD if self.reset == "zero" else MAX_SUBTRACTED

    @property
    def decays(self) -> tuple[int, int]:
        """Lava's current and voltage decays. Its current always decays by at least 1/4096."""
        leak = (1 / self.tau if self.tau > 1 else 0.0) if self.leak is None else self.leak
        current, voltage = (self.current_decay, leak) if self.reset == "zero" else (leak, 1.0)
        return max(round(current * FULL_DECAY), 1), round(voltage * FULL_DECAY)

    @model_validator(mode="after")
    def _runs_on_lava(self) -> Neurons:
        if self.reset == "zero" and self.negative_factor:
            raise ValueError("negative spikes need a subtractive reset")
        if self.reset != "zero" and (self.bias or self.current_decay != 1):
            raise ValueError("a subtractive reset leaves no state for a bias or a current_decay")
        for threshold in (
            self.integer_threshold,
            self.integer_threshold / (self.negative_factor or 1),
        ):
            if not 2 <= threshold <= self.highest_threshold:
                raise ValueError(
                    f"a threshold comes to {threshold:.0f} in Lava's units, outside 2 to "
                    f"{self.highest_threshold}; change threshold, tau or weight_range"
                )
        return self
