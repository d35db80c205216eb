"""Solving a design."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from harness import (
    BFCOX,
    Row,
    measure_peak_memory,
    measure_process,
    measure_r_seconds,
    measure_seconds,
)

import bfcox

TRIAL: dict[str, Any] = {
    "hr": 0.75,
    "alpha": 0.025,
    "power": 0.9,
    "alternative": "less",
    "spending": "obrien-fleming",
    "median": 12,
    "accrual": 24,
    "duration": 42,
}
GS_SURV = """gsSurv(k = {looks}, test.type = {kind}, alpha = 0.025, beta = 0.1, sfu = sfLDOF,
    sfl = sfLDOF, lambdaC = log(2) / 12, hr = 0.75, R = 24, T = 42, minfup = 18)"""


def measure_solving(job: str, looks: int, test_type: int, **futility: Any) -> Row:
    """Time solving boundaries, events, patients and look times, against gsSurv's `test_type`."""
    fractions = [look / looks for look in range(1, looks + 1)]
    call = partial(bfcox.design, **TRIAL, **futility, fractions=fractions, runs=0)
    peer = measure_r_seconds("gsDesign", "", GS_SURV.format(looks=looks, kind=test_type))
    return Row(
        f"`design`, {looks} looks, {job}",
        measure_seconds(call),
        measure_peak_memory(call),
        "gsDesign",
        peer,
    )


def run_benchmarks() -> Iterator[Row]:
    for looks in (10, 3):
        yield measure_solving("efficacy alone", looks, 1)
        yield measure_solving("futility that does not bind", looks, 4, futility="obrien-fleming")
        yield measure_solving("binding futility", looks, 3, futility="obrien-fleming", binding=True)
    flags = [f"--{name}={value}" for name, value in TRIAL.items()]
    command = [*BFCOX, "design", *flags, "--fractions", "1/3,2/3,1"]
    yield Row("`bfcox design --runs 0`, 3 looks", *measure_process(*command, "--runs", 0))
    yield Row("the same, checked by simulation", *measure_process(*command))
