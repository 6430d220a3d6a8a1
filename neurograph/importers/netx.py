"""A netx file, with the meaning that lava-dl's `netx.hdf5.Network` gives it in fixed point."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from neurograph.importers.convolution import Shape, Sliding, convolution, pooling, with_axes
from neurograph.importers.draft import Cuba, Draft, block
from neurograph.importers.signals import Signal
from neurograph.network import INPUT, Network
from neurograph.network.populations import FULL_DECAY, MAX_WEIGHT, MIN_WEIGHT, NEVER
from neurograph.support.errors import InputError, reading

_LONGEST_DELAY = 62  # netx cuts longer ones
_INPUT_WEIGHT = 64
Layer = Mapping[str, Any]


def read_netx(path: Path, inputs: Shape, steps: int) -> tuple[Network, list[str]]:
    """The network, whose populations are `layer N`, and notes on it."""
    with reading(path):
        with h5py.File(path) as file:
            layers = [_fields(file["layer"][str(number)]) for number in range(len(file["layer"]))]
        draft = Draft(inputs, steps)
        signal = Signal.of(INPUT, _input_shape(layers[0], inputs))
        for number, layer in enumerate(layers):
            with block(name := f"layer {number}", kind := layer["type"]):
                if kind not in _KINDS:
                    raise InputError(f"only these types can be read: {', '.join(_KINDS)}")
                signal = _KINDS[kind](draft, name, layer, signal)
        return draft.network(signal), draft.notes


def _fields(group: h5py.Group) -> Layer:
    found: dict[str, Any] = {}

    def add(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset):
            value = item[()]
            found[name] = np.ravel(value)[0].decode() if name.endswith("type") else value

    group.visititems(add)
    return found


def _sliding(layer: Layer) -> Sliding:
    return Sliding(
        layer["stride"], layer["padding"], layer["dilation"], int(layer.get("groups", 1))
    )


def _input_shape(first: Layer, given: Shape) -> Shape:
    """A file need not say what image its first convolution reads."""
    shape = tuple(np.ravel(first["shape"]).tolist())
    if first["type"] == "input":
        if math.prod(shape) != math.prod(given) or (len(given) == len(shape) and given != shape):
            raise InputError(
                f"The network takes input of shape {with_axes(shape)}, not {with_axes(given)}."
            )
        return shape
    if first["type"] not in ("conv", "pool") or len(given) > 1:
        return given
    how, weights = _sliding(first), first["weight"]
    channels = shape[0] if first["type"] == "pool" else weights.shape[1] * how.groups
    return how.image(given[0], channels, weights.shape[2:4], shape[1:]) or given


def _neurons(layer: Layer) -> Cuba:
    bias = np.trunc(layer.get("bias", 0))
    if "neuron/type" not in layer:  # an Affine block without dynamics
        return Cuba(None, FULL_DECAY, FULL_DECAY, bias)
    if layer["neuron/type"] not in ("CUBA", "LOIHI"):
        raise InputError(f"its neuron is {layer['neuron/type']}, and only CUBA is Lava's LIF")
    if layer.get("neuron/gradedSpike") or layer.get("neuron/messageBits"):
        raise InputError("its spikes are graded, and Lava's LIF sends only 0 and 1")
    threshold = layer["neuron/vThMant"]
    threshold = None if np.min(threshold) >= NEVER else threshold
    return Cuba(threshold, layer["neuron/iDecay"], layer["neuron/vDecay"], bias)


def _input(draft: Draft, name: str, layer: Layer, signal: Signal) -> Signal:
    if "neuron/type" not in layer:
        return signal
    draft.notes.append(
        f"netx leaves it to the host to feed the neurons of {name}; here each input spike gives "
        "them the layer's weight, as in SLAYER."
    )
    neurons = _neurons(layer)
    drive = signal.scaled(np.trunc(np.ravel(layer.get("weight", _INPUT_WEIGHT))))
    return draft.add(name, replace(neurons, bias=0, current=neurons.bias), drive, dense=False)


def _dense(draft: Draft, name: str, layer: Layer, signal: Signal) -> Signal:
    neurons, size = _neurons(layer), math.prod(np.ravel(layer["shape"]))
    keys = ["weight", "weight_rec"] if layer["type"] == "dense_rec" else ["weight"]
    given = [np.trunc(layer[key]).astype(np.int64).reshape(size, -1) for key in keys]
    if (wanted := given[0].shape[1]) != signal.size:
        raise InputError(
            f"it takes input of shape {with_axes((wanted,))}, not {with_axes(signal.shape)}"
        )
    weights = as_netx_runs(given, drops_exponent=len(given) > 1 and "delay" in layer)
    if not all(map(np.array_equal, weights, given, strict=False)):
        draft.notes.append(
            f"netx changes the weights of {name} as it loads them, and so does this."
        )
    delays = np.clip(layer.get("delay", 0), 0, _LONGEST_DELAY).astype(np.int64)
    if delays.ndim == 1 and len(delays) == size:  # on the way in, where SLAYER has them going out
        delays = delays[:, None]
    drive = Signal((size,), {})
    for source, matrix in zip((signal, Signal.of(name, (size,))), weights, strict=False):
        for delay in np.unique(delays):
            drive += source.through(matrix * (delays == delay)).delayed(delay)
    return draft.add(name, neurons, drive, dense=True)


def as_netx_runs(matrices: list[np.ndarray], drops_exponent: bool) -> list[np.ndarray]:
    """netx scales a layer's weights up to fill 8 bits, and Lava then clips and truncates them."""
    if min(m.min() for m in matrices) < 0 < max(m.max() for m in matrices):
        matrices = [each.clip(MIN_WEIGHT, MAX_WEIGHT) for each in matrices]
    every = np.hstack(matrices)
    low, high = int(every.min()), int(every.max())
    if low < MIN_WEIGHT or high > 255 or not every.any():
        raise InputError(f"netx cannot load weights that range from {low} to {high}")
    signed = low < 0 <= high
    room = min((254 if signed else 255) / high if high > 0 else 256, 256 / -low if low < 0 else 256)
    shift = int(math.log2(room))
    bits = int(np.bitwise_or.reduce(every, axis=None))
    unused = max(shift + (bits & -bits).bit_length() - 1 - signed, 0)
    # Where no weight is positive, Lava takes their sizes, which end at 255.
    scaled = [
        -(np.minimum(-each << shift, 255) >> unused << unused) if each.max() <= 0 else each << shift
        for each in matrices
    ]
    return scaled if drops_exponent else [each / 2**shift for each in scaled]


def _windows(draft: Draft, name: str, layer: Layer, signal: Signal) -> Signal:
    neurons, weights = _neurons(layer), np.trunc(layer["weight"])
    weights, how = weights.reshape(weights.shape[:4]), _sliding(layer)
    matrix, shape = (
        convolution(signal.shape, weights, how)
        if layer["type"] == "conv"
        else pooling(signal.shape, weights[0, 0], how)
    )
    if shape != (wanted := tuple(layer["shape"].tolist())):
        raise InputError(
            f"input of shape {with_axes(signal.shape)} gives it {shape} neurons, not {wanted}"
        )
    if np.any(layer.get("delay", 0)):
        draft.notes.append(f"netx ignores the delays of {name}, and so does this.")
    return draft.add(name, neurons, signal.through(matrix, shape), dense=False)


def _flatten(draft: Draft, name: str, layer: Layer, signal: Signal) -> Signal:
    return Signal((signal.size,), signal.terms)


def _average(draft: Draft, name: str, layer: Layer, signal: Signal) -> Signal:
    groups = int(np.ravel(layer["shape"])[0])
    members = signal.size // groups
    return signal.through(np.kron(np.eye(groups), np.full(members, 1 / members)))


_KINDS = {
    "input": _input,
    "dense": _dense,
    "dense_rec": _dense,
    "conv": _windows,
    "pool": _windows,
    "flatten": _flatten,
    "average": _average,
}
