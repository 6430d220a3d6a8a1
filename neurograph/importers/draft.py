"""A `Network` under construction, from weights that need not be Lava's integers yet."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from neurograph.importers.convolution import Shape
from neurograph.importers.signals import Signal, by_neuron
from neurograph.network import INPUT, EdgeProjection, Network, Population, Projection, Readout
from neurograph.network.network import Ties
from neurograph.network.populations import FULL_DECAY, MAX_WEIGHT, MIN_WEIGHT, NEVER
from neurograph.network.projections import MAX_EXPONENT
from neurograph.support.errors import InputError

CONSTANT = "constant input"  # a neuron that fires at every step
_WHOLE = 1e-3  # how far float32 may leave a whole number


class Refusal(InputError):
    """It names its block already."""


@contextmanager
def block(name: str, kind: str) -> Iterator[None]:
    """Puts a block's name before the reason for which it is refused."""
    try:
        yield
    except Refusal:
        raise
    except InputError as error:
        raise Refusal(
            f"Cannot deploy block '{name}' ({kind}): {str(error).rstrip('.')}."
        ) from error


@dataclass(frozen=True)
class Cuba:
    """Neurons in Lava's units. Each vector has one value in all, a channel or a neuron."""

    threshold: Any  # or None, if their voltage is read and they never fire
    current_decay: Any
    voltage_decay: Any
    bias: Any = 0  # added to v at every step
    current: Any = 0  # added to u at every step


@dataclass
class Draft:
    inputs: Shape
    steps: int
    populations: dict[str, Population] = field(default_factory=dict)
    projections: list[Projection | EdgeProjection] = field(default_factory=list)
    wanted: dict[str, Signal] = field(default_factory=dict)  # each one's input, before rounding
    silent: set[str] = field(default_factory=set)  # those whose voltage is read
    notes: list[str] = field(default_factory=list)

    def add(self, name: str, neurons: Cuba, drive: Signal, dense: bool) -> Signal:
        """A population with that input. Returns its spikes."""
        shape, decays = drive.shape, {}
        for key in "current_decay", "voltage_decay":
            values = np.rint(np.ravel(getattr(neurons, key)))
            if np.ptp(values):
                raise InputError(
                    f"its neurons differ in {key}, from {values.min():.0f} to {values.max():.0f} "
                    f"in {FULL_DECAY}ths, and a LIF of Lava has one for all"
                )
            decays[key] = int(values[0])
        bias, current = (by_neuron(each, shape) for each in (neurons.bias, neurons.current))
        if decays["current_decay"] == FULL_DECAY:
            bias, current = bias + current, 0 * current
        if neurons.threshold is None:
            self.silent.add(name)
        threshold = by_neuron(NEVER if name in self.silent else neurons.threshold, shape)
        threshold, bias = (np.rint(each).astype(np.int64) for each in (threshold, bias))
        if current.any():
            self._constant()
            drive += Signal.of(CONSTANT, (1,)).through(current[:, None])
        self.populations[name] = Population(
            threshold,
            decays["current_decay"],
            decays["voltage_decay"],
            bias if bias.any() else None,
        )
        self.connect(name, drive, dense)
        return Signal.of(name, shape)

    def _constant(self) -> None:
        """Lava adds a bias to v. One that goes into u comes through synapses from this neuron."""
        if CONSTANT not in self.populations:
            self.populations[CONSTANT] = Population(
                np.array([1]), FULL_DECAY, FULL_DECAY, np.array([2])
            )
            first = sparse.csr_matrix(([2], ([0], [0])), (1, int(np.prod(self.inputs))), np.int16)
            self.projections.append(Projection(INPUT, CONSTANT, first))

    def connect(self, name: str, drive: Signal, dense: bool) -> None:
        self.wanted[name] = self.wanted[name] + drive if name in self.wanted else drive
        for source in drive.sources:
            if source in self.silent:
                raise InputError(f"it takes the voltage of '{source}', and synapses carry spikes")
            own = {delay: m for (each, delay), m in drive.terms.items() if each == source}
            for weights, delays in _merged(own):
                for part, (whole, exponent) in enumerate(_as_integers(weights)):
                    stored = whole.toarray() if dense and not part else whole
                    lags = np.minimum(delays, self.steps) if delays.any() else None
                    self.projections.append(Projection(source, name, stored, exponent, delays=lags))

    def network(self, output: Signal, ties: Ties = "timing") -> Network:
        if not output.terms or INPUT in output.sources:
            raise InputError("The model's output must come from its blocks, and from them alone.")
        outputs, readout = output.plain, None
        if outputs is None or self.silent & set(outputs):
            outputs, readout = output.sources, self._readout(output)
        parts = dict(self.populations), tuple(self.projections), tuple(outputs)
        return Network(int(np.prod(self.inputs)), *parts, self.steps, ties, readout)

    def _readout(self, output: Signal) -> Readout:
        voltage = {name in self.silent for name in output.sources}
        if len(voltage) > 1:
            raise InputError("The model's output mixes spikes with voltages.")
        columns, delays = [], []
        for name in output.sources:
            own = {delay: m for (each, delay), m in output.terms.items() if each == name}
            (weights, lags), *others = _merged(own)
            if others or len(lags) > 1:
                raise InputError(f"The model's output reads a neuron of '{name}' at two delays.")
            columns.append(weights.toarray())
            delays.append(np.broadcast_to(lags[0], weights.shape[1]))
        weights = np.hstack(columns) / unit(output)
        if np.abs(weights - np.rint(weights)).max() > _WHOLE:
            raise InputError(
                "The weights with which the model adds its outputs have no common unit."
            )
        return Readout(np.rint(weights).astype(np.int64), np.concatenate(delays), voltage.pop())


def unit(output: Signal) -> float:
    """What one spike adds to a model's output at the least; a `Network` counts that as 1."""
    sizes = np.abs(np.concatenate([each.data for each in output.terms.values()]))
    return 1.0 if output.plain else float(sizes[sizes > 0].min(initial=np.inf))


def _merged(by_delay: dict[int, sparse.csr_matrix]) -> list[tuple[sparse.csr_matrix, np.ndarray]]:
    """One matrix with a delay for each source or each target, or else one for each delay."""
    total = sum(by_delay.values())
    for axis in (0, 1) if len(by_delay) > 1 else ():
        used = np.array([np.asarray(abs(m).sum(axis=axis)) > 0 for m in by_delay.values()])
        if used.sum(axis=0).max() <= 1:
            return [(sparse.csr_matrix(total), np.array(list(by_delay))[used.argmax(axis=0)])]
    return [(matrix, np.array([[delay]])) for delay, matrix in by_delay.items()]


def _as_integers(weights: sparse.csr_matrix) -> list[tuple[sparse.csr_matrix, int]]:
    """Even 8-bit weights with an exponent. Whole numbers stay exact, in several parts if need be;
    others are rounded.
    """
    values, parts = weights.data, []
    if not np.isfinite(values).all():
        raise InputError("its weights are not all finite")
    if exact := np.abs(values - np.rint(values)).max(initial=0) < _WHOLE:
        values = np.rint(values)
    while True:
        share = max(values.max(initial=0) / MAX_WEIGHT, values.min(initial=0) / MIN_WEIGHT, 0.5)
        odd = exact and (values % 2).any()
        exponent = max(int(np.ceil(np.log2(share))), -1 if odd else 0)
        if exponent > MAX_EXPONENT:
            raise InputError(
                f"a weight comes to {np.abs(values).max():,.0f} in Lava's units, and the limit is "
                f"{MAX_WEIGHT << MAX_EXPONENT:,}"
            )
        whole = 2 * np.rint(values / 2.0 ** (exponent + 1))
        part = sparse.csr_matrix(
            (whole, weights.indices, weights.indptr), weights.shape, np.int16, copy=True
        )
        part.eliminate_zeros()
        parts.append((part, exponent))
        values = values - whole * 2.0**exponent
        if not (exact and values.any()):
            return parts
