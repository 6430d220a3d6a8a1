"""A NIR graph. Its equations are stepped by forward Euler, and then rounded to Lava's integers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import nir
import numpy as np

from neurograph.importers.convolution import Shape, Sliding, convolution, with_axes
from neurograph.importers.draft import CONSTANT, Cuba, Draft, block
from neurograph.importers.signals import Signal, by_neuron
from neurograph.network import INPUT, Network
from neurograph.network.populations import FULL_DECAY, MAX_BIAS, MAX_WEIGHT
from neurograph.spikes import SpikeTrains, joined, listed
from neurograph.support.errors import InputError, reading

_USUAL_STEP = 1e-4  # seconds; snnTorch and SpikingJelly assume it
_HIGHEST_THRESHOLD = 2**14  # which leaves u and v room for eight times as much
_NEURONS = ("IF", "LIF", "CubaLIF", "I", "LI", "CubaLI")
_BATCH_VALUES = 2**23


@dataclass(frozen=True)
class Layer:
    """Neurons with decays in 4096ths, and the drive that reaches their u in a step."""

    neurons: Cuba
    drive: Signal
    dense: bool

    def scaled(self, factors: Any) -> Layer:
        cuba = self.neurons
        threshold = None if cuba.threshold is None else cuba.threshold * factors
        changed = {"bias": cuba.bias * factors, "current": cuba.current * factors}
        neurons = replace(cuba, threshold=threshold, **changed)
        return replace(self, neurons=neurons, drive=self.drive.scaled(factors))

    def filled(self) -> Layer:
        """With one threshold, and the largest scale at which all of it fits Lava's integers."""
        threshold = self.neurons.threshold
        even = self if threshold is None else self.scaled(1 / threshold)
        largest = max(abs(each).max() for each in even.drive.terms.values())
        constant = np.abs(even.neurons.bias).max() + np.abs(even.neurons.current).max()
        limits = largest / MAX_WEIGHT, constant / MAX_BIAS
        if threshold is None:
            return even.scaled(1 / (max(limits) or 1))
        # A larger weight takes an exponent, so the threshold need not fall below 64.
        return even.scaled(max(math.floor(1 / max(*limits, 1 / _HIGHEST_THRESHOLD)), 64))


class NirModel:
    """`network` is the graph in integers. `fired` is what it does in floating point."""

    def __init__(self, path: Path, inputs: Shape, steps: int, step_seconds: float | None) -> None:
        with reading(path):
            graph = nir.read(path, type_check=False)
            self.nodes, edges = _flattened(graph, "")
            self.before = {name: [a for a, b in edges if b == name] for name in self.nodes}
            self.dt = step_seconds or float(graph.metadata.get("dt") or self._usual_step())
            self.notes = [f"A step stands for {self.dt:g} s of the NIR graph's time."]
            self.inputs, self._signals = inputs, dict[str, Signal | None]()
            self.layers = {
                name: self._layer(name).filled()
                for name, node in self.nodes.items()
                if type(node).__name__ in _NEURONS
            }
            draft = Draft(inputs, steps)
            for name, layer in self.layers.items():
                with block(name, type(self.nodes[name]).__name__):
                    draft.add(name, layer.neurons, layer.drive, layer.dense)
            self.network: Network = draft.network(self._signal(self._only("Output")))

    def _usual_step(self) -> float:
        """Without time constants, it is the step in which an input is added once."""
        kinds = {type(node).__name__ for node in self.nodes.values()} & {*_NEURONS}
        gains = [np.max(node.r) for node in self.nodes.values() if hasattr(node, "r")]
        return 1 / max(gains) if gains and kinds <= {"IF", "I"} else _USUAL_STEP

    def _only(self, kind: str) -> str:
        names = [name for name, node in self.nodes.items() if type(node).__name__ == kind]
        if len(names) != 1:
            raise InputError(f"A NIR graph needs one {kind} node, and this has {len(names)}.")
        return names[0]

    def _signal(self, name: str) -> Signal:
        """A node's output. A constant part of it comes from the source `CONSTANT`."""
        node = self.nodes[name]
        with block(name, kind := type(node).__name__):
            if name not in self._signals:
                self._signals[name] = None
                self._signals[name] = self._made(name, node, kind)
            if (signal := self._signals[name]) is None:
                raise InputError("it lies on a cycle that has no neuron, or that no input reaches")
            return signal

    def _made(self, name: str, node: Any, kind: str) -> Signal:
        if kind == "Input":
            shape = tuple(np.ravel(self.nodes[self._only(kind)].input_type["input"]).tolist())
            if self.inputs not in (shape, (math.prod(shape),)) and shape != (
                math.prod(self.inputs),
            ):
                wanted, given = with_axes(shape), with_axes(self.inputs)
                raise InputError(f"it takes input of shape {wanted}, not {given}")
            return Signal.of(INPUT, shape)
        if kind not in _NEURONS:
            return self._linear(node, kind, self._sum(name))
        if np.size(node.r) > 1:
            return Signal.of(name, np.shape(node.r))
        forward = [each for each in self.before[name] if name not in self._upstream(each)]
        return Signal.of(name, self._signal(forward[0]).shape if forward else (1,))

    def _upstream(self, name: str) -> set[str]:
        found, waiting = {name}, [name]
        while waiting:
            waiting += (new := set(self.before[waiting.pop()]) - found)
            found |= new
        return found

    def _sum(self, name: str) -> Signal:
        if not self.before[name]:
            raise InputError("nothing leads to it")
        first, *others = map(self._signal, self.before[name])
        return sum(others, first)

    def _linear(self, node: Any, kind: str, signal: Signal) -> Signal:
        if kind in ("Output", "Port"):
            return signal
        if kind == "Flatten":
            return Signal((signal.size,), signal.terms)
        if kind == "Scale":
            return signal.scaled(by_neuron(node.scale, signal.shape))
        if kind == "Delay":
            return signal.delayed(np.rint(np.asarray(node.delay) / self.dt))
        if kind in ("Affine", "Linear"):
            signal = signal.through(node.weight)
        elif kind in ("SumPool2d", "AvgPool2d"):
            weights = np.ones((signal.shape[0], 1, *np.broadcast_to(node.kernel_size, 2)))
            weights /= weights[0].size if kind == "AvgPool2d" else 1
            how = Sliding(node.stride, node.padding, groups=len(weights))
            signal = signal.through(*convolution(signal.shape, weights, how))
        elif kind in ("Conv1d", "Conv2d"):
            signal = _convolved(node, signal)
        else:
            raise InputError("Lava's LIF neurons and synapses cannot do what it does")
        if not np.any(bias := getattr(node, "bias", 0)):
            return signal
        return signal + Signal.of(CONSTANT, (1,)).through(by_neuron(bias, signal.shape)[:, None])

    def _layer(self, name: str) -> Layer:
        node, shape = self.nodes[name], self._signal(name).shape
        with block(name, type(node).__name__):

            def value(*names: str, default: Any) -> np.ndarray:
                given = (v for each in names if (v := getattr(node, each, None)) is not None)
                return by_neuron(next(given, default), shape).astype(float)

            current = self.dt / value("tau_syn", default=self.dt)
            voltage = self.dt / value("tau_mem", "tau", default=np.inf)
            if (fastest := max(current.max(), voltage.max())) > 1 + 1e-4:
                raise InputError(
                    f"a time constant of {self.dt / fastest:g} s is shorter than a step of "
                    f"{self.dt:g} s; give the step that it was trained with as dt"
                )
            if value("v_reset", default=0).any():
                raise InputError("it resets to a voltage other than 0, which Lava's LIF cannot")
            threshold = value("v_threshold", default=1) if hasattr(node, "v_threshold") else None
            if threshold is not None and not threshold.min() > 0:
                raise InputError("its thresholds are not all above 0")
            leaks = hasattr(node, "v_leak")
            gain = value("r", default=1) * (voltage if leaks else self.dt)
            drive = Signal(shape, self._sum(name).terms)
            drive = drive.scaled(gain * current * value("w_in", default=1))
        constants = [m.toarray()[:, 0] for (each, _), m in drive.terms.items() if each == CONSTANT]
        drive = Signal(shape, {key: m for key, m in drive.terms.items() if key[0] != CONSTANT})
        of_u, of_v = (FULL_DECAY * np.minimum(each, 1) for each in (current, voltage))
        bias, steady = voltage * value("v_leak", default=0), sum(constants, 0 * gain)
        dense = all(m.nnz > math.prod(m.shape) / 2 for m in drive.terms.values())
        return Layer(Cuba(threshold, of_u, of_v, bias, steady), drive, dense)

    def fired(self, trains: SpikeTrains) -> tuple[dict[str, SpikeTrains], np.ndarray]:
        """Every population's spikes, and the output."""
        network = self.network
        neurons = network.inputs + sum(each.size for each in network.populations.values())
        size, parts, outputs = _BATCH_VALUES // (neurons * network.steps) + 1, [], []
        for batch in trains.batches(size):
            sent = self._stepped(batch)
            read = [sent[name].transpose(1, 2, 0) for name in network.outputs]
            outputs.append(network.read(read))
            silent = {name for name, each in self.layers.items() if each.neurons.threshold is None}
            parts.append({name: listed(sent[name] * (name not in silent)) for name in self.layers})
        spikes = {name: joined([part[name] for part in parts]) for name in self.layers}
        return spikes, np.concatenate(outputs)

    def _stepped(self, trains: SpikeTrains) -> dict[str, np.ndarray]:
        """(steps, samples, neurons) spikes, or voltages where there is no threshold."""
        network, sent = self.network, {INPUT: trains.raster(np.float32)}
        for name, layer in self.layers.items():
            sent[name] = np.zeros((trains.steps, len(trains), layer.drive.size), np.float32)
        states = {name: np.zeros((2, *sent[name].shape[1:])) for name in self.layers}
        terms = {name: list(self._terms(name)) for name in self.layers}
        for step in range(trains.steps):
            for name in filter(self.layers.__contains__, network.depth):
                cuba, (u, v) = self.layers[name].neurons, states[name]
                arrived = (
                    sent[each][step - lag] @ m for each, lag, m in terms[name] if lag <= step
                )
                u[:] = u * (1 - cuba.current_decay / FULL_DECAY) + sum(arrived) + cuba.current
                v[:] = v * (1 - cuba.voltage_decay / FULL_DECAY) + u + cuba.bias
                if cuba.threshold is None:
                    sent[name][step] = v
                else:
                    sent[name][step] = v > cuba.threshold
                    v *= 1 - sent[name][step]
        return sent

    def _terms(self, name: str) -> Iterator[tuple[str, int, Any]]:
        layer = self.layers[name]
        for (source, delay), matrix in layer.drive.terms.items():
            on_cycle = name in self.network.ancestors[source]
            yield source, delay + on_cycle, matrix.T.toarray() if layer.dense else matrix.T


def _convolved(node: Any, signal: Signal) -> Signal:
    line = node.weight.ndim == 3  # which is an image of one row
    weights = node.weight[:, :, None] if line else node.weight
    image = (*signal.shape[:-1], 1, signal.shape[-1]) if line else signal.shape
    stride, padding, dilation = node.stride, node.padding, node.dilation
    if isinstance(padding, str):
        reach = np.multiply(dilation, np.subtract(weights.shape[2:], 1)) * (padding == "same")
        if (reach % 2).any():
            raise InputError("its padding differs from one side to the other")
        padding = reach // 2
    elif line:
        padding = 0, int(np.ravel(padding)[0])
    matrix, shape = convolution(
        image, weights, Sliding(stride, padding, dilation, int(node.groups))
    )
    return signal.through(matrix, shape[::2] if line else shape)


class Port:
    """Stands for the input or the output of a graph inside another."""


def _flattened(graph: Any, prefix: str) -> tuple[dict[str, Any], list[tuple[str, str]]]:
    nodes: dict[str, Any] = {}
    edges: list[tuple[str, str]] = []
    ends: dict[tuple[str, type], str] = {}
    for name, node in graph.nodes.items():
        if not isinstance(node, nir.NIRGraph):
            inner = prefix and isinstance(node, nir.Input | nir.Output)
            nodes[prefix + name] = Port() if inner else node
            continue
        own, more = _flattened(node, f"{prefix}{name}.")
        nodes, edges = nodes | own, edges + more
        ends |= {(name, type(each)): f"{name}.{key}" for key, each in node.nodes.items()}
    for source, target in graph.edges:
        source, target = (
            ends.get((source, nir.Output), source),
            ends.get((target, nir.Input), target),
        )
        edges.append((prefix + source, prefix + target))
    return nodes, edges
