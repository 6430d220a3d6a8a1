"""Telling neurograph's own files from a user's, by what they hold."""

import mmap
import os
import re
from pathlib import Path

from neurograph.support.errors import InputError

STAMP = b"Written by neurograph"  # for formats that have room for a comment

# Each kind of file, and a pattern that only neurograph's have.
ARRAYS = rb'(?s)\A.{8}\{"__metadata__":\{"neurograph":'
STAMPED = STAMP
PAGE = rb'(?s)\A.{0,999}<title>neurograph report: .*?<p class="brand">neurograph report</p>'
REPORT_JSON = rb'(?s)\A\{\n "(?:id|runs)": .*?"versions": \{\n +"neurograph": '
REPORT_CSV = rb"(?s)\Akey,.*?\r\nversions\.neurograph,"
SUMMARY_JSON = rb'\A\{\n "folder": ".*",\n "(?:groups|curves)": \['
SUMMARY_CSV = rb"\Adata,recipe,changes,trials[,\r]"
PREDICTIONS = (
    rb'\A(?:id,class|(?:id|user,item)(?:,predicted_[^,\r\n]*|,"predicted_(?:[^"]|"")*")+),status'
    rb'(?:,(?:spikes|p)_[^,\r\n]*|,"(?:spikes|p)_(?:[^"]|"")*")+\r\n'
)


def exactly(contents: bytes) -> bytes:
    """The pattern of a file that people edit, and that is theirs once they have."""
    return rb"\A" + re.escape(contents) + rb"\Z"


def is_ours(path: Path, pattern: bytes) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as view:
            return re.search(pattern, view) is not None
    except OSError, ValueError:  # unreadable or empty
        return False


def spare(path: Path, pattern: bytes, fix: str, overwrite: bool = False) -> None:
    """Refuse to go on if writing `path` would replace anything but an earlier file of its kind."""
    if not os.path.exists(path):  # noqa: PTH110
        return
    if not path.is_file():
        raise InputError(f"{path} is a folder or a device, where a file is to be written.")
    if not (overwrite or path.stat().st_size == 0 or is_ours(path, pattern)):
        raise InputError(f"{path} exists, and is not an earlier output of this command; {fix}.")
