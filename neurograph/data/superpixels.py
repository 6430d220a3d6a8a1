"""Grey images as graphs of SLIC superpixels, computed once and kept in the user's cache."""

from contextlib import suppress
from importlib.metadata import version

import numpy as np
from scipy import sparse

from neurograph.data.graph import fingerprint
from neurograph.data.samples import Graphs, Images
from neurograph.support import files, progress
from neurograph.support.errors import InputError

SEGMENTS, COMPACTNESS = 75, 0.25
_CHUNK = 1000
NOTE = "These superpixels are scikit-image's SLIC on MNIST: not the set of Monti et al. 2017."


def _segments(pixels: np.ndarray) -> np.ndarray:
    """Each pixel's superpixel. Only with a mask does SLIC start from exactly that many."""
    from skimage.segmentation import slic

    options = {"channel_axis": None, "enforce_connectivity": False, "start_label": 1}
    mask = np.ones(pixels.shape[1:], dtype=bool)
    found = [slic(each / 255, SEGMENTS, COMPACTNESS, mask=mask, **options) - 1 for each in pixels]
    return np.array(found, dtype=np.uint8)


def _cached_segments(pixels: np.ndarray) -> np.ndarray:
    from joblib import Parallel, delayed

    settings = f"{SEGMENTS} {COMPACTNESS} {version('scikit-image')}"
    path = files.user_cache() / "superpixels" / f"{fingerprint(pixels, settings)[:20]}.safetensors"
    with suppress(InputError):
        return files.unpack(path)[0]["segments"]
    progress.note(f"Computing superpixels, which are kept in {path}.")
    chunks = [pixels[start : start + _CHUNK] for start in range(0, len(pixels), _CHUNK)]
    found = []
    with progress.bar("Superpixels", len(chunks)) as advance:
        work = Parallel(-1 if chunks[1:] else 1, return_as="generator")
        for segments in work(map(delayed(_segments), chunks)):
            found.append(segments)
            advance(1)
    try:
        files.write({path: files.pack({"segments": np.concatenate(found)}, {})})
    except InputError as error:
        progress.note(f"{error} They will be computed again next time.")
    return np.concatenate(found)


def _regions(pixels: np.ndarray, segments: np.ndarray) -> tuple[np.ndarray, ...]:
    """Nodes a graph; each node's brightness, x and y; its degree; and its neighbours."""
    slot = segments + SEGMENTS * np.arange(len(pixels))[:, None, None]
    slots = len(pixels) * SEGMENTS
    area = np.bincount(slot.ravel(), minlength=slots)
    _, rows, columns = np.indices(pixels.shape)
    sums = [np.bincount(slot.ravel(), v.ravel(), slots) for v in (pixels / 255, columns, -rows)]
    touching = np.zeros((slots, SEGMENTS), dtype=bool)
    for one, other in (np.s_[:, 1:], np.s_[:, :-1]), (np.s_[..., 1:], np.s_[..., :-1]):
        touching[slot[one], segments[other]] = touching[slot[other], segments[one]] = True
    touching[np.arange(slots), np.arange(slots) % SEGMENTS] = False
    used = area > 0  # SLIC can leave a superpixel empty
    source, target = touching.nonzero()
    node = np.cumsum(used, dtype=np.int32) - 1
    return (
        used.reshape(-1, SEGMENTS).sum(axis=1),
        (np.column_stack(sums)[used] / area[used, None]).astype(np.float32),
        touching.sum(axis=1)[used],
        node[source // SEGMENTS * SEGMENTS + target],
    )


def superpixel_graphs(images: Images) -> Graphs:
    """A node has its superpixel's mean brightness and centre, and joins those it touches."""
    pixels = images.pixels[..., 0]
    segments, chunks, nodes = _cached_segments(pixels), [], 0
    for start in range(0, len(pixels), _CHUNK):
        *found, neighbours = _regions(pixels[start:][:_CHUNK], segments[start:][:_CHUNK])
        chunks.append((*found, neighbours + np.int32(nodes)))
        nodes += len(found[1])
    sizes, values, degrees, neighbours = map(np.concatenate, zip(*chunks, strict=True))
    links = np.ones(len(neighbours), dtype=bool), neighbours, np.append(0, np.cumsum(degrees))
    fields = {name: getattr(images, name) for name in ("name", "labels", "class_names", "split")}
    fields |= {"features": values[:, :1].copy(), "positions": values[:, 1:].copy()}
    starts, adjacency = np.append(0, np.cumsum(sizes)), sparse.csr_matrix(links, (nodes, nodes))
    return Graphs(starts=starts, adjacency=adjacency, notes=(NOTE,), **fields)
