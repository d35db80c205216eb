"""Split follow-up into spells of constant marker values, and build the data of stan/joint.stan."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from bfcox.cox.likelihood.risk_sets import Floats, Indices, RiskSets, build_risk_sets
from bfcox.cox.likelihood.risk_sums import build_breslow_sums
from bfcox.data.table import SurvivalTable
from bfcox.models.joint.visits import Visits


@dataclass(frozen=True)
class Spells:
    """Follow-up split at each visit.

    `table` has a row for each spell, and `visits` holds the visit at which that spell starts. A
    patient without a visit by time 0 is given one at 0, with every marker missing.
    """

    table: SurvivalTable
    visits: Visits
    sets: RiskSets


def cut_at_visits(table: SurvivalTable, visits: Visits) -> Spells:
    without_baseline_visit = np.setdiff1d(np.arange(len(table)), visits.patient[visits.time <= 0])
    patient = np.append(visits.patient, without_baseline_visit)
    time = np.append(visits.time, np.zeros(len(without_baseline_visit)))
    values = np.vstack(
        [visits.values, np.full((len(without_baseline_visit), len(visits.names)), np.nan)]
    )
    order = np.lexsort((time, patient))
    patient, time, values = patient[order], time[order], values[order]

    is_last = np.append(patient[1:] != patient[:-1], True)
    end = np.where(is_last, table.time[patient], np.roll(time, -1))
    begin = np.where(time > 0, time, -1.0)  # so that a spell from 0 includes an event at 0
    if table.start is not None:
        begin = np.maximum(begin, table.start[patient])
    is_at_risk = is_last | (end > np.maximum(begin, 0))
    spells = replace(
        table.take(patient),
        time=end,
        start=begin,
        event=table.event[patient] & is_last,
        patient=patient,
    ).take(is_at_risk)
    start_visits = Visits(patient[is_at_risk], time[is_at_risk], values[is_at_risk], visits.names)
    return Spells(spells, start_visits, build_risk_sets(spells))


def build_stan_data(visits: Visits, spells: Spells, covariates: Floats) -> dict[str, Any]:
    """The Stan program's data, except the priors. `covariates` is shaped (patients, columns)."""
    sets, start_visits = spells.sets, spells.visits
    at_risk_spells = np.flatnonzero(sets.first < sets.stop)
    is_missing = np.isnan(np.vstack([visits.values, start_visits.values[at_risk_spells]]))
    patterns, pattern = np.unique(is_missing, axis=0, return_inverse=True)
    visit_pattern, spell_pattern = np.split(pattern.ravel(), [len(visits.time)])
    at_risk_spells = at_risk_spells[np.argsort(spell_pattern, kind="stable")]

    # The patients whose hazard needs an imputed value come first.
    imputed = np.zeros(len(covariates), dtype=bool)
    imputed[
        start_visits.patient[at_risk_spells][
            np.isnan(start_visits.values[at_risk_spells]).any(axis=1)
        ]
    ] = True
    patient_index = np.argsort(np.argsort(~imputed, kind="stable"))
    return {
        "M": len(visits.names),
        "N": len(patient_index),
        "N_imputed": int(imputed.sum()),
        "P": len(patterns),
        "measured": (~patterns).sum(axis=1),
        "measured_first": np.argsort(patterns, axis=1, kind="stable") + 1,
        **_summarise_visits(
            visits,
            patient_index[visits.patient],
            visit_pattern,
            (len(patient_index), len(patterns)),
        ),
        "S": len(at_risk_spells),
        "spells": np.bincount(spell_pattern, minlength=len(patterns)),
        "patient": patient_index[start_visits.patient[at_risk_spells]] + 1,
        "visit": start_visits.time[at_risk_spells],
        "markers": np.nan_to_num(start_visits.values[at_risk_spells]),
        "C": covariates.shape[1],
        "covariates": covariates[start_visits.patient[at_risk_spells]],
        "event": sets.event[at_risk_spells].astype(float),
        "T": len(sets),
        **_build_risk_blocks(sets, at_risk_spells),
    }


def _summarise_visits(
    visits: Visits, patient: Indices, pattern: Indices, shape: tuple[int, int]
) -> dict[str, Any]:
    """Sufficient statistics of the marker model, by `patient` and missingness `pattern`."""
    values = np.nan_to_num(visits.values)
    powers = visits.time[:, None] ** np.arange(3)
    time_powers = np.zeros((*shape, 3))
    np.add.at(time_powers, (patient, pattern), powers)
    sums = np.zeros((*shape, 2, values.shape[1]))
    np.add.at(sums, (patient, pattern), powers[:, :2, None] * values[:, None])
    products = np.zeros((shape[1], values.shape[1], values.shape[1]))
    np.add.at(products, pattern, values[:, :, None] * values[:, None])
    schedules, schedule = np.unique(time_powers, axis=0, return_inverse=True)
    return {
        "schedules": len(schedules),
        "schedule": schedule.ravel() + 1,
        "time_powers": np.moveaxis(schedules, 2, 0),
        "marker_sums": np.moveaxis(sums, 2, 0).reshape(2, shape[0], -1),
        "marker_products": products,
    }


def _build_risk_blocks(sets: RiskSets, rows: Indices) -> dict[str, Any]:
    """The risk-set sums of `rows`, in that order, as two 0/1 matrices in 1-based CSR form."""
    subset = replace(sets, first=sets.first[rows], stop=sets.stop[rows], event=sets.event[rows])
    *earlier, to_sets = build_breslow_sums(subset).stages
    to_blocks = reduce(lambda product, stage: stage @ product, earlier)
    return {
        "blocks": to_blocks.shape[0],
        "block_start": to_blocks.indptr + 1,
        "block_spell": to_blocks.indices + 1,
        "set_start": to_sets.indptr + 1,
        "set_block": to_sets.indices + 1,
    }
