"""lava-dl's own CUBA blocks, with the meaning that their forward pass has."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from neurograph.door import slayer
from neurograph.importers.convolution import Shape, Sliding, convolution, pooling, with_axes
from neurograph.importers.draft import Cuba, Draft
from neurograph.importers.signals import Signal, by_neuron
from neurograph.network.populations import FULL_DECAY
from neurograph.support.errors import InputError

cuba = slayer.cuba
BLOCKS = cuba.Input, cuba.Dense, cuba.Affine, cuba.Conv, cuba.Pool, cuba.Recurrent
_TAKEN = "Input, Dense, Affine, Conv, Pool, Flatten, Average and Recurrent"


def is_stock(module: torch.nn.Module) -> bool:
    """Whether it is a block or a neuron of SLAYER. Flatten and Average count as plain torch."""
    homes = [each.__module__ for each in type(module).__mro__]
    ours = any(home.startswith(slayer.PARTS) for home in homes)
    return ours and not isinstance(module, slayer.RESHAPING)


def check(module: Any) -> None:
    neuron = getattr(module, "neuron", None)
    if neuron is not None and not isinstance(neuron, slayer.CubaNeuron):
        kind = type(neuron).__module__.rpartition(".")[2]
        raise InputError(f"its neuron is {kind}, and only CUBA is Lava's LIF")
    if not isinstance(module, BLOCKS):
        raise InputError(f"of lava-dl's parts, only the CUBA blocks {_TAKEN} can be deployed")
    if neuron is not None and neuron.graded_spike:
        raise InputError("its spikes are graded, and Lava's LIF sends only 0 and 1")
    if neuron is not None and not isinstance(neuron.norm, slayer.MeanOnlyBatchNorm | None):
        raise InputError(
            f"its {type(neuron.norm).__name__} scales the current, which Lava's LIF cannot; "
            "use MeanOnlyBatchNorm"
        )


def image_for(module: Any, inputs: int) -> Shape | None:
    """The image that a block which has run before reads, if it has that many inputs."""
    shape = tuple(module.shape or ())
    if len(shape) != 3 or isinstance(module, cuba.Input):
        return shape if len(shape) == 3 and np.prod(shape) == inputs else None
    synapse = module.synapse
    channels = shape[0] if isinstance(module, cuba.Pool) else synapse.in_channels
    return _sliding(synapse).image(inputs, channels, synapse.kernel_size[:2], shape[1:])


def _sliding(synapse: Any) -> Sliding:
    return Sliding(synapse.stride, synapse.padding, synapse.dilation, synapse.groups)


def _array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().double().numpy()


def _weights(synapse: Any, scale: int) -> np.ndarray:
    """(filters, channels, height, width), in Lava's units."""
    for hook in synapse._forward_pre_hooks.values():  # weight norm makes the weights in one
        hook(synapse, ())
    quantise = synapse.pre_hook_fx or (lambda weights: weights)
    return _array(quantise(synapse.weight))[..., 0] * scale


def _drive(module: Any, signal: Signal) -> Signal:
    scale = module.neuron.w_scale
    if isinstance(module, cuba.Input):
        spike = module.pre_hook_fx(torch.ones(1))
        weight = 1 if module.weight is None else _array(module.pre_hook_fx(module.weight))
        return signal.scaled(_array(spike) * weight * scale)
    synapse = module.input_synapse if isinstance(module, cuba.Recurrent) else module.synapse
    weights = _weights(synapse, scale)
    if getattr(module, "mask", None) is not None:
        weights = weights * _array(module.mask)[..., 0]
    if isinstance(module, cuba.Pool):
        return signal.through(*pooling(signal.shape, weights[0, 0], _sliding(synapse)))
    if isinstance(module, cuba.Conv) or len(signal.shape) > 1:
        return signal.through(*convolution(signal.shape, weights, _sliding(synapse)))
    if weights[0].size != signal.size:
        wanted, given = with_axes((weights[0].size,)), with_axes(signal.shape)
        raise InputError(f"it takes input of shape {wanted}, not {given}")
    return signal.through(weights.reshape(len(weights), -1))


def _neurons(module: Any) -> Cuba:
    if not getattr(module, "dynamics", True):
        return Cuba(None, FULL_DECAY, FULL_DECAY)
    neuron, steady = module.neuron, getattr(module, "bias", None)
    if steady is not None and isinstance(module, cuba.Input):
        steady = module.pre_hook_fx(steady)
    current = 0 if steady is None else _array(torch.as_tensor(steady)).ravel() * neuron.w_scale
    bias = 0 if neuron.norm is None else _array(neuron.norm.bias)
    if isinstance(module, cuba.Recurrent):  # it carries the normalised current from step to step
        bias, current = 0, current + bias
    threshold = None if isinstance(module, cuba.Affine) else neuron.threshold * neuron.w_scale
    return Cuba(threshold, neuron.cx_current_decay, neuron.cx_voltage_decay, bias, current)


def add(draft: Draft, name: str, module: Any, signal: Signal, settle: Callable[[], Any]) -> Shape:
    """`settle` runs the block once, since SLAYER sizes decays and delays in the first call."""
    drive, neuron = _drive(module, signal), module.neuron
    if neuron.shape is not None and tuple(neuron.shape) != drive.shape:
        raise InputError(
            f"input of shape {with_axes(signal.shape)} gives it {drive.shape} neurons, and it has "
            f"{tuple(neuron.shape)}"
        )
    settle()
    if isinstance(module, cuba.Recurrent):
        weights = _weights(module.recurrent_synapse, neuron.w_scale)[..., 0, 0]
        drive += Signal.of(name, drive.shape).through(weights)
    windows = isinstance(module, cuba.Input | cuba.Conv | cuba.Pool)
    return draft.add(name, _neurons(module), drive, dense=not windows).shape


def delays(module: Any, shape: Shape) -> np.ndarray:
    """The steps by which each neuron's spikes leave the block late."""
    shift = int(getattr(module, "delay_shift", False) is True)
    axons = module if isinstance(module, slayer.Delay) else module.delay
    if axons is None or isinstance(module, cuba.Affine):
        return by_neuron(shift, shape)
    return by_neuron(shift + np.floor(_array(axons.delay)).astype(int), shape)
