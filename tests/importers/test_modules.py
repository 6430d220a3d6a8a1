"""Modules made of our blocks, with any wiring between them."""

import numpy as np
import pytest
import torch
from helpers import random_edges
from stock import compared, output_of, spikes_of
from torch.nn import functional

from neurograph import InputError, nn

EAGER = nn.Neurons(threshold=0.1, leak=0.2, bias=True)


class Wired(torch.nn.Module):
    def __init__(self, wiring):
        super().__init__()
        torch.manual_seed(0)
        self.a, self.b, self.c = (
            nn.Dense(8, 8, EAGER),
            nn.Recurrent(8, 8, EAGER),
            nn.Dense(16, 4, EAGER),
        )
        self.signed = nn.Dense(8, 8, nn.Neurons(threshold=0.2, reset="subtract", negative_factor=2))
        self.conv = nn.Conv(
            nn.Windows(2, 2, 2, 2, 1, 1), 2, nn.Neurons(threshold=0.1, thresholds="layer")
        )
        self.d, self.drop, self.wiring = nn.Dense(18, 3, EAGER), torch.nn.Dropout(0.5), wiring

    def forward(self, spikes):
        return self.wiring(self, spikes)


def in_place(m, x):
    total = m.a(x).clone()
    total += m.b(x)
    return m.signed(total)


WIRINGS = {
    "skip": lambda m, x: m.b(m.a(x) + x),
    "branches": lambda m, x: m.a(x) + m.b(m.drop(x)),
    "joined": lambda m, x: m.c(torch.cat([h := m.a(x), m.b(h)], dim=1)),
    "shared": lambda m, x: m.a(m.a(x)),
    "scaled": lambda m, x: m.b(2 * m.a(x) - m.signed(x)),
    "delayed": lambda m, x: m.b(x + functional.pad(m.a(x), (2, -2))),
    "sliced": lambda m, x: torch.cat([m.a(x)[:, :3], m.signed(x).flip(1)[:, :2]], 1),
    "stacked": lambda m, x: m.b(torch.stack([m.a(x), x]).sum(0)),
    "images": lambda m, x: m.d(m.conv(m.a(x).reshape(-1, 2, 2, 2, x.shape[-1]))),
    "flattened": lambda m, x: m.d(m.conv(x).flatten(1, 3)),
    "in place": in_place,
}


@pytest.mark.parametrize("name", WIRINGS)
def test_the_network_fires_as_the_module(name):
    model, spikes = Wired(WIRINGS[name]).eval(), spikes_of(5, 8, 14)
    wanted = model(torch.from_numpy(spikes)).detach()
    assert wanted.any() and np.array_equal(output_of(model, spikes)[1], wanted)
    assert compared(model, spikes)["mismatched_spikes"] == 0


def test_a_module_may_return_rates():
    model, spikes = Wired(lambda m, x: m.a(x).mean(-1)), spikes_of(5, 8, 14)
    assert np.allclose(
        output_of(model, spikes)[1].mean(axis=2), model(torch.tensor(spikes)).detach()
    )


@pytest.mark.parametrize(
    ("wiring", "message"),
    [
        (lambda m, x: m.b(m.a(x) * m.a(x)), "applies `mul`"),
        (lambda m, x: m.b(m.a(x) + 1), "not spikes"),
        (lambda m, x: m.b(m.a(x).flip(2)), r"'b' \(Recurrent\).*other than a fixed delay"),
        (lambda m, x: m.a(x) + x, "from them alone"),
        (lambda m, x: x, "calls no block"),
        (lambda m, x: m.c(x), r"'c' \(Dense\).*\(samples, 16, steps\)"),
        (lambda m, x: m.b(x) if x.any() else m.a(x), "for some inputs only"),
    ],
)
def test_other_wirings_are_refused(wiring, message):
    with pytest.raises(InputError, match=message):
        compared(Wired(wiring), spikes_of(2, 8, 6))


class Residual(torch.nn.Module):
    def __init__(self):
        super().__init__()
        settings = nn.Neurons(threshold=0.3, reset="subtract")
        self.first = nn.GraphConv(8, 5, settings)
        self.second = nn.GraphConv(5, 5, settings, gain=None, input_gain=1.0)
        self.last = nn.GraphConv(5, 3, settings)

    def forward(self, spikes):
        hidden = self.first(spikes)
        return self.last(hidden + self.second(hidden))


def test_a_graph_module_is_bound_and_compared():
    torch.manual_seed(2)
    model, spikes, edges = (
        Residual(),
        spikes_of(12, 8, 10),
        random_edges(np.random.default_rng(0), 12),
    )
    with pytest.raises(InputError, match="give it a graph"):
        compared(model, spikes)
    with pytest.raises(InputError, match=r"shape \(12, 8, steps\)"):
        compared(model, spikes[:5], edges)
    check = compared(model, spikes, edges.weights)
    assert check["mismatched_spikes"] == 0
    assert all(each["spikes"] for each in check["populations"].values())


@pytest.mark.parametrize("reset", ["zero", "subtract"])
def test_the_recurrent_block_has_slayers_spikes_and_gradients(reset):
    torch.manual_seed(0)
    block, found = nn.Recurrent(8, 6, nn.Neurons(threshold=0.3, leak=0.2, reset=reset)), []
    spikes, weights = torch.from_numpy(spikes_of(4, 8, 9)), torch.randn(4, 6, 9)
    for block.fast in True, False:
        block.zero_grad()
        ((fired := block(spikes)) * weights).sum().backward()
        learned = block.synapse.weight, block.recurrent.weight, block.threshold_gain
        found.append([fired, *(each.grad for each in learned)])
    for fast, slow in zip(*found, strict=True):
        assert fast.any() and torch.allclose(fast, slow, atol=1e-3 * slow.abs().max().item())
