"""Progress and notes on standard error. The library is quiet until `show` is called."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from neurograph.support.errors import printable

if TYPE_CHECKING:
    from rich.progress import Progress

_display: Progress | None = None


@contextmanager
def show() -> Iterator[None]:
    """Draw progress bars and print notes for whatever runs inside this block."""
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    global _display
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    columns = (*Progress.get_default_columns()[:-1], TimeElapsedColumn())
    _display = Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    try:
        with _display:
            yield
    finally:
        _display = None


def note(text: str) -> None:
    if _display is not None:
        _display.console.print(printable(text), soft_wrap=True)


@contextmanager
def bar(title: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yields the function that moves the bar on."""
    display = _display
    if display is None:
        yield lambda _: None
        return
    task = display.add_task(title, total=total)
    try:
        yield lambda amount: display.advance(task, amount)
    finally:
        display.remove_task(task)
