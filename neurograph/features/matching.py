"""New data in the form that a network was trained on, and what is amiss with it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from neurograph.data import Graph, Images, Ratings
from neurograph.data.schema import FEATURES, SEPARATE, Column, Schema, key
from neurograph.features.pairs import NEW, Pairs
from neurograph.features.pixels import Pixels, span
from neurograph.features.ranges import ENOUGH, Ranges, feature_matrix
from neurograph.features.splines import Splines
from neurograph.kernels.csr import canonical

Names = tuple[str, ...] | None

_MARKS = {"=": "category", ":": "set", "[": "vector"}
_CHANCE = 0.01  # that a column is blank by accident, below which it is a fault
_OTHER_UNIT = 20  # pixels that span this many times more or less must have another unit
_STRETCH = 5  # the same for the edges between positions
_CLEARLY = 0.05  # more of the ids are known in one order of two columns than in the other


def _readings(feature: str) -> Iterator[Column]:
    """Each column that could have given a feature its name, the longest name first."""
    yield Column(feature, "number")
    for mark in reversed(list(re.finditer(r"[=:\[]", feature))):
        yield Column(feature[: mark.start()], _MARKS[mark[0]])


def with_columns(schema: Schema, names: Names) -> Schema:
    """Where only the features' names are known, their columns are told from those."""
    if names is None or any(column.role in FEATURES for column in schema.columns):
        return replace(schema, named=names is not None)
    found = dict.fromkeys(column for name in names for column in _readings(name))
    columns = sorted(found, key=lambda column: column.role == "number")  # the last one counts
    return replace(schema, columns=(*schema.columns, *columns), named=True)


def _owners(features: Sequence[str], schema: Schema, order: int = 1) -> list[Column | None]:
    """The column of each feature. If several fit, an `order` of -1 takes the shortest."""
    columns = {key(each.name): each for each in schema.columns if each.role in FEATURES}
    found = ((columns.get(key(each.name)) for each in _readings(name)) for name in features)
    return [next(filter(None, [*each][::order]), None) for each in found]


def _quoted(names: Sequence[str]) -> str:
    more = f" and {len(names) - 5:,} more" * (len(names) > 5)
    return ", ".join(f"'{name}'" for name in names[:5]) + more


class Match:
    """`faults` are of whole columns, and `marks` has the odd rows under the word for each."""

    def __init__(self, data: Any) -> None:
        self.data, self.marks = data, dict[str, np.ndarray]()
        self.faults: list[str] = []
        self.notes: list[str] = []

    def pixels(self, pixels: Pixels) -> None:
        images: Images = self.data
        (low, high), ends = span(images), sorted((pixels.silent, pixels.full))
        theirs, ours = high - low, ends[1] - ends[0]
        blank = np.array([each.min() == each.max() for each in images.pixels])
        self.marks["blank"] = blank
        if theirs > _OTHER_UNIT * ours or 0 < _OTHER_UNIT * max(high, theirs) < ours:
            self.faults.append(
                f"The pixels go from {low:g} to {high:g}, and those of training from "
                f"{ends[0]:g} to {ends[1]:g}; scale them alike."
            )
        elif blank.all() and len(blank) >= ENOUGH:
            self.faults.append("Every image is blank.")

    def positions(self, splines: Splines) -> None:
        if not 1 / _STRETCH < (stretch := splines.stretch(self.data)) < _STRETCH:
            self.faults.append(
                f"The positions are {stretch:.3g} times as far apart as in training; are they in "
                "another unit?"
            )

    def pairs(self, pairs: Pairs) -> None:
        """Columns without a known name are told apart by the ids in them."""
        given: Ratings = self.data
        turned = replace(given, users=given.items, items=given.users, pairs=given.pairs[:, ::-1])
        straight, crossed = (np.mean(np.array(pairs.places(e)) != NEW) for e in (given, turned))
        columns = {each.role: each for each in given.schema.columns}
        user, item = (columns.get(role, Column(role, role)) for role in ("user", "item"))
        unnamed, names = user.by_place and item.by_place, _quoted([user.name, item.name])
        fix = "add --column NAME=user --column NAME=item."
        if unnamed and crossed > straight:
            self.data = turned
            self.notes.append(f"By their ids, '{item.name}' are the users after all.")
        elif crossed > straight + _CLEARLY and len(given.pairs) >= ENOUGH:
            self.faults.append(f"By their ids, the users and the items in {names} are swapped.")
        elif unnamed and crossed == straight:
            self.faults.append(f"Nothing tells the users from the items in {names}; {fix}")
        elif not straight and len(given.pairs) >= ENOUGH:
            self.faults.append(f"Training saw none of the users and items in {names}.")
        user_rows, item_rows = (places == NEW for places in pairs.places(self.data))
        self.marks = {"new user and item": user_rows & item_rows}
        self.marks |= {"new user": user_rows, "new item": item_rows}

    def edges(self, trained: Ranges) -> None:
        data = self.data
        isolated = (
            data.degrees if isinstance(data, Graph) else np.diff(data.adjacency.indptr)
        ) == 0
        if trained.isolated is None:
            return
        if trained.isolated == 1 and not isolated.all():
            self.faults.append("It has edges, and the network was trained without any.")
        lone = data.task == "graphs" and len(isolated) == len(data.labels)
        if trained.isolated < 1 and isolated.all() and not lone:
            self.faults.append("It has no edges, and the network was trained with some (--edges).")
        self._mark("no edges", isolated & (trained.isolated == 0))

    def features(self, schema: Schema, names: Names, trained: Ranges) -> None:
        """By name where both sides have names, and otherwise by position."""
        data, width = self.data, len(trained.low)
        values = feature_matrix(data)[:, :0] if data.feature_names == () else feature_matrix(data)
        if names is None or data.feature_names is None:
            if names != data.feature_names:
                self.notes.append("Features are matched by position; only one side names them.")
            titles = names or [f"{SEPARATE}:{n}" for n in range(width)]
            whole = Column(SEPARATE, "matrix")
            groups = {whole: list(range(width))}
            self._check_width(whole, values.shape[1], width)
            places = np.where(np.arange(width) < values.shape[1], np.arange(width), -1)
        else:
            titles, (groups, places) = names, self._by_name(values, schema, names)
        values = _placed(values, places, trained, groups)
        values = self._in_trained_percent(values, schema, groups, trained)
        self._check_values(values, titles, groups, trained, schema.copies)
        features = values if sparse.issparse(data.features) else values.toarray()
        plain = {"structural": False} if isinstance(data, Graph) else {}
        self.data = replace(data, features=features, feature_names=names, **plain)

    def _mark(self, word: str, nodes: np.ndarray) -> None:
        """A whole graph is marked if one of its nodes is."""
        whole = self.data.task == "graphs"
        self.marks[word] = np.logical_or.reduceat(nodes, self.data.starts[:-1]) if whole else nodes

    def _check_width(self, column: Column, given: int, trained: int) -> None:
        if given != trained:
            where = "It" if column.name == SEPARATE else f"'{column.name}'"
            self.faults.append(
                f"{where} has {given:,} features, but the network was trained on {trained:,}."
            )

    def _by_name(self, values: Any, schema: Schema, names: Sequence[str]) -> tuple[dict, Any]:
        """The trained features of each given column, and the place of each among those given."""
        given = self.data.feature_names
        own = with_columns(self.data.schema, given)
        groups, theirs = (defaultdict[Any, list[int]](list) for _ in range(2))
        for side, features in (groups, names), (theirs, given):
            for place, column in enumerate(_owners(features, own)):
                side[column].append(place)
        lacking = _owners([names[place] for place in groups.pop(None, [])], schema, -1)
        if absent := list(dict.fromkeys(each.name for each in lacking if each)):
            what = "--features" if absent == [SEPARATE] else f"the column {_quoted(absent)}"
            self.faults.append(f"It lacks {what}, which the network was trained with.")
        for column in (each for each in groups if each and each.role in ("vector", "matrix")):
            width = len(groups[column])
            self._check_width(column, len(theirs[column]) or width, width)
        found = {key(name): place for place, name in enumerate(given)}
        places = np.array([found.get(key(name), -1) for name in names], np.int64)
        if unseen := sorted(set(range(len(given))) - {*places.tolist()}):
            self.notes.append(f"Training never saw {_quoted([given[at] for at in unseen])}.")
            kinds = (at for c in theirs if c and c.role == "category" for at in theirs[c])
            self._mark("new category", values[:, sorted({*unseen} & {*kinds})].getnnz(axis=1) > 0)
        return groups, places

    def _in_trained_percent(
        self, values: Any, schema: Schema, groups: dict, trained: Ranges
    ) -> Any:
        """4% is 4 to a network that was trained on 4, and 0.04 to one that was trained on 0.04."""
        before = {key(column.name) for column in schema.columns if column.percent}
        for column, (place, *_) in groups.items():
            if column.percent != (key(column.name) in before):
                factor = 100 if column.percent else 0.01
                shift = Ranges.of(values[:, [place]]).size[0] - trained.size[place]
                if abs(shift + np.log(factor)) < abs(shift):
                    values, own = values.copy(), values.indices == place
                    values.data[own] = values.data[own].astype(float) * factor
                    self.notes.append(f"'{column.name}' is read on the scale that training had.")
        return values

    def _check_values(
        self, values: Any, titles: Sequence[str], groups: dict, trained: Ranges, hidden: Sequence
    ) -> None:
        given, (odd_rows, odd) = Ranges.of(values), trained.outside(values)
        used = np.isin(np.arange(len(titles)), [at for each in groups.values() for at in each])
        used[list(hidden)] = False

        def unlikely(rows: Any) -> Any:
            """That every row is blank, where so many were in training."""
            return ((rows + 1) / (trained.rows + 1)) ** given.rows < _CHANCE

        gaps = used & (given.missing == given.rows) & unlikely(trained.missing)
        blank = []
        for column, own in groups.items():
            empty = not given.filled[own].any() and column.role != "number"
            if empty and unlikely(trained.rows - min(trained.filled[own].sum(), trained.rows)):
                blank += [column.name] * (column.role != "category" or given.rows >= ENOUGH)
            else:
                blank += [titles[at] for at in own if gaps[at]]
        if blank:
            self.faults.append(f"No row has a value that the network knows in {_quoted(blank)}.")
        share = odd / np.maximum(given.filled * values.shape[0] / given.rows, 1)
        for at in (moved := np.flatnonzero(used & trained.other_unit(given, share)))[:3]:
            self.faults.append(
                f"'{titles[at]}' goes from {given.low[at]:.4g} to {given.high[at]:.4g}, against "
                f"about {trained.low[at]:.4g} to {trained.high[at]:.4g} in training; is it in "
                "another unit?"
            )
        if len(moved) > 3:
            self.faults.append(f"So do {len(moved) - 3:,} more features.")
        nans = np.diff(np.searchsorted(np.flatnonzero(np.isnan(values.data)), values.indptr))
        self._mark("blank", (nans > 0) & (nans == np.diff(values.indptr)))
        self._mark("out of range", odd_rows > 0)


def _placed(values: Any, places: np.ndarray, trained: Ranges, groups: dict) -> sparse.csr_matrix:
    """Feature i is the given one at `places[i]`. One that is absent is missing, or 0 if sparse."""
    if np.array_equal(places, np.arange(values.shape[1])):
        return values
    absent = (places < 0) & (2 * trained.filled > trained.rows)
    for column, own in groups.items():
        absent[own] &= column.role not in ("category", "set")
    rows, width = values.shape
    padded = sparse.hstack(
        [values, np.full((rows, 1), np.nan), sparse.csr_matrix((rows, 1))], "csr"
    )
    chosen = np.where(places >= 0, places, np.where(absent, width, width + 1))
    return canonical(padded[:, chosen].astype(np.float32).sorted_indices())
