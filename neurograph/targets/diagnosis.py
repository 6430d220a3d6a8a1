"""Where spikes first differ: the neuron's state on both sides, and the likely cause."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from neurograph.network import Network
from neurograph.network.activity import Activity
from neurograph.network.emulator import States
from neurograph.network.events import EventCounts
from neurograph.network.populations import NEVER
from neurograph.targets.target import Emulator, Input, Target
from neurograph.targets.verify import OUTPUT, Check, Comparison, Difference, Sides, verify

_CLOSE = 0.5  # weight units; float32 errs by less, and a wrong weight by more
_SCALED = 0.1  # a factor that is further from 1 is no rounding

OVERFLOW, ROUNDING, DELAY, SCALE = "overflow", "weight rounding", "delay shift", "threshold scale"
_OVERFLOWS = (
    "The model's {} reaches {:,.0f}, and Lava's {} at {:,}. Use smaller weights or a faster decay."
)
_ROUNDED = (
    "Weights differ from the model's by up to {:.3g}. Lava's are even numbers from -256 to 254 "
    "with a shared exponent; train with the block's own pre_hook_fx."
)
_SHIFTED = (
    "The same input comes {} in the model. A netx file leaves out SLAYER's delay_shift, and moves "
    "each delay from a layer's output to its input."
)
_LATE_OUTPUT = (
    "The last layer fires alike, but the model delays its output by other steps. A netx file "
    "leaves out SLAYER's delay_shift."
)
_OTHER_UNIT = (
    "The model's current is {:.3g} times the network's, so weights and threshold are not in the "
    "same unit."
)
_ODD_SCALE = "The neuron's scale is {}. SLAYER is exact only if that is a power of two."
_AT_THRESHOLD = (
    "v equals the threshold. Lava fires only above it, but from 4,096 on SLAYER's float32 fires at "
    "it too. Use a smaller threshold or scale."
)


class Side(NamedTuple):
    """What is known of one population of the model."""

    states: States | None  # of the nodes that were asked for
    threshold: np.ndarray | None = None
    moved: float = 0.0  # the most that one of its weights differs from the network's
    scale: int = 64  # Lava's units to one of SLAYER's


def diagnosed(
    first: Difference,
    network: Network,
    given: Input,
    target: Target,
    model: Callable[[Input, str], Side],
) -> Difference:
    """Runs the sample again on `target`, and has the `model` run it too."""
    name, neuron, step = _place(first, network)
    row = int(np.flatnonzero(given.trains.nodes == first["node"])[0])
    # Where samples follow one another, the one before can be the cause.
    rows = np.arange(max(row - 1, 0), row + 1)
    (part,) = given.parts(network, [rows])
    found = States(*(each[-1] for each in target.states(network, part, name)))
    side = model(given, name) if network.uses_edges else model(part, name)
    at = row if network.uses_edges else -1
    expected = side.states and States(*(each[at] for each in side.states))
    thresholds = side.threshold, network.populations[name].threshold

    def sides(wanted: np.ndarray | None, seen: np.ndarray, *place: int) -> Sides:
        return Sides(
            expected=None if wanted is None else float(wanted[place]), found=float(seen[place])
        )

    result: Difference = {
        **first,
        "u": sides(expected and expected.u, found.u, neuron, step),
        "v": sides(expected and expected.v, found.v, neuron, step),
        "threshold": sides(*thresholds, neuron),
        "cause": None,
    }
    if expected:
        wanted, seen = (States(*(each[neuron] for each in states)) for states in (expected, found))
        if known := next(_causes(wanted, seen, step, side, result), None):
            result["cause"], result["reason"] = known
    return result


def _place(first: Difference, network: Network) -> tuple[str, int, int]:
    """The population, neuron and step; for the output, of the first neuron that it reads."""
    name, neuron, step = first.get("population", OUTPUT), first["class"], first["step"]
    if name in network.populations:
        return name, neuron % network.populations[name].size, step
    if (readout := network.readout) is None:
        return network.outputs[0], neuron, step
    neuron = int(np.abs(readout.weights[neuron]).argmax())
    step = max(step - int(readout.lags[neuron]), 0)
    for name in network.outputs:
        if neuron < network.populations[name].size:
            break
        neuron -= network.populations[name].size
    return name, neuron, step


def _causes(
    model: States, network: States, step: int, side: Side, first: Difference
) -> Iterator[tuple[str, str]]:
    """Each that fits one neuron's states, the likeliest first."""
    so_far = np.s_[: step + 1]
    for variable, fate in ("u", "wraps around"), ("v", "stops"):
        if (peak := np.abs(getattr(model, variable)[so_far]).max()) >= NEVER:
            yield OVERFLOW, _OVERFLOWS.format(variable, peak, fate, NEVER)
    if shift := _shift(model.u, network.u):
        yield DELAY, _SHIFTED.format(_steps(shift))
    error = np.abs(model.u - network.u)[so_far].max()
    factor = model.u @ network.u / (network.u @ network.u or 1)
    alike = np.abs(model.u - factor * network.u).max() < _SCALED * np.abs(model.u).max()
    if alike and abs(factor - 1) > _SCALED:
        yield SCALE, _OTHER_UNIT.format(factor)
    if side.moved and error:
        yield ROUNDING, _ROUNDED.format(side.moved)
    if error >= _CLOSE:
        return
    wanted, threshold = first["threshold"]["expected"], first["threshold"]["found"]
    if wanted is not None and abs(wanted - threshold) >= _CLOSE:
        yield SCALE, f"The model's threshold is {wanted / threshold:.3g} times the network's."
    if side.scale & (side.scale - 1):
        yield SCALE, _ODD_SCALE.format(side.scale)
    if model.v[step] == network.v[step] == threshold:
        yield SCALE, _AT_THRESHOLD
    if first.get("population") == OUTPUT and np.array_equal(model.v, network.v):
        yield DELAY, _LATE_OUTPUT


def _shift(model: np.ndarray, network: np.ndarray) -> int:
    """The steps by which the model's values are the network's, but later; 0 if there are none."""
    if np.allclose(model, network, atol=_CLOSE) or not (model.any() and network.any()):
        return 0
    shift = int(np.flatnonzero(model)[0] - np.flatnonzero(network)[0])
    later, earlier = (model, network) if shift > 0 else (network, model)
    same = np.allclose(later[abs(shift) :], earlier[: len(earlier) - abs(shift)], atol=_CLOSE)
    return shift * same


def _steps(shift: int) -> str:
    return f"{abs(shift)} step{'s' * (abs(shift) > 1)} {'later' if shift > 0 else 'earlier'}"


def checked(
    target: Target,
    found: Activity,
    expected: Activity,
    given: Input,
    trained: np.ndarray,
    places: np.ndarray,
    priced: EventCounts | None,
    model: Comparison | None,
) -> Check:
    """`verify` for what a target `found`, with any difference diagnosed."""
    network, check = found.network, verify(found, expected, trained, places, priced, model)
    first = check["first_difference"]

    def side(part: Input, name: str) -> Side:
        """The emulator stands for the model, unless it is the model's output that differs."""
        if first and first["population"] == OUTPUT:
            return Side(None)
        return Side(Emulator().states(network, part, name), network.populations[name].threshold)

    if first and "cause" not in first:
        check["first_difference"] = diagnosed(first, network, given, target, side)
    return check
