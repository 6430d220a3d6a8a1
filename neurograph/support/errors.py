"""The failures that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the fix."""


class LavaError(RuntimeError):
    """The Lava runtime crashed, was killed or stalled."""


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Parsers raise all kinds of exceptions on a damaged file; each becomes one message."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. In Excel, save it as 'CSV UTF-8'.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:
        raise InputError(
            f"Cannot read {path}: {error}. Check its format, or save it again."
        ) from error
