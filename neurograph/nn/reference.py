"""The same neurons through SLAYER's own forward and backward passes, on any torch device.

Tensors are (nodes, neurons, steps) in weight units. SLAYER's state neither wraps nor saturates,
so this equals Lava as long as the state stays within its 24 bits.
"""

from collections.abc import Callable

import torch

from neurograph.door import slayer
from neurograph.kernels.neurons import (
    BIAS,
    NEGATIVE_SUBTRACT,
    NEGATIVE_THRESHOLD,
    SUBTRACT,
    THRESHOLD,
)
from neurograph.network.neurons import Neurons

Surrogate = tuple[float, float]  # width and height

_STATE_SCALE = 64  # states a weight unit
_ABOVE = 1e-9  # SLAYER fires at its threshold and Lava only above it; less than any real excess


def _leak(
    drive: torch.Tensor, decay: torch.Tensor, state: torch.Tensor | None = None, reset: float = -1
) -> torch.Tensor:
    start = drive.new_zeros(drive.shape[:-1]) if state is None else state.contiguous()
    result: torch.Tensor = slayer.dynamics(drive, decay, start, _STATE_SCALE, reset)
    return result


def _fire(voltage: torch.Tensor, threshold: torch.Tensor, surrogate: Surrogate) -> torch.Tensor:
    excess = (voltage - threshold) / threshold
    spikes: torch.Tensor = slayer.Spike.apply(excess, _ABOVE, *surrogate, False, None, 1)
    return spikes


def _voltage(
    drive: torch.Tensor, table: torch.Tensor, decays: tuple[torch.Tensor, torch.Tensor]
) -> torch.Tensor:
    """SLAYER's CUBA dynamics take one threshold, so each distinct threshold is one call."""
    current = _leak(drive, decays[0]) + table[BIAS, :, None]
    voltage = torch.empty_like(current)
    for threshold in table[THRESHOLD].unique().tolist():
        group = table[THRESHOLD] == threshold
        voltage[:, group] = _leak(current[:, group], decays[1], reset=threshold + 1 / _STATE_SCALE)
    return voltage


def states(
    drive: torch.Tensor, table: torch.Tensor, decays: tuple[torch.Tensor, torch.Tensor]
) -> tuple[torch.Tensor, torch.Tensor]:
    return _leak(drive, decays[0]), _voltage(drive, table, decays)


def subtracted(sign: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
    """What spikes of those signs add to their own neurons' next drive."""
    raised, lowered = table[NEGATIVE_SUBTRACT, :, None], table[SUBTRACT, :, None]
    return (sign < 0) * raised - (sign > 0) * lowered


def reset_to_zero(
    drive: torch.Tensor,
    table: torch.Tensor,
    decays: tuple[torch.Tensor, torch.Tensor],
    surrogate: Surrogate,
) -> torch.Tensor:
    return _fire(_voltage(drive, table, decays), table[THRESHOLD, :, None], surrogate)


def subtractive(
    drive: torch.Tensor,
    table: torch.Tensor,
    decays: tuple[torch.Tensor, torch.Tensor],
    surrogate: Surrogate,
) -> torch.Tensor:
    """SLAYER has no such reset. Stepping its integrator finds the spikes; a second pass, with
    their subtractions as input, records the gradient.
    """
    high, low = table[THRESHOLD], table[NEGATIVE_THRESHOLD]
    signs = torch.zeros_like(drive)  # of the spike one step earlier
    with torch.no_grad():
        state = None
        for t in range(drive.shape[2] - 1):
            now = slice(t, t + 1)
            given = drive[..., now] + subtracted(signs[..., now], table)
            state = _leak(given, decays[0], state)[..., 0]
            signs[..., t + 1] = (state > high).float() - (-state > low).float()
    reset = subtracted(signs, table)
    voltage = _leak(drive + reset.detach(), decays[0]) + (reset - reset.detach())
    spikes = _fire(voltage, high[:, None], surrogate)
    return spikes - _fire(-voltage, low[:, None], surrogate) if low.isfinite().all() else spikes


def recurrent(
    drive: torch.Tensor,
    table: torch.Tensor,
    decays: tuple[torch.Tensor, torch.Tensor],
    settings: Neurons,
    feedback: Callable[[torch.Tensor, int], torch.Tensor],
) -> tuple[torch.Tensor, torch.Tensor]:
    """The spikes and the last voltage, where a step's spikes add `feedback` to the next drive.

    SLAYER passes no gradient through a state that it is handed, so every step integrates the whole
    history again. A subtraction is one more synapse here.
    """
    history, spikes = [drive[..., 0]], []
    for step in range(drive.shape[2]):
        so_far = torch.stack(history, dim=2)
        zero = settings.reset == "zero"
        voltage = (_voltage(so_far, table, decays) if zero else _leak(so_far, decays[0]))[..., -1:]
        spikes.append(_fire(voltage, table[THRESHOLD, :, None], settings.surrogate)[..., 0])
        if step + 1 < drive.shape[2]:
            fed = feedback(spikes[-1], step) - spikes[-1] * table[SUBTRACT]
            history.append(drive[..., step + 1] + fed)
    return torch.stack(spikes, dim=2), voltage[..., 0]
