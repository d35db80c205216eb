"""The trials of a meta-analysis, in the form that both readers return."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bfcox.base.errors import InputError
from bfcox.base.presentation import Note
from bfcox.data.flow import Flow
from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.periods import CoxEstimate
from bfcox.evidence.results import Arm
from bfcox.io.cells import build_cell_error, to_numbers

MAX_TRIALS = 5000


@dataclass(frozen=True)
class TrialEntry:
    """One trial before pooling. `estimate` is None if its likelihood has no maximum."""

    name: str
    year: int | None
    estimate: CoxEstimate | None
    n: int | None = None
    events: int | None = None


@dataclass(frozen=True)
class PatientModel:
    """The model that was fitted to each trial's patients, with the names of its columns."""

    model: str
    strata: tuple[str, ...]
    covariates: tuple[str, ...]
    frailty: str | None
    is_exact: bool  # False if the curves are Laplace approximations


@dataclass(frozen=True)
class UnreadableYearsNote(Note):
    """The default year column could not be parsed, for the reason in `error_message`."""

    error_message: str

    text_module = "meta"


@dataclass(frozen=True)
class DuplicateEstimatesNote(Note):
    """These `rows` have different trial names but the same estimate and standard error."""

    rows: tuple[object, ...]

    text_module = "meta"


@dataclass(frozen=True)
class UninformativeTrialsNote(Note):
    """The trials in `names` have one arm or no events."""

    names: tuple[str, ...]

    text_module = "meta"


@dataclass(frozen=True)
class Trials:
    """`curve` has one look for each of the `entries`. `arms` is None for published results."""

    entries: tuple[TrialEntry, ...]
    curve: LogLikelihoodCurve
    flow: Flow
    notes: tuple[Note, ...]
    arms: tuple[Arm, Arm] | None = None  # control, treated
    competing: tuple[str, ...] = ()
    patient_model: PatientModel | None = None


def parse_years(column: pd.Series) -> list[int]:
    years = to_numbers(column)
    if (is_invalid := ~((years >= 1800) & (years <= 2200) & (years == np.round(years)))).any():
        raise build_cell_error(column, is_invalid, "is not a year")
    return list(map(int, years))


def validate_trial_count(count: int) -> None:
    if not 0 < count <= MAX_TRIALS:
        raise InputError(f"The table has {count:,} trials to pool; it needs 1 to {MAX_TRIALS:,}.")
