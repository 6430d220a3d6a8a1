"""A torch module as a `Network`, and what that module itself fires."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from neurograph.door import slayer
from neurograph.importers import stock
from neurograph.importers.convolution import Shape, with_axes
from neurograph.importers.draft import Draft, Refusal, block, unit
from neurograph.importers.given import edges_of
from neurograph.importers.wiring import Wiring
from neurograph.network import INPUT, EdgeProjection, Network
from neurograph.network.emulator import States
from neurograph.nn import reference
from neurograph.nn.along_edges import Route, delivered
from neurograph.nn.block import Block, Conv
from neurograph.spikes import SpikeTrains, joined, listed
from neurograph.support.errors import InputError

_BATCH_VALUES = 2**21  # of the widest tensor
_GIVEN = "<given>"  # stands for a block's input until that is known
Call = Callable[[str, Any, Callable[..., Any], Any], Any]  # a name, a block, its forward, its input


class _Image(Exception):
    """Flat input stands for images of this shape."""


@contextmanager
def _replaced(owner: Any, method: str, function: Callable[..., Any]) -> Iterator[None]:
    """`function` gets the method that it stands in for as its first argument."""
    own = {key: value for key, value in vars(owner).items() if key == method}
    vars(owner)[method] = partial(function, getattr(owner, method))
    try:
        yield
    finally:
        del vars(owner)[method]
        vars(owner).update(own)


@contextmanager
def intercepted(
    model: torch.nn.Module, call: Call, running: list[str] | None = None
) -> Iterator[None]:
    """Every call of a block goes to `call`, with the name of its population.

    `running` is kept filled with the other modules that have been entered.
    """
    calls, inside, entered = Counter[str](), list[str](), [] if running is None else running

    def forward(name: str, module: Any, own: Any, *args: Any, **kwargs: Any) -> Any:
        if inside:
            return own(*args, **kwargs)
        leaf = isinstance(module, Block | slayer.Delay) or stock.is_stock(module)
        (stack := inside if leaf else entered).append(f"'{name}' ({type(module).__name__})")
        try:
            if not leaf:
                return own(*args, **kwargs)
            calls[name] += 1
            again = calls[name] + (name == INPUT)
            return call(
                f"{name} #{again}" if again > 1 else name, module, own, *args, *kwargs.values()
            )
        finally:
            stack.pop()

    with ExitStack() as changes:
        for name, module in model.named_modules():
            changes.enter_context(
                _replaced(module, "forward", partial(forward, name or "model", module))
            )
        yield


@contextmanager
def at_rest(model: torch.nn.Module, training: bool = False) -> Iterator[None]:
    """In that mode, and without state from earlier calls; the model gets both back."""
    saved: list[tuple[Any, str, Any]] = []
    for module in model.modules():
        fresh: dict[str, Any] = {"training": training}
        if isinstance(module, slayer.CubaNeuron):
            fresh |= dict.fromkeys(
                ("current_state", "voltage_state"), module.current_state.new_zeros(1)
            )
        if isinstance(module, stock.BLOCKS):
            fresh["delay_buffer"] = None
        for key, value in fresh.items():
            saved.append((module, key, getattr(module, key, None)))
            setattr(module, key, value)
    try:
        with torch.set_grad_enabled(training):
            yield
    finally:
        for module, key, value in saved:
            setattr(module, key, value)


def bound(model: torch.nn.Module, graph: Any) -> Any:
    """Gives the graph to every block that takes one. Without a graph, returns theirs."""
    blocks: list[Any] = [e for e in model.modules() if isinstance(e, Block) and hasattr(e, "bind")]
    if graph is None:
        graph = next((each.edges for each in blocks if each.edges is not None), None)
    edges = graph and blocks and edges_of(graph)
    for each in blocks if edges else ():
        each.bind(edges)
    return edges or graph


def first_tensor(result: Any) -> torch.Tensor:
    """Models often return counts beside their output."""
    found = result[0] if isinstance(result, tuple | list) and result else result
    if not torch.is_tensor(found):
        raise InputError(f"The model returns {type(found).__name__}, and not a tensor of spikes.")
    return found


def _in_frames(spikes: torch.Tensor) -> torch.Tensor:
    """Our blocks order an image's neurons by row, column and channel."""
    return spikes.movedim(1, 3).flatten(1, 3) if spikes.ndim == 5 else spikes


class TorchModel:
    """`network` is the module in Lava's integers. `fired` and `states` run the module itself."""

    def __init__(self, module: torch.nn.Module, inputs: Shape, steps: int) -> None:
        self.module, self.steps = module, steps
        self.like = next(iter(module.parameters()), torch.zeros(1)).detach().float()
        try:
            self._follow(inputs)
        except _Image as image:
            self._follow(image.args[0])

    def _follow(self, inputs: Shape) -> None:
        running: list[str] = []
        self.inputs, self.draft, self.blocks = inputs, Draft(inputs, self.steps), dict[str, Any]()
        self._wiring = wiring = Wiring(self.steps, lambda: f"block {running[-1]}")
        given = wiring.source(INPUT, inputs, self.like)
        self.takes_events, self._given = True, given
        try:
            with at_rest(self.module), intercepted(self.module, self._add, running), wiring:
                result = first_tensor(self.module(given))
        except (RuntimeError, AssertionError, IndexError, TypeError, AttributeError) as error:
            raise InputError(
                f"The model fails on one sample of input of shape {with_axes(inputs)}: {error}"
            ) from error
        if not self.blocks:
            raise InputError(
                f"{type(self.module).__name__} calls no block of neurograph.nn, and no CUBA block "
                "of lava-dl."
            )
        self.takes_events &= id(given) not in wiring.touched
        result, self.means = wiring.with_steps(result)
        with block("output", "what the model returns"):
            output = wiring.signal(result)
        self.unit = unit(output)
        self.network: Network = self.draft.network(output)
        last = self.network.outputs[0]
        along = any(isinstance(each, EdgeProjection) for each in self.network.into(last))
        alone = self.network.outputs == (last,) and not self.network.readout
        if along and alone and self.network.populations[last].subtract is not None:
            self.network = replace(self.network, ties="membrane")
        del self._wiring, self._given

    def _add(self, name: str, module: Any, forward: Any, spikes: Any) -> Any:
        wiring = self._wiring
        with block(name, type(module).__name__):
            if isinstance(module, Block):
                return self._add_own(name, module, spikes)
            self.takes_events &= spikes is not self._given
            if not isinstance(module, slayer.Delay):
                stock.check(module)
                flat = len(self.inputs) == 1 and spikes.shape[1:-1] == self.inputs
                if flat and not self.blocks and (image := stock.image_for(module, self.inputs[0])):
                    raise _Image(image)
            signal = wiring.signal(spikes)
            settle = partial(forward, self.like.new_zeros((1, *signal.shape, 1)))
            if getattr(module, "neuron", None) is None:
                settle()
                return wiring.delayed(spikes, stock.delays(module, signal.shape))
            shape, self.blocks[name] = stock.add(self.draft, name, module, signal, settle), module
            sent = wiring.delayed(wiring.source(name, shape, spikes), stock.delays(module, shape))
        return (sent, None) if module.count_log else sent

    def _add_own(self, name: str, module: Block, spikes: torch.Tensor) -> torch.Tensor:
        draft, (population, projections) = self.draft, module.export(_GIVEN, name)
        signal, wanted = self._wiring.signal(_in_frames(spikes)), module.windows.inputs
        if signal.size != wanted:
            given = with_axes(tuple(spikes.shape[1:-1]))
            raise InputError(f"it takes input of shape {with_axes((wanted,))}, not {given}")
        draft.populations[name], self.blocks[name], plain = population, module, signal.plain
        for each in projections:
            if each.source != _GIVEN:
                draft.projections.append(each)
            elif plain and len(plain) == 1 and plain[0] not in draft.silent:
                draft.projections.append(replace(each, source=plain[0]))
            elif isinstance(each, EdgeProjection):
                raise InputError(
                    "it sends its input along edges, so that must be the spikes of one block; "
                    "put a Dense before it"
                )
            else:
                dense = not (each.sparse or each.windows)
                draft.connect(name, signal.through(each.matrix), dense)
        sent = self._wiring.source(name, (population.size,), spikes)
        return (
            sent.unflatten(1, (*module.windows.grid, -1)).movedim(3, 1)
            if isinstance(module, Conv)
            else sent
        )

    def given(self, trains: SpikeTrains) -> SpikeTrains | torch.Tensor:
        """Those spikes as the module takes them."""
        if self.takes_events and len(self.inputs) == 1:
            return trains
        dense = torch.from_numpy(trains.dense()).to(self.like.device).float()
        return dense.reshape(len(trains), *self.inputs, self.steps)

    def fired(self, trains: SpikeTrains) -> tuple[dict[str, SpikeTrains], np.ndarray]:
        """Every block's spikes before its delays, and the output."""
        network, parts, outputs = self.network, [], []
        widest = max(network.inputs, *(each.size for each in network.populations.values()))
        size = len(trains) if network.uses_edges else _BATCH_VALUES // (widest * self.steps) + 16
        for batch in trains.batches(size):
            sent, result = self._run(batch)
            outputs.append(network.read([sent[name] for name in network.outputs]))
            if self.means is None:
                self._check(result.reshape(outputs[-1].shape), outputs[-1])
            silent = self.draft.silent
            rasters = {
                n: (each * 0 if n in silent else each).transpose(2, 0, 1)
                for n, each in sent.items()
            }
            parts.append(
                {
                    n: listed(each, network.populations[n].signs, batch.nodes)
                    for n, each in rasters.items()
                }
            )
        spikes = {name: joined([part[name] for part in parts]) for name in self.blocks}
        return spikes, np.concatenate(outputs)

    def _check(self, returned: np.ndarray, read: np.ndarray) -> None:
        voltage = self.network.reads_voltage
        scale = self.blocks[self.network.outputs[0]].neuron.w_scale if voltage else 1
        error = np.abs(returned * (scale / self.unit) - read).max()
        if not error <= 1e-3 + 1e-5 * np.abs(read).max():
            raise Refusal(
                "The model's output is not what its blocks fire. Its forward must wire them in the "
                "same way for every input."
            )

    def _run(self, trains: SpikeTrains) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Each block's (samples, neurons, steps) spikes or voltage, and what the module returns."""
        sent: dict[str, np.ndarray] = {}

        def record(name: str, module: Any, forward: Any, spikes: Any) -> Any:
            if name not in self.blocks:
                return forward(spikes)
            if isinstance(module, Block):
                sent[name] = _flat([_in_frames(result := forward(spikes))], torch.int8)
            elif name in self.draft.silent:
                result = forward(spikes)
                sent[name] = _flat([first_tensor(result)]) * module.neuron.w_scale
            else:
                with _collected(module.neuron, "spike") as fired:
                    result = forward(spikes)
                sent[name] = _flat(fired, torch.int8)
            return result

        with at_rest(self.module), intercepted(self.module, record):
            result = first_tensor(self.module(self.given(trains)))
        if missing := self.blocks.keys() - sent.keys():
            raise Refusal(f"The model calls block '{min(missing)}' for some inputs only.")
        return sent, result.cpu().numpy()

    def states(self, trains: SpikeTrains, name: str) -> States:
        """In Lava's units."""
        found: list[States] = []

        def record(called: str, module: Any, forward: Any, spikes: Any) -> Any:
            if called != name:
                return forward(spikes)
            if isinstance(module, Block):
                fired = _in_frames(result := forward(spikes))
                found.append(self._own_states(name, spikes, fired))
                return result
            neuron = module.neuron
            with _collected(neuron, "dynamics") as states, _collected(neuron, "spike") as sent:
                result = forward(spikes)
            states = states or [(first_tensor(result),) * 2]
            u, v = (_flat(each) * neuron.w_scale for each in zip(*states, strict=True))
            u = u - self.network.populations[name].biases[:, None]  # which Lava keeps apart
            found.append(States(_flat(sent) if sent else 0 * v, u, v))
            return result

        with at_rest(self.module), intercepted(self.module, record):
            self.module(self.given(trains))
        return found[0]

    def _own_states(self, name: str, spikes: Any, fired: torch.Tensor) -> States:
        """Our blocks keep no record of them, so SLAYER's dynamics run on what they were given."""
        module, earlier = self.blocks[name], torch.nn.functional.pad(fired, (1, -1))
        table = module.table().repeat(1, module.windows.places)
        drive = module.drive(spikes).permute(1, 2, 0) + reference.subtracted(earlier, table)
        for each in (each for each in self.network.into(name) if each.source == name):
            if isinstance(each, EdgeProjection):
                route, gains = (
                    Route(module.edges, each.relation, name),
                    drive.new_tensor(each.gains),
                )
                drive += delivered(earlier.permute(2, 0, 1), gains, route, False).permute(1, 2, 0)
            else:
                drive += drive.new_tensor(each.scaled) @ earlier
        states = fired, *reference.states(drive, table, module.decays)
        return States(*(_flat([each]) for each in states))

    def scale(self, name: str) -> int:
        """Lava's units to one of SLAYER's."""
        return int(self.blocks[name].neuron.w_scale)


@contextmanager
def _collected(owner: Any, method: str) -> Iterator[list[Any]]:
    """What that method returns while this is entered."""
    results: list[Any] = []

    def keep(own: Any, *args: Any) -> Any:
        results.append(own(*args))
        return results[-1]

    with _replaced(owner, method, keep):
        yield results


def _flat(spans: Any, dtype: torch.dtype = torch.float64) -> np.ndarray:
    """(samples, neurons, steps), from one tensor or from one a step."""
    return torch.cat([each.to(dtype) for each in spans], dim=-1).flatten(1, -2).cpu().numpy()
