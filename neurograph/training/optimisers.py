"""torch's optimisers without their hooks for torch.compile, whose import takes seconds."""

import inspect

import torch

_HOOKED = ("add_param_group", "zero_grad", "state_dict", "load_state_dict", "step")


def _unhooked[Kind: type[torch.optim.Optimizer]](kind: Kind) -> Kind:
    methods = {name: inspect.unwrap(getattr(kind, name)) for name in _HOOKED}
    methods["step"] = torch.no_grad()(methods["step"])
    return type(kind.__name__, (kind,), {**methods, "__module__": __name__})  # type: ignore[return-value]


Adam, LBFGS = _unhooked(torch.optim.Adam), _unhooked(torch.optim.LBFGS)
