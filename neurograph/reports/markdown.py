"""Tables for the documentation, written in place by the scripts that measure them."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from neurograph.support import files


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def fill_section(page: Path, name: str, text: str) -> None:
    """Replace what stands between `<!-- name -->` and the next `<!-- end -->`."""
    start, end = f"<!-- {name} -->", "<!-- end -->"
    before, rest = page.read_text(encoding="utf-8").split(start)
    files.write({page: f"{before}{start}\n{text}\n{rest[rest.index(end) :]}".encode()})
