"""Simulate null trials through the public API, and compare each type I error with its claim.

Prints one Markdown row for each configuration. Exits with status 1 if a rate exceeds 1.1 times
its claim by more than 2.5 standard errors. That allowance is for Monte Carlo error: a rate exactly
at the limit fails 0.6% of the time, which keeps false alarms rare in a table of 60 rows.

The full table takes about 25 CPU minutes. Logs are written under TMPDIR.
"""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatchcase
from functools import partial

from error_rates.configurations import CONFIGURATIONS
from error_rates.simulation import ErrorRate, simulate_trial

TABLE_HEADER = (
    "| configuration | trials | no claim | refused | claim | type I error (SE) | verdict |\n"
    "|---|--:|--:|--:|--:|--:|---|"
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "patterns",
        nargs="*",
        default=["*"],
        metavar="PATTERN",
        help="run the configurations whose names contain a match, such as margin/ or 'amend-*'",
    )
    parser.add_argument(
        "--runs",
        type=float,
        default=1,
        metavar="FACTOR",
        help="multiply each configuration's default number of trials by FACTOR (default: 1)",
    )
    parser.add_argument(
        "--workers",
        type=int,
        default=os.process_cpu_count(),
        help="number of processes, which does not affect the results (default: all cores)",
    )
    arguments = parser.parse_args()
    if not arguments.runs > 0 or arguments.workers < 1:
        parser.error("--runs and --workers must be positive")
    for pattern in arguments.patterns:
        if not select_names([pattern]):
            parser.error(f"no configuration matches {pattern!r}: {', '.join(CONFIGURATIONS)}")
    return arguments


def select_names(patterns: list[str]) -> list[str]:
    return [
        name
        for name in CONFIGURATIONS
        if any(fnmatchcase(name, f"*{pattern}*") for pattern in patterns)
    ]


def format_row(name: str, error_rate: ErrorRate) -> str:
    claim = rate = "-"
    if error_rate.claim is not None:
        claim = f"{error_rate.claim:.3g}"
        rate = f"{error_rate.rate:.4f} ({error_rate.standard_error:.4f})"
    counts = (error_rate.trial_count, error_rate.no_claim_count, error_rate.refusal_count)
    cells = [name, *(f"{count:,}" for count in counts), claim, rate, error_rate.verdict]
    return f"| {' | '.join(cells)} |"


def main() -> int:
    arguments = parse_arguments()
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # inherited by the worker processes
    exit_status = 0
    print(TABLE_HEADER, flush=True)
    with ProcessPoolExecutor(arguments.workers) as executor:
        for name in select_names(arguments.patterns):
            trial_count = max(1, round(arguments.runs * CONFIGURATIONS[name].trial_count))
            simulate = partial(simulate_trial, name)
            outcomes = list(executor.map(simulate, range(trial_count), chunksize=10))
            error_rate = ErrorRate.from_outcomes(outcomes)
            print(format_row(name, error_rate), flush=True)
            if error_rate.refusal_count:
                refusal = next(outcome.refusal for outcome in outcomes if outcome.refusal)
                print(f"{name}: first refusal: {refusal}", file=sys.stderr)
            if error_rate.verdict == "FAIL":
                exit_status = 1
    return exit_status


if __name__ == "__main__":
    sys.exit(main())
