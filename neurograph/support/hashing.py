"""One hash for texts, arrays and sparse matrices."""

import hashlib
from typing import Any

import numpy as np


def fingerprint(*parts: Any) -> str:
    """A hash of the contents."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, str):
            digest.update(part.encode())
        elif isinstance(part, np.ndarray):
            digest.update(np.ascontiguousarray(part).reshape(-1).data)
        else:
            arrays = part.indptr, part.indices, part.data
            digest.update(fingerprint(str(part.shape), *arrays).encode())
    return digest.hexdigest()
