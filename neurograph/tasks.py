"""The kinds of thing that neurograph classifies."""

from __future__ import annotations

from typing import NamedTuple


class Task(NamedTuple):
    one: str  # what is classified, with its article
    recipe: str  # what `default` stands for
    on_lava: int | None  # the test samples that `run` puts through Lava, if not all

    @property
    def noun(self) -> str:
        return self.one.split()[1]


TASKS = {
    "nodes": Task("a node", "default", None),
    "images": Task("an image", "images", 250),
    "graphs": Task("a graph", "graphs", 1000),
    "ratings": Task("a rating", "ratings", None),
}
