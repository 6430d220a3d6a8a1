"""The failures that users are meant to see."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

# Control characters, line separators, and the marks that turn the direction of text.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Text that a terminal shows, and does not obey."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the fix."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class LavaError(RuntimeError):
    """The Lava runtime crashed, was killed or stalled."""


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Parsers raise all kinds of exceptions on a damaged file; each becomes one message."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. In Excel, save it as 'CSV UTF-8'.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:
        raise InputError(
            f"Cannot read {path}: {error}. Check its format, or save it again."
        ) from error
