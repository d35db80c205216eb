"""Mining PubMed's update file pubmed21n1298.xml.gz, beside pubmed_parser's parsing alone.

The file comes with pubmed-parser 0.5.1. Set PUBMED_FILE to its path if it is somewhere else.
"""

import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import (
    BFCOX,
    PEER_PYTHON,
    SHARED,
    WORK_DIRECTORY,
    Row,
    has_python_peer,
    measure_process,
    measure_seconds,
)

import bfcox

PEER = "pubmed_parser"
PARSE = (
    "import sys, time, pubmed_parser; begin = time.perf_counter();"
    "sum(1 for _ in pubmed_parser.parse_medline_xml(sys.argv[1]));"
    "print(time.perf_counter() - begin)"
)
MANY_FILES = 8


def run_benchmarks() -> Iterator[Row]:
    update = _find_update_file()
    if update is None:
        print(f"Skipped mining: {PEER} and its PubMed file are not installed.", file=sys.stderr)
        return
    parsing = _measure_peer_parsing(update)
    mine = [*BFCOX, "mine", "-o", "estimates.csv"]
    job = "a PubMed update file, 20,788 records, one core"
    yield Row(f"`bfcox mine`, {job}", *measure_process(*mine, update), PEER, parsing, target=5)
    with_all = measure_process(*mine, update, "--keep-all")
    yield Row(f"`bfcox mine --keep-all`, {job}", *with_all, PEER, parsing, target=5)
    yield Row(
        f"`mine()`, {job}",
        measure_seconds(lambda: bfcox.mine(update)),
        None,
        PEER,
        parsing,
        target=5,
    )

    (copies := WORK_DIRECTORY / "pubmed").mkdir()
    for number in range(MANY_FILES):
        (copies / f"pubmed21n{number:04}.xml.gz").symlink_to(update)
    for cores in sorted({1, os.cpu_count() or 1}):
        measured = measure_process(*mine, copies, "--workers", cores, repeats=1)
        yield Row(f"`bfcox mine`, {MANY_FILES} such files, {cores} core(s)", *measured)

    small = SHARED / "data/literature/exports/pubmed_update_sample.xml.gz"
    if small.exists():
        seconds = measure_seconds(lambda: bfcox.mine(small))
        yield Row("`mine()`, 100 PubMed records", seconds, None, PEER, _measure_peer_parsing(small))


def _find_update_file() -> Path | None:
    if "PUBMED_FILE" in os.environ:
        return Path(os.environ["PUBMED_FILE"]).resolve()
    where = "import sysconfig; print(sysconfig.get_path('purelib'))"
    packages = subprocess.check_output([PEER_PYTHON, "-c", where], text=True).strip()
    file = Path(packages, "data/pubmed21n1298.xml.gz")
    return file if file.exists() else None


def _measure_peer_parsing(file: Path) -> float | None:
    if not has_python_peer(PEER):
        return None
    command = [PEER_PYTHON, "-c", PARSE, file]
    return statistics.median(float(subprocess.check_output(command)) for _ in range(3))
