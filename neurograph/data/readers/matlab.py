"""MATLAB's .mat files, up to version 7."""

import sys
import zlib

from scipy import io

from neurograph.data.readers.arrays import Arrays
from neurograph.support.compressed import File
from neurograph.support.errors import InputError
from neurograph.support.limits import reserve

_HEADER, _COMPRESSED = 128, 15  # MAT-File Format, "Data Compression"


def read_matlab(file: File) -> Arrays:
    with file.open(3) as stream:
        if (version := io.matlab.matfile_version(stream)[0]) > 1:
            raise InputError(f"{file} is in MATLAB's 7.3 format; save it again with -v7.")
        size = 0
        for _, variable in io.matlab.varmats_from_mat(stream) if version else ():
            if (start := variable.getvalue()[_HEADER:][:4096])[0] == _COMPRESSED:
                size += int.from_bytes(
                    zlib.decompressobj().decompress(start[8:], 8)[4:], sys.byteorder
                )
        reserve(3 * size, f"Unpacking {file}", "use a smaller file")
        arrays = io.loadmat(stream)
    return {name: lambda each=each: each for name, each in arrays.items() if name[:2] != "__"}  # type: ignore[misc]
