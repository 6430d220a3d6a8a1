"""Choosing where the spiking layers train."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from neurograph.support import progress
from neurograph.support.errors import InputError

CPU, GPU = torch.device("cpu"), torch.device("cuda")
_WORTH_TRYING = 20.0  # seconds of training on the CPU; starting a GPU takes several
_MARGIN = 1.5
_TIMED = 3


def torch_device(name: str) -> torch.device | None:
    """None stands for whichever is faster."""
    if name == "auto":
        return None if torch.cuda.is_available() else CPU
    kind, _, index = name.partition(":")
    if kind not in ("cpu", "cuda") or not (index == "" or index.isdecimal()):
        raise InputError(f"Unknown device '{name}'; choose auto, cpu or cuda.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise InputError(f"torch sees no GPU '{name}'; use --device cpu.")
    return torch.device(name)


@contextmanager
def failing_clearly(device: torch.device) -> Iterator[None]:
    """A GPU's driver and compiler raise all kinds of exceptions; each becomes one message."""
    try:
        yield
    except Exception as error:
        if device.type == "cpu" or isinstance(error, InputError | MemoryError):
            raise
        raise InputError(
            f"The GPU '{device}' failed ({cause(error)}); use --device cpu."
        ) from error


def cause(error: Exception) -> str:
    """Without the pages of advice or source that follow the first line."""
    return ": ".join([type(error).__name__, *str(error).strip().splitlines()[:1]])


def _trial(
    model: torch.nn.Module, forward: Callable[[], torch.Tensor], device: torch.device
) -> tuple[float, torch.Tensor]:
    """The seconds that one batch takes forward and backward, and its spikes. Nothing is learned."""
    seconds = []
    try:
        model.to(device)
        for _ in range(_TIMED + 1):
            started = time.perf_counter()
            spikes = forward()
            spikes.sum().backward()
            spikes = spikes.detach().cpu()  # this waits for the device
            seconds.append(time.perf_counter() - started)
    finally:
        model.zero_grad()
        model.cpu()
    return min(seconds[1:]), spikes


def faster_device(
    model: torch.nn.Module, forward: Callable[[], torch.Tensor], updates: int, exact: bool = True
) -> torch.device:
    """The GPU, if it is clearly faster than the CPU on a batch that `forward` runs.

    If the model is `exact`, the GPU must also fire the same spikes.
    """
    seconds, spikes = _trial(model, forward, CPU)
    if seconds * updates < _WORTH_TRYING:
        return CPU
    try:
        gpu_seconds, gpu_spikes = _trial(model, forward, GPU)
    except Exception as error:  # a driver or its compiler must not stop the training
        progress.note(f"Training on the CPU, since the GPU failed ({cause(error)}).")
        return CPU
    if exact and not torch.equal(spikes, gpu_spikes):
        progress.note("Training on the CPU, since the GPU fired other spikes.")
        return CPU
    return GPU if _MARGIN * gpu_seconds < seconds else CPU
