"""Extraction and pooling, on made-up abstracts and on the shipped corpus."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
from harness import (
    BFCOX,
    WORK_DIRECTORY,
    Row,
    measure_peak_memory,
    measure_process,
    measure_r_seconds,
    measure_seconds,
)

import bfcox
from bfcox.base.files import shipped

CORPUS = shipped("corpus") / "estimates.csv"
ABSTRACT = (
    "We followed 1,204 patients for a median of 5.1 years (range 0.2-9.8) and fitted Cox models. "
    * 16
    + "Mortality was lower (hazard ratio [HR], 0.72; 95% CI, 0.58 to 0.89; P = 0.003). "
    + "So were relapse (HR 0.81, 0.66-0.99) and admission (0.90, 0.75-1.08). "
)
# The paper's check written plainly in R, for the whole corpus alone; bfcox adds the subfields.
R_SETUP = f"""
    d <- read.csv("{CORPUS.as_posix()}"); d <- d[d$excluded == "", ]
    b2 <- log(d$hr)^2; se2 <- (log(d$upper / d$lower) / (2 * qnorm(0.5 + d$level / 200)))^2"""
R_CHECK = """replicate(100000, {
    n <- runif(length(b2), 10, 10000)
    sqrt(2 * sum((n - 1) * se2 + n * b2) / (2 * sum(n) - 1))})"""


def run_benchmarks() -> Iterator[Row]:
    for copies in 1, 100, 1000:
        extract = partial(bfcox.extract, ABSTRACT * copies)
        size = len(ABSTRACT) * copies / 1000
        yield Row(
            f"extract, {size:,.0f} kB of text",
            measure_seconds(extract),
            measure_peak_memory(extract),
        )

    tenfold = WORK_DIRECTORY / "tenfold.csv"
    rows = pd.read_csv(CORPUS, dtype=str)
    copied = (
        rows.assign(id=rows["id"] + f"/{copy}", registry_id=rows["registry_id"] + f"/{copy}")
        for copy in range(10)
    )
    pd.concat(copied).to_csv(tenfold)
    studies = rows["excluded"].isna().sum()
    for pooling in "paper", "mixture", "selection":
        for path, count in (CORPUS, studies), (tenfold, 10 * studies):
            command = [*BFCOX, "elicit", path, "--pooling", pooling]
            job = f"`bfcox elicit --pooling {pooling}`, 10 audited priors, {count:,} studies"
            yield Row(job, *measure_process(*command, repeats=1))

    check = partial(bfcox.elicit, CORPUS, analysis="sample-sizes")
    yield Row(
        f"elicit, 100,000 draws of the sample sizes of {studies:,} studies",
        measure_seconds(check),
        measure_peak_memory(check),
        "a loop in base R",
        measure_r_seconds("stats", R_SETUP, R_CHECK),
    )
