"""NumPy's, SciPy's and torch's arrays, in memory and in .npy, .npz, .mtx and .mat files."""

import sys
import zlib
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import io, sparse

from neurograph.kernels.csr import as_csr
from neurograph.support.compressed import File, reserve_archive
from neurograph.support.errors import InputError, reading
from neurograph.support.limits import reserve, within

Arrays = dict[str, Callable[[], Any]]  # each is opened only if it is needed
_NODE_BYTES = 200  # the least that a node costs on the way to a prediction
_CSR = ("data", "indices", "indptr", "shape")
_HEADER, _COMPRESSED = 128, 15  # MAT-File Format, "Data Compression"


def as_array(value: Any) -> Any:
    """A NumPy array or a SciPy matrix, of a type that both can compute with."""
    if hasattr(value, "to_torch_sparse_coo_tensor"):  # torch_sparse
        value = value.to_torch_sparse_coo_tensor()
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() and value.element_size() < 4 else value
        if "sparse" not in str(value.layout):
            return value.numpy()
        value = value.to_sparse_coo().coalesce()
        if value.sparse_dim() != 2 or value.dense_dim():
            return value.to_dense().numpy()
        return sparse.coo_matrix((value.values().numpy(), value.indices().numpy()), value.shape)
    array: Any = value if sparse.issparse(value) else np.asarray(value)
    array = array.tocoo() if getattr(array, "format", "") in ("lil", "dok", "dia") else array
    if array.dtype == np.float16 or not array.dtype.isnative:
        return array.astype(np.float32 if array.dtype == np.float16 else array.dtype.newbyteorder())
    return array


def _fits(origin: object, rows: int, columns: int, entries: int = 0) -> None:
    within(origin, nodes=rows, features=columns * (rows != columns), edges=entries)
    reserve(_NODE_BYTES * rows + 24 * entries, f"{origin}", "use a smaller graph")


def as_matrix(matrix: Any, origin: object) -> sparse.csr_matrix:
    """Any matrix as CSR. Sizes come first, and indices are checked because kernels trust them."""
    matrix = matrix[:, None] if matrix.ndim == 1 and not sparse.issparse(matrix) else matrix
    if matrix.ndim != 2 or matrix.dtype.kind not in "biufO":
        raise InputError(f"{origin} is not a matrix of real numbers.")
    _fits(origin, *matrix.shape)
    with reading(origin):
        if not sparse.issparse(matrix):
            return as_csr(matrix)
        if hasattr(matrix, "check_format"):
            matrix.check_format()
    return sparse.csr_matrix(matrix, dtype=np.float32, copy=True)


def read_array(file: File) -> Any:
    """A file that holds one array: in a binary format, or else as rows of numbers."""
    with file.open(0 if file.plain and file.suffix == ".npy" else 3) as stream:
        if file.suffix == ".npy":
            return as_array(np.load(file.path, "r") if file.plain else np.load(stream))
        if file.suffix == ".npz":
            reserve_archive(stream, file, 3)
            stream.seek(0)
            return sparse.load_npz(stream)
        if file.suffix != ".mtx":
            return np.loadtxt(stream)
        if file.plain:
            _fits(file, *io.mminfo(file.path)[:3])
        return io.mmread(file.path if file.plain else stream)


def read_arrays(files: Iterable[File]) -> Arrays:
    """Each file by its name. A CSR matrix may be stored as its parts."""

    def joined(*parts: Callable[[], Any]) -> sparse.csr_matrix:
        *entries, shape = (part() for part in parts)
        return sparse.csr_matrix(tuple(entries), tuple(map(int, shape)))

    names = {f.stem if f.suffix in (".npy", ".mtx", ".txt") else f.path.name: f for f in files}
    arrays: Arrays = {name: partial(read_array, file) for name, file in names.items()}
    for stem in [name.removesuffix("indptr") for name in arrays if name.endswith("indptr")]:
        arrays[stem[:-1] or "adj"] = partial(joined, *(arrays.pop(stem + part) for part in _CSR))
    return {name: cache(each) for name, each in arrays.items()}


def read_mat(file: File) -> Arrays:
    with file.open(3) as stream:
        if (version := io.matlab.matfile_version(stream)[0]) > 1:
            raise InputError(f"{file} is in MATLAB's 7.3 format; save it again with -v7.")
        size = 0
        for _, variable in io.matlab.varmats_from_mat(stream) if version else ():
            if (start := variable.getvalue()[_HEADER:][:4096])[0] == _COMPRESSED:
                tag = zlib.decompressobj().decompress(start[8:], 8)
                size += int.from_bytes(tag[4:], sys.byteorder)
        reserve(3 * size, f"Unpacking {file}", "use a smaller file")
        arrays = io.loadmat(stream)
    return {name: partial(as_array, each) for name, each in arrays.items() if name[:2] != "__"}
