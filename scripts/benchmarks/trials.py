"""The trials that the two-group benchmarks analyse, each also saved as CSV for the peers."""

from pathlib import Path

import numpy as np
import pandas as pd
from harness import SHARED, WORK_DIRECTORY

COLUMNS = {"time": "time", "event": "event", "arm": "arm"}
FLAGS = ["--time", "time", "--event", "event", "--arm", "arm"]
STROKE = SHARED / "data/survival/dated/ist_stroke.csv"


def simulate_trial(n: int, whole_days: bool = False) -> pd.DataFrame:
    """A trial like ACTT-1: hazard ratio 1.3, about 70% events, 29 days of follow-up."""
    rng = np.random.default_rng(n)
    arm = rng.integers(0, 2, n)
    failure, censoring = rng.exponential(19 / 1.3**arm), np.minimum(rng.exponential(150, n), 29)
    time = np.minimum(failure, censoring)
    return pd.DataFrame(
        {
            "id": np.arange(n),
            "time": np.ceil(time) if whole_days else time,
            "event": (failure <= censoring).astype(int),
            "arm": arm,
            "site": rng.integers(0, 300, n),
            "age": rng.normal(60, 10, n).round(),
            "entry": rng.integers(0, 60, n),
            "sex": rng.integers(0, 2, n),
            "score": rng.normal(0, 1, n),
            "centre": rng.integers(0, 200, n),
            "region": rng.integers(0, 4, n),
        }
    )


def load_stroke_trial() -> pd.DataFrame | None:
    """The International Stroke Trial, with enrolment in days; None without the shared data."""
    if not STROKE.exists():
        return None
    trial = pd.read_csv(STROKE).dropna(subset="time").rename(columns={"aspirin": "arm"})
    enrolled = pd.to_datetime(trial["entry_month"])
    return trial.assign(entry=(enrolled - enrolled.min()).dt.days, site=trial["hospital"])


def save_trial(trial: pd.DataFrame) -> Path:
    path = WORK_DIRECTORY / "trial.csv"
    trial.to_csv(path, index=False)
    return path


def build_coxph_fit_call(columns: list[str], strata: str | None, frame: str) -> str:
    """R's fastest Cox fit: coxph.fit, which has no formula, checks, residuals or summary."""
    matrix = f"cbind({', '.join(f'as.double({frame}${name})' for name in columns)})"
    groups = f"{frame}${strata} + 1L" if strata else "NULL"
    return (
        f"coxph.fit({matrix}, cbind(as.double({frame}$time), {frame}$event), {groups}, NULL, NULL,"
        ' coxph.control(), NULL, "efron", NULL, resid = FALSE)'
    )
