"""Timing calls and processes, and the rows that the benchmark prints."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

TEMPORARY_DIRECTORY = tempfile.TemporaryDirectory(prefix="bfcox-benchmark-")
WORK_DIRECTORY = Path(TEMPORARY_DIRECTORY.name)
SHARED = Path(__file__).parents[3] / "shared"
BFCOX = [sys.executable, "-m", "bfcox"]
# lifelines needs an older pandas, so the Python peers may live in an environment of their own.
PEER_PYTHON = os.environ.get("PEER_PYTHON", sys.executable)


@dataclass(frozen=True)
class Row:
    """One job, done by bfcox and by a peer. `peer_seconds` is None if the peer is not installed."""

    job: str
    seconds: float
    megabytes: float | None = None
    peer: str = ""
    peer_seconds: float | None = None
    target: float = 2  # the least acceptable peer_seconds / seconds


def measure_seconds(call: Callable[[], object], budget: float = 1.0) -> float:
    """Return the median seconds of calls repeated for `budget` seconds.

    The first call is a warm-up, and is discarded unless it is the only one.
    """
    times: list[float] = []
    while sum(times) < budget:
        begin = time.perf_counter()
        call()
        times.append(time.perf_counter() - begin)
    return statistics.median(times[1:] or times)


def measure_peak_memory(call: Callable[[], object]) -> float:
    """Return the peak megabytes that `call` allocates."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def measure_process(*command: object, repeats: int = 3) -> tuple[float, float]:
    """Return (median seconds, peak megabytes) of running `command` as a process."""
    # A small parent starts it, since a child's peak memory begins at its parent's.
    probe = (
        "import resource, subprocess, sys, time; begin = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - begin, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    launch = [sys.executable, "-S", "-c", probe, *map(str, command)]
    runs = [
        subprocess.check_output(launch, text=True, cwd=WORK_DIRECTORY).split()
        for _ in range(repeats)
    ]
    return statistics.median(float(run[0]) for run in runs), max(int(run[1]) for run in runs) / 1024


def has_python_peer(module: str) -> bool:
    return (
        subprocess.run([PEER_PYTHON, "-c", f"import {module}"], capture_output=True).returncode == 0
    )


def has_r_peer(package: str) -> bool:
    check = ["Rscript", "-e", f"library({package})"]
    return (
        bool(shutil.which("Rscript")) and not subprocess.run(check, capture_output=True).returncode
    )


def measure_r_seconds(package: str, setup: str, call: str, budget: float = 1.0) -> float | None:
    """As `measure_seconds`, for a `call` in R; None if R or `package` is not installed."""
    if not has_r_peer(package):
        return None
    program = f"""
        suppressMessages(library({package})); {setup}
        times <- c()
        while (sum(times) < {budget}) {{
          begin <- Sys.time(); {call}
          times <- c(times, as.numeric(Sys.time() - begin, units = "secs"))
        }}
        cat("\\n", median(if (length(times) > 1) times[-1] else times))"""
    script = WORK_DIRECTORY / "peer.R"
    script.write_text(program)
    return float(
        subprocess.check_output(["Rscript", script], text=True, cwd=WORK_DIRECTORY).split()[-1]
    )
