"""Sparing a library the imports that it makes at once and seldom needs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any


class _StandIn(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is not self:
            return getattr(import_module(self.__name__), name)
        # Taken by `from module import name`: a module that is postponed too, or a function.
        return sys.modules.get(f"{self.__name__}.{name}") or (
            lambda *given, **named: getattr(self, name)(*given, **named)
        )


@contextmanager
def postponed(*modules: str) -> Iterator[None]:
    """Code that imports those modules inside this block gets them when it first uses them.

    It must not use them inside the block, other than to import a function.
    """
    absent = [name for name in modules if name not in sys.modules]
    sys.modules.update({name: _StandIn(name) for name in absent})
    try:
        yield
    finally:
        for name in absent:
            del sys.modules[name]
