"""Fetching a file, which appears only once it is whole and its checksum is right."""

import io
import zipfile
from pathlib import Path

from neurograph.support.errors import InputError


def fetch(address: str, member: str | None, sha256: str, path: Path, fix: str) -> None:
    """With a `member`, the address is that of a zip file, and the checksum is the member's."""
    import pooch

    def from_archive(_address: str, to: str, _pooch: object) -> None:
        with io.BytesIO() as buffer:
            pooch.HTTPDownloader()(address, buffer, None)
            Path(to).write_bytes(zipfile.ZipFile(buffer).read(str(member)))

    downloader = from_archive if member else None
    try:
        pooch.retrieve(address, f"sha256:{sha256}", path.name, path.parent, downloader=downloader)
    except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
        cause = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
        raise InputError(f"Could not download {address} ({cause}). {fix}") from error
