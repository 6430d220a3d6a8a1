"""What every command shares: --json, progress, error messages and exit codes."""

import functools
import json
import sys
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from inspect import Parameter, signature
from typing import Annotated, Any

import typer
from typer import Option

from neurograph.support import progress
from neurograph.support.errors import InputError, LavaError

MISMATCH, BAD_INPUT, FAILED = 1, 2, 3

app = typer.Typer(
    help="Train spiking graph networks, verify them on Lava and report their energy.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Result = dict[str, Any]


def command(show: Callable[[Result], None], *shared: Callable[..., Any]) -> Callable[..., None]:
    """Register a function that returns its result, which `show` or --json prints.

    It also takes the options of each function in `shared`, and gets that function's result as the
    parameter of the same name.
    """

    def register(function: Callable[..., Result]) -> None:
        groups = {each: signature(each).parameters for each in shared}

        @functools.wraps(function)
        def call(as_json: bool, **options: Any) -> None:
            try:
                with redirect_stdout(sys.stderr), progress.show(), warnings.catch_warnings():
                    warnings.showwarning = lambda text, *_, **__: progress.note(f"Warning: {text}")
                    for each, names in groups.items():
                        options[each.__name__] = each(**{name: options.pop(name) for name in names})
                    result = function(**options)
            except (InputError, LavaError, MemoryError) as error:
                message = (
                    f"Out of memory. {error}" if isinstance(error, MemoryError) else str(error)
                )
                print(f"Error: {message}", file=sys.stderr)
                if as_json:
                    print(json.dumps({"error": message}))
                raise typer.Exit(FAILED if isinstance(error, LavaError) else BAD_INPUT) from None
            if as_json:
                print(json.dumps(result))
            else:
                show(result)
            checks = (result.get(result.get("backend", "lava")) or {}, result)
            if any(check.get("passed") is False for check in checks):
                raise typer.Exit(MISMATCH)
            if result.get("failed"):
                raise typer.Exit(FAILED)

        flag = Annotated[bool, Option("--json", help="Print one JSON object.")]
        own = [
            p
            for p in signature(function).parameters.values()
            if p.name not in {e.__name__ for e in shared}
        ]
        extra = [p for group in groups.values() for p in group.values()]
        extra.append(Parameter("as_json", Parameter.KEYWORD_ONLY, default=False, annotation=flag))
        parameters = [p.replace(kind=Parameter.KEYWORD_ONLY) for p in (*own, *extra)]
        call.__signature__ = signature(function).replace(parameters=parameters)  # type: ignore[attr-defined]
        call.__annotations__ = {p.name: p.annotation for p in parameters}
        app.command()(call)

    return register
