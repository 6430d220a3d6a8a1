"""The GPU model's error against published measurements.

    python benchmarks/roofline.py [--write]

The rows are from RRZE-HPC/gpu-benches, gpu-roofline: a kernel that streams memory and does more and
more arithmetic on it. --write puts the table in docs/energy.md.
"""

import sys
from pathlib import Path

import numpy as np

from neurograph.hardware.profiles import Gpu, load_profile
from neurograph.hardware.roofline import Stage, spent
from neurograph.reports.markdown import fill_section, markdown_table

PAGE = Path(__file__).parents[1] / "docs" / "energy.md"
# FLOP a byte, GB/s and watts. The A100's are of the first of eight cards in alex_a100_40.txt.
# fmt: off
PUBLISHED = {
    "a100": [
        (0.25, 1372, 227), (0.5, 1368, 230), (1.25, 1363, 236), (6.25, 1322, 262),
        (10.25, 1284, 284), (12.25, 1240, 292), (14.25, 1150, 291), (18.25, 936, 258),
        (24.25, 724, 237), (32.25, 554, 224), (40.25, 452, 214), (50.25, 370, 203),
        (60.25, 311, 196), (128.25, 149, 183),
    ],
    "h200": [
        (0.25, 3759, 572), (0.5, 3780, 578), (1.25, 3779, 597), (4.25, 3735, 650),
        (6.25, 3629, 675), (10.25, 2690, 595), (12.25, 2323, 558), (14.25, 2029, 526),
        (18.25, 2002, 562), (24.25, 1578, 519), (32.25, 1213, 491), (40.25, 989, 467),
        (50.25, 813, 443), (60.25, 690, 433), (102.25, 415, 396),
    ],
}
# fmt: on
BYTES = 10**10  # enough to hide the launch


def errors(gpu: Gpu, rows: list[tuple[float, int, int]]) -> np.ndarray:
    """For each row, the model's energy and time over the measured ones, less 1."""
    found = []
    for intensity, rate, watts in rows:
        model, seconds = spent(gpu, [Stage(1, intensity / 2, 1)], BYTES), BYTES / (rate * 1e9)
        found.append([model.total / (watts * seconds) - 1, model.seconds / seconds - 1])
    return np.array(found)


def table() -> str:
    rows = []
    for (name, published), other in zip(PUBLISHED.items(), reversed(PUBLISHED), strict=True):
        gpu, lender = load_profile(name), load_profile(other)
        borrowed = gpu.model_copy(update={"mac": lender.mac, "byte": lender.byte})
        for prices, each in ("Its own", gpu), (f"The {lender.title}'s", borrowed):
            found = errors(each, published)
            worst = found[np.abs(found).argmax(axis=0), [0, 1]]
            cells = zip(np.abs(found).mean(axis=0), worst, strict=True)
            rows.append([gpu.title, prices, *(f"{mean:.1%}; {most:+.0%}" for mean, most in cells)])
    header = "Card", "Energy an operation and a byte", "Energy: mean; worst", "Time: mean; worst"
    return markdown_table(header, rows)


if __name__ == "__main__":
    print(text := table())
    if "--write" in sys.argv:
        fill_section(PAGE, "roofline", text)
