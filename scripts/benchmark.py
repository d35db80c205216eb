"""Time every feature, through the API and the command line, beside its peer in the same run.

Usage: python scripts/benchmark.py [AREA ...]

Prints a Markdown table for each area, with a ratio below its target in bold.
A peer that is not installed is skipped and named.
PEER_PYTHON names an interpreter that has lifelines and pubmed_parser, if this one does not.
"""

import os
import platform
import sys
from importlib import import_module
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "benchmarks"))

from harness import Row

AREAS = (
    "exact",
    "shapes",
    "sequential",
    "design",
    "sampling",
    "models",
    "mining",
    "pooling",
    "meta",
    "robustness",
    "scaling",
)


def format_duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def format_megabytes(size: float | None) -> str:
    return "" if size is None else "< 1" if size < 1 else f"{size:,.0f}"


def format_row(row: Row) -> list[str]:
    bfcox_cells = [
        row.job,
        format_duration(row.seconds),
        format_megabytes(row.megabytes),
    ]
    if row.peer_seconds is None:
        return [*bfcox_cells, row.peer and f"{row.peer}: not installed", "", "", ""]
    ratio = row.peer_seconds / row.seconds
    ratio_text = f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.2g}"
    target = f"{row.target:,.3g}".replace("1e+03", "1,000")
    if ratio < row.target:
        ratio_text = f"**{ratio_text}**"
    return [*bfcox_cells, row.peer, format_duration(row.peer_seconds), ratio_text, target]


def main(*areas: str) -> str | None:
    if not set(areas) <= set(AREAS):
        return f"{__doc__}\nThe areas: {', '.join(AREAS)}."
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for area in areas or AREAS:
        module = import_module(area)
        print(f"\n## {module.__doc__.splitlines()[0].removesuffix('.')}\n")
        print("| job | bfcox | peak MB | peer | its time | ratio | target |")
        print("|---|--:|--:|---|--:|--:|--:|")
        for row in module.run_benchmarks():
            print(f"| {' | '.join(format_row(row))} |", flush=True)
    return None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
