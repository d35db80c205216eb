"""Growth of time and memory with ten times the input."""

from collections.abc import Iterator
from functools import partial

from harness import WORK_DIRECTORY, Row, measure_peak_memory, measure_seconds
from sequential import DESIGN
from trials import COLUMNS, simulate_trial

import bfcox

SENTENCE = "Death was rarer with the drug (HR 0.61; 95% CI 0.42 to 0.88), as was a fast HR. "


def run_benchmarks() -> Iterator[Row]:
    for factor in (1, 10):
        rows, runs = 20_000 * factor, 2000 * factor
        trial, path = simulate_trial(rows), WORK_DIRECTORY / "scaling.csv"
        trial.to_csv(path, index=False)
        looks = {"enrolled": "entry", "every": rows // 50}
        jobs = {
            f"`bayes_factor`, CSV of {rows:,} rows": partial(bfcox.bayes_factor, path, **COLUMNS),
            f"`monitor`, 35 looks at {rows:,} rows": partial(
                bfcox.monitor, trial, **COLUMNS, **looks
            ),
            f"`design`, {runs:,} runs": partial(bfcox.design, **DESIGN, runs=runs, workers=1),
            f"`extract`, {runs:,} sentences": partial(bfcox.extract, SENTENCE * runs),
        }
        for job, call in jobs.items():
            yield Row(job, measure_seconds(call), measure_peak_memory(call))
