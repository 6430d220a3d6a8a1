"""The one place that imports Lava, with the repairs that its last release needs.

`door.slayer` gives the training blocks and `door.runtime` the Processes; each is slow to import,
so neither imports the other.
"""

from __future__ import annotations

import dataclasses
import multiprocessing
import sys
import types
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_DETECTION = "lava.lib.dl.slayer.object_detection"


@contextmanager
def repairs() -> Iterator[None]:
    """Import from Lava inside this block."""
    dataclass, set_start_method = dataclasses.dataclass, multiprocessing.set_start_method

    def hashable_byte_encoder(cls: Any = None, /, **options: Any) -> Any:
        # Lava uses a ByteEncoder as a field default, which Python 3.11 wants hashable.
        if cls is not None and cls.__name__ == "ByteEncoder":
            options["unsafe_hash"] = True
        return dataclass(cls, **options)

    # SLAYER's object detection needs OpenCV and torchvision, and prints when imported.
    sys.modules.setdefault(_DETECTION, types.ModuleType(_DETECTION))
    dataclasses.dataclass = hashable_byte_encoder
    # Lava sets the start method when imported, which fails if anything has fixed it before.
    multiprocessing.set_start_method = lambda *_: None
    try:
        yield
    finally:
        dataclasses.dataclass = dataclass
        multiprocessing.set_start_method = set_start_method
