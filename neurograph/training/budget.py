"""A limit on a network's energy."""

from collections.abc import Callable
from typing import NamedTuple

from neurograph.network.events import EventCounts


class Budget(NamedTuple):
    joules: float  # a node
    chip: str
    price: Callable[[EventCounts], float]
