"""What each column or array of the input is. The modules here decide it, for all formats alike."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

FEATURES = ("number", "category", "set", "vector", "matrix")
SEPARATE = "features"  # stands for the column name of features that come on their own
_TITLES = {
    **{"id": "Ids", "label": "Classes", "split": "Split", "position": "Positions"},
    **{"user": "Users", "item": "Items", "rating": "Ratings"},
    **{"edges": "Edges", "source": "Edges from", "target": "Edges to", "weight": "Weights"},
    **{"number": "Numbers", "category": "Categories", "set": "Sets", "vector": "Vectors"},
    "matrix": "Features",
}
_LISTED = 12


def key(name: str) -> str:
    """What names that differ only in case, spacing or Unicode form have in common."""
    return "_".join(unicodedata.normalize("NFKC", name).lower().split())


@dataclass(frozen=True)
class Column:
    """Its features are called `age`, `colour=red`, `words:17` or `embedding[3]`."""

    name: str
    role: str  # one of _TITLES, or "unused"
    reason: str = ""  # why it is unused
    width: int = 0  # of a vector or a matrix
    percent: bool = False  # its cells had per cent signs, and were divided by 100


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...] = ()
    copies: tuple[int, ...] = ()  # features that restate the classes, and that no network may see
    decimal: str | None = None  # the mark that the user named
    # To predict: the run's feature names, or the ids of its users and of its items.
    features: Sequence[str] | None = None
    ids: Sequence[Sequence[str]] = ()

    def describe(self) -> list[str]:
        taken = []
        for role, title in _TITLES.items():
            if names := [f"'{each.name}'" for each in self.columns if each.role == role]:
                more = f" and {len(names) - _LISTED:,} more" * (len(names) > _LISTED)
                taken.append(f"{title}: {', '.join(names[:_LISTED])}{more}.")
        unused = [f"{c.name or 'a nameless column'} ({c.reason})" for c in self.columns if c.reason]
        return [" ".join(taken)] * bool(taken) + [f"Left out: {'; '.join(unused)}."] * bool(unused)
