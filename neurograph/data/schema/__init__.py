"""What each column or array of the input is. The modules here decide it, for all formats alike."""

import unicodedata
from dataclasses import dataclass

FEATURES = ("number", "category", "set", "vector", "matrix")
SEPARATE = "features"  # stands for the column name of features that come on their own
_TITLES = {
    **{"id": "Ids", "label": "", "split": "Split", "user": "Users", "item": "Items"},
    **{"rating": "Ratings", "edges": "Edges", "source": "Edges from", "target": "Edges to"},
    **{"weight": "Weights", "position": "Positions", "number": "Numbers"},
    **{"category": "Categories", "set": "Sets", "vector": "Vectors", "matrix": "Features"},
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
    percent: bool = False  # its cells had per cent signs, and were divided by 100
    by_place: bool = False  # nothing but its place among the columns gave it the role


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...] = ()
    copies: tuple[int, ...] = ()  # features that restate the classes, and that no network may see
    decimal: str | None = None  # the mark that the user named
    named: bool = False  # the features are known by their columns' names, not by their places
    directed: bool = False  # edges keep their direction

    def describe(self, label: str = "Classes") -> list[str]:
        taken = []
        for role, title in (_TITLES | {"label": label}).items():
            if names := [f"'{each.name}'" for each in self.columns if each.role == role]:
                more = f" and {len(names) - _LISTED:,} more" * (len(names) > _LISTED)
                taken.append(f"{title}: {', '.join(names[:_LISTED])}{more}.")
        unused = [f"{c.name or 'a nameless column'} ({c.reason})" for c in self.columns if c.reason]
        return [" ".join(taken)] * bool(taken) + [f"Left out: {'; '.join(unused)}."] * bool(unused)
