"""The input stage of a network that a user brought: there is none."""

from dataclasses import dataclass
from typing import Any, NoReturn

from neurograph.support.errors import InputError


@dataclass(frozen=True)
class Given:
    def rates(self, data: Any, steps: int) -> NoReturn:
        raise InputError(
            "This run's network takes spikes, and has no encoder for features. For other input, "
            "call neurograph.deploy(run.network, spikes)."
        )
