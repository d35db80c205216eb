"""Simulated patients and data cuts, computed without bfcox. All times are in months."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

ACCRUAL_DURATION = 12.0
CONTROL_MEDIAN = 12.0


@dataclass(frozen=True)
class Population:
    """Parameters of the data-generating model: uniform accrual and exponential event times."""

    patient_count: int = 200
    hazard_ratio: float = 1.0  # conditional on the stratum, centre and covariate
    hazard_multiplier: float = 1.0  # of the hazard that CONTROL_MEDIAN implies
    block: tuple[int, ...] = (0, 0, 1, 1)  # arms of one permuted block; 1 is treated
    stratum_size: int | None = None  # consecutive patients in each stratum
    centre_count: int | None = None
    is_cluster_randomised: bool = False
    group_sd: float = 0.5  # of the log hazard between strata or centres
    covariate_log_hr: float = 0.0
    covariate_shift: float = 0.0  # treated mean minus control mean, in SDs
    dropout_hazards: tuple[float, float] = (0.0, 0.0)  # control, treated
    visit_interval: float | None = None  # follow-up is rounded up to a multiple of this


def generate_patients(population: Population, rng: np.random.Generator) -> pd.DataFrame:
    """Return one row for each patient, with follow-up until the event or drop-out."""
    patient_count = population.patient_count
    block_count = -(-patient_count // len(population.block))
    blocks = rng.permuted(np.tile(population.block, (block_count, 1)), axis=1)
    columns = {
        "enrolled": np.sort(rng.uniform(0, ACCRUAL_DURATION, patient_count)),
        "arm": blocks.ravel()[:patient_count],
    }
    log_hazard = np.full(patient_count, np.log(np.log(2) / CONTROL_MEDIAN))

    if population.stratum_size:
        stratum = np.arange(patient_count) // population.stratum_size
        log_hazard += rng.normal(0, population.group_sd, stratum[-1] + 1)[stratum]
        columns["stratum"] = stratum
    if population.centre_count:
        centre = rng.permutation(patient_count) % population.centre_count
        log_hazard += rng.normal(0, population.group_sd, population.centre_count)[centre]
        columns["centre"] = centre
        if population.is_cluster_randomised:
            columns["arm"] = centre % 2
    arm = columns["arm"]
    if population.covariate_log_hr:
        columns["covariate"] = rng.normal(population.covariate_shift * arm, 1)
        log_hazard += population.covariate_log_hr * columns["covariate"]

    hazard = np.exp(log_hazard) * population.hazard_multiplier * population.hazard_ratio**arm
    exit_hazard = hazard + np.array(population.dropout_hazards)[arm]
    time = rng.exponential(1 / exit_hazard)
    if population.visit_interval:
        time = np.ceil(time / population.visit_interval) * population.visit_interval
    event = rng.random(patient_count) < hazard / exit_hazard
    return pd.DataFrame({**columns, "time": time, "event": event.astype(int)})


def find_cutoff(patients: pd.DataFrame, event_count: int) -> float:
    """Return a calendar time between event number `event_count` and the next event."""
    exit_times = (patients["enrolled"] + patients["time"]).to_numpy()
    event_times = np.sort(exit_times[patients["event"].to_numpy() == 1])
    return float((event_times[event_count - 1] + event_times[event_count]) / 2)


def cut_data(patients: pd.DataFrame, cutoff: float) -> pd.DataFrame:
    """Return the patients enrolled before `cutoff`, with follow-up censored at `cutoff`."""
    enrolled_patients = patients[patients["enrolled"] < cutoff]
    time = enrolled_patients["time"].to_numpy()
    maximum_time = cutoff - enrolled_patients["enrolled"].to_numpy()
    return enrolled_patients.assign(
        time=np.minimum(time, maximum_time),
        event=enrolled_patients["event"].to_numpy() * (time <= maximum_time),
    )


def compute_logrank_z(data: pd.DataFrame) -> float:
    """Return the log-rank z of `data` without tied events; a positive z favours the treatment."""
    descending_order = np.argsort(-data["time"].to_numpy())
    arm = data["arm"].to_numpy()[descending_order]
    is_event = data["event"].to_numpy()[descending_order] == 1
    treated_fraction = (np.cumsum(arm) / np.arange(1, len(arm) + 1))[is_event]
    variance = np.sum(treated_fraction * (1 - treated_fraction))
    return float(np.sum(treated_fraction - arm[is_event]) / np.sqrt(variance))
