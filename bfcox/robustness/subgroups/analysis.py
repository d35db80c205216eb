"""Each level's evidence, and a hierarchy over the levels of a column.

Each level has its own baseline hazard and its own coefficients of any covariates. Its log hazard
ratio is Normal(mu, tau), and an interaction is tau free against tau = 0.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bfcox.base import formats
from bfcox.base.errors import InputError
from bfcox.base.presentation import Note
from bfcox.data.columns import ColumnReader
from bfcox.data.load import TrialData
from bfcox.data.table import SurvivalTable
from bfcox.evidence import evaluation
from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.curves.patients import build_multi_table_curve, compares_arms
from bfcox.evidence.inference import compute_inference
from bfcox.evidence.patients import analyse_table
from bfcox.evidence.results import Arm, BayesFactor
from bfcox.evidence.spec import AnalysisSpec
from bfcox.io.cells import Labels
from bfcox.models.summaries import CredibleInterval
from bfcox.priors.nuisance import HalfPrior
from bfcox.robustness.columns import read_labels
from bfcox.robustness.shapes import with_constant_effect
from bfcox.robustness.spec import SubgroupSpec
from bfcox.robustness.subgroups.classical import (
    compute_stratified_test,
    fit_interaction_model,
    fit_level,
)
from bfcox.robustness.subgroups.results import (
    EventlessLevels,
    ImpreciseInteraction,
    Level,
    MissingLevel,
    SingleArmLevels,
    Subgroup,
    Subgroups,
    TooFewLevels,
)
lazy from bfcox.meta_analysis.hierarchy import Hierarchy
lazy from bfcox.meta_analysis.posterior import HierarchyPosterior

MAX_LEVELS = 100
_MAX_DECIMAL_LEVELS = 12  # up to this many decimal numbers may be categories, such as doses
MAX_INTERACTION_ERROR = 0.05  # in the log Bayes factor, which has no bridge-sampling fallback


def explore_subgroups(
    data: TrialData, analysis: BayesFactor, settings: AnalysisSpec, spec: SubgroupSpec
) -> Subgroups:
    """Analyse each column of `spec`. `analysis` is the result for the whole table."""
    table = data.table
    analysis, settings, notes = with_constant_effect(table, analysis, settings)
    table = table.take(np.argsort(-table.time))  # presorting speeds up the many fits below
    columns = ColumnReader(data.spec)
    labels_by_column = dict(_read_levels(table, columns, name) for name in spec.columns)
    subgroups = (
        _analyse_column(table, column, labels, settings, spec.heterogeneity)
        for column, labels in labels_by_column.items()
    )
    overall = _convert_to_level("all patients", analysis)
    return Subgroups(overall, tuple(subgroups), str(spec.heterogeneity), settings.level, notes)


def _read_levels(table: SurvivalTable, columns: ColumnReader, name: Any) -> tuple[str, Labels]:
    """Read a column's name and labels, and check that it can define subgroups."""
    column, labels = read_labels(table, columns, name)
    spec = columns.spec
    roles = columns.find_columns(spec.arm, spec.time, spec.end, spec.event, spec.censor)
    if columns[name].name in roles:
        raise InputError(f"'{column}' holds the arm or the outcome, so it cannot make subgroups.")
    level_count = len(np.setdiff1d(labels.codes, [-1]))
    if not level_count:
        raise InputError(f"'{column}' in --subgroups is missing in every row analysed.")
    advice = "Group them in a new column, such as age below and from 65."
    if level_count > MAX_LEVELS:
        raise InputError(
            f"'{column}' in --subgroups has {level_count:,} values; the limit is {MAX_LEVELS}."
            f" {advice}"
        )
    if level_count > _MAX_DECIMAL_LEVELS and _is_continuous(labels.names):
        raise InputError(f"'{column}' in --subgroups holds {level_count} measured values. {advice}")
    if table.patient is not None:
        patient_codes = np.zeros(table.patient.max() + 1, dtype=np.intp)
        patient_codes[table.patient] = labels.codes
        if (patient_codes[table.patient] != labels.codes).any():
            raise InputError(
                f"'{column}' in --subgroups differs between the rows of a patient. Use its value at"
                " baseline."
            )
    return column, labels


def _is_continuous(names: Sequence[str]) -> bool:
    """Whether all `names` are numbers and some have decimals. Integers may be site codes."""
    numbers = [re.fullmatch(r"-?\d+([.,]\d+)?", name) for name in names]
    return all(numbers) and any(number and number[1] for number in numbers)


def _analyse_column(
    table: SurvivalTable,
    column: str,
    labels: Labels,
    settings: AnalysisSpec,
    heterogeneity: HalfPrior,
) -> Subgroup:
    codes = np.setdiff1d(labels.codes, [-1]).tolist()
    level_tables = [_select_rows(table, labels.codes == code) for code in codes]
    curve = build_multi_table_curve(level_tables, _select_curve_method(settings, level_tables))
    levels = [
        _analyse_level(labels.names[code], level_table, curve[index], settings)
        for index, (code, level_table) in enumerate(zip(codes, level_tables, strict=True))
    ]
    is_missing = labels.codes < 0
    missing, missing_events = table.count_patients(is_missing), int(table.event[is_missing].sum())
    notes = _list_incomparable_levels(column, levels)
    if missing:
        notes.append(MissingLevel(column, missing, missing_events))

    compared = [index for index, level in enumerate(levels) if level.posterior]
    log_bf: float | None = 0.0
    error: float | None = 0.0
    test = model = None
    if len(compared) > 1:
        log_bf, error, shrunk = _pool_levels(curve[compared], settings, heterogeneity)
        for index, estimate in zip(compared, shrunk, strict=False):
            levels[index] = replace(levels[index], shrunk=estimate)
        if log_bf is None:
            notes.append(ImpreciseInteraction(column))
        is_compared = np.isin(labels.codes, np.take(codes, compared))
        compared_table, level_index = (
            table.take(is_compared),
            np.unique(labels.codes[is_compared], return_inverse=True)[1],
        )
        test = compute_stratified_test(compared_table, level_index, settings.ties)
        model = fit_interaction_model(
            compared_table, level_index, [levels[i].level for i in compared], settings.ties
        )
    else:
        notes.append(TooFewLevels(column))
    return Subgroup(
        column=column,
        log_bf_interaction=log_bf,
        log_bf_interaction_error=error,
        levels=tuple(levels),
        missing=missing,
        missing_events=missing_events,
        stratified_test=test,
        interaction_model=model,
        typed_notes=tuple(notes),
    )


def _pool_levels(
    curve: LogLikelihoodCurve, settings: AnalysisSpec, heterogeneity: HalfPrior
) -> tuple[float | None, float | None, list[CredibleInterval]]:
    """Return the log Bayes factor for an interaction, its error, and the shrunk estimates.

    `curve` has one likelihood for each level. Returns (None, None, []) if the error exceeds
    `MAX_INTERACTION_ERROR`.
    """
    hierarchy = Hierarchy(curve, heterogeneity)
    marginals = hierarchy.compute_marginals(settings.prior)
    error = float(marginals.errors.sum())
    if not error <= MAX_INTERACTION_ERROR:
        return None, None, []
    quantiles = HierarchyPosterior(hierarchy, settings.prior).compute_trial_quantiles(
        settings.quantiles
    )
    shrunk = [CredibleInterval.from_logs(log_quantiles) for log_quantiles in quantiles.tolist()]
    return marginals.log_bf_heterogeneity, error, shrunk


def _select_rows(table: SurvivalTable, rows: np.ndarray) -> SurvivalTable:
    """Select `rows`, and drop covariates that are constant in them, such as the subgroup column."""
    subset = table.take(rows)
    return replace(subset, covariates=tuple(c for c in subset.covariates if np.ptp(c.values)))


def _select_curve_method(settings: AnalysisSpec, tables: list[SurvivalTable]) -> AnalysisSpec:
    """The hierarchy needs each level's likelihood curve, which bridge sampling does not give."""
    is_adjusted = any(table.covariates or table.group is not None for table in tables)
    method = "laplace" if is_adjusted or settings.model != "cox" else "quadrature"
    return replace(settings, method=method)


def _analyse_level(
    name: str, table: SurvivalTable, curve: LogLikelihoodCurve, settings: AnalysisSpec
) -> Level:
    """Use `curve`, unless it is too inaccurate or bridge sampling was requested."""
    inference = compute_inference(
        curve, settings.prior, settings.hypotheses, probabilities=settings.quantiles
    )
    is_compared, error = compares_arms(table), inference.error.item()
    if is_compared and (settings.method == "bridge" or not error <= evaluation.MAX_ERROR):
        return _convert_to_level(name, analyse_table(table, settings))
    names = formats.format_level_names(table.labels.arm, table.labels.control, table.labels.treated)
    control, treated = (
        Arm(arm, table.count_patients(rows), int(table.event[rows].sum()))
        for arm, rows in zip(names, (~table.arm, table.arm), strict=True)
    )
    posterior = CredibleInterval.from_logs(inference.quantiles[:, 0].tolist())
    return Level(
        level=name,
        n=table.count_patients(),
        events=control.events + treated.events,
        treated=treated,
        control=control,
        log_bf10=inference.log_bf10.item(),
        log_bf10_error=error,
        method="quadrature" if curve.exact.item() else "laplace",
        posterior=posterior if is_compared else None,
        shrunk=None,
        cox=fit_level(table, settings) if is_compared else None,
    )


def _convert_to_level(name: str, analysis: BayesFactor) -> Level:
    treated, control, posterior = analysis.treated, analysis.control, analysis.posterior
    assert treated and control and analysis.n is not None and analysis.events is not None
    return Level(
        level=name,
        n=analysis.n,
        events=analysis.events,
        treated=treated,
        control=control,
        log_bf10=analysis.log_bf10,
        log_bf10_error=analysis.log_bf10_error,
        method=analysis.method,
        posterior=CredibleInterval(posterior.median, posterior.lower, posterior.upper),
        shrunk=None,
        cox=analysis.cox,
    )


def _list_incomparable_levels(column: str, levels: list[Level]) -> list[Note]:
    """Notes on the levels in which the arms cannot be compared."""
    one_arm = [level.level for level in levels if not (level.treated.n and level.control.n)]
    no_event = [level.level for level in levels if not level.events and level.level not in one_arm]
    notes: list[Note] = []
    if one_arm:
        notes.append(SingleArmLevels(column, tuple(one_arm)))
    if no_event:
        notes.append(EventlessLevels(column, tuple(no_event)))
    return notes
