import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bfcox
from bfcox.api.options.monitoring import MonitorOptions
from bfcox.api.resolve.analysis import resolve_analysis
from bfcox.api.resolve.trial import resolve_comparison
from bfcox.cox.likelihood.counting import count_table_at_risk
from bfcox.cox.likelihood.offsets import AdjustedRiskSets
from bfcox.cox.likelihood.two_group import build_two_group_likelihood
from bfcox.data.table import SurvivalTable
from bfcox.monitoring.rule import build_rule
from bfcox.planning.assumptions import Assumptions
from bfcox.planning.data_cuts import CalendarLooks
from bfcox.planning.populations import PlannedTrial
from bfcox.planning.simulation import Simulator
from bfcox.sequential.stopping import DECISIONS
from tests.oracle import COLUMNS

BASE_ASSUMPTIONS = Assumptions(240, 12.0, 1.0, (0.07,), dropout_rate=0.01)
STRATA = {"stratum_hrs": (1.0, 3.0, 0.5), "stratum_shares": (0.5, 0.3, 0.2)}
COUNTS = [40, 90, 150]


def draw_frames(population, runs):
    table, _ = population.draw_trials(np.random.default_rng((0, 0, 0)), runs)
    for run in range(runs):
        columns = {"time": table.time[run], "event": table.event[run], "arm": table.treated}
        columns |= {"entry": table.calendar.enrolled[run], "site": table.stratum}
        yield pd.DataFrame(
            columns | {covariate.name: covariate.values[run] for covariate in table.covariates}
        )


@pytest.mark.parametrize(
    ("truth", "hr", "analysis", "tolerance"),
    [
        ({}, 0.6, {"alpha": 0.025, "spending": "pocock"}, 1e-4),
        ({"n": 700}, 0.8, {}, 1e-4),
        ({"accrual": 0.0, "allocation": 3.0}, 0.6, {}, 1e-4),
        ({"dropout_rate": 0.0}, 1e-7, {}, 1e-4),
        ({}, 2.0, {"harm": 10, "lower": "none"}, 1e-4),
        ({"delay": 3.0}, 0.5, {"shape": "averaged", "changes": "2,5"}, 1e-4),
        ({"accrual_rates": (1.0, 5.0), "accrual_breaks": (6.0,)}, 0.6, {"dates": "7,14,21"}, 1e-4),
        (STRATA, 0.6, {"strata": "site"}, 1e-7),
        ({"covariate_hr": 2.0}, 0.6, {"covariates": "covariate"}, 0.05),
        (STRATA | {"covariate_hr": 0.6}, 1, {"covariates": "covariate", "strata": "site"}, 0.05),
    ],
)
def test_each_run_is_analysed_as_monitor_would(truth, hr, analysis, tolerance):
    population = PlannedTrial(replace(BASE_ASSUMPTIONS, **truth), math.log(hr))
    keywords = {**COLUMNS, "enrolled": "entry", "alternative": "less", **analysis}
    looks = CalendarLooks((7.0, 14.0, 21.0))
    if "dates" not in keywords:
        keywords["looks"] = looks = COUNTS
    trials = list(draw_frames(population, 4))
    options = MonitorOptions(trials[0], **keywords)
    settings = resolve_analysis(options)
    rule = build_rule(resolve_comparison(options)).solve_boundaries(COUNTS)
    runs = Simulator(settings, 4, 0, 1, None)(population, looks, rule)
    for run, trial in enumerate(trials):
        real = bfcox.monitor(trial, **keywords)
        assert runs.log_bf10[run] == pytest.approx([x.log_bf10 for x in real.looks], abs=tolerance)
        assert runs.events[run].tolist() == [look.events for look in real.looks]
        assert runs.patients[run].tolist() == [look.n for look in real.looks]
        assert DECISIONS[runs.decision[run]] == real.decision.replace("inconclusive", "continue")


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("seed", range(3))
def test_without_weights_the_adjusted_risk_sets_are_the_plain_ones(ties, seed):
    rng = np.random.default_rng(seed)
    time, stratum = rng.integers(1, 8, 60).astype(float), rng.choice([0, 1, 3], 60)
    event, treated = rng.random((2, 60)) < 0.6
    sets = AdjustedRiskSets(time[None], event[None], treated, stratum, rng.random((1, 2, 60)))
    plain = count_table_at_risk(SurvivalTable(time, event, treated, stratum=stratum))
    beta = np.array([-2, 0.3, 1])
    assert build_two_group_likelihood(sets.count_at_risk(np.zeros((1, 2)), ties), ties)(
        beta
    ) == pytest.approx(build_two_group_likelihood(plain, ties)(beta))


def test_a_prognostic_covariate_is_recovered_with_the_conditional_effect():
    trial = replace(BASE_ASSUMPTIONS, n=20_000, covariate_hr=2.0, **STRATA)
    table, _ = PlannedTrial(trial, -0.5).draw_trials(np.random.default_rng(0), 1)
    values = table.covariates[0].values[:, None]
    sets = AdjustedRiskSets(table.time, table.event, table.arm, table.stratum, values)
    fit = sets.fit(bfcox.prior("normal(0, 1)"))
    errors = np.sqrt(np.linalg.inv(fit.curvature[0]).diagonal())
    assert (np.abs(fit.mode[0] - [-0.5, math.log(2)]) < 3 * errors).all()


# Cumulative rejection probabilities by look, from rpact 4.4.0 and lrstat 0.3.3, and lrstat's mean
# times over the runs that reach each look. The seeds are not recorded, so a rerun agrees within
# Monte Carlo error. `hazards` is c(0.08, 0.05) * hr, or c(0.08, 0.05 * hr) with the delay.
# design <- getDesignGroupSequential(typeOfDesign = "asOF", informationRates = c(0.5, 0.75, 1))
# getSimulationSurvival(
#   design, piecewiseSurvivalTime = c(0, 4), lambda1 = hazards, lambda2 = c(0.08, 0.05),
#   accrualTime = c(0, 6, 12), accrualIntensity = c(10, 20, 30), maxNumberOfSubjects = 600,
#   dropoutRate1 = 0.05, dropoutRate2 = 0.05, dropoutTime = 12, directionUpper = FALSE,
#   plannedEvents = c(200, 300, 400), maxNumberOfIterations = 20000)
# lrsim(
#   kMax = 3, criticalValues = design$criticalValues, plannedEvents = c(200, 300, 400),
#   piecewiseSurvivalTime = c(0, 4), lambda1 = hazards, lambda2 = c(0.08, 0.05),
#   accrualTime = c(0, 6, 12), accrualIntensity = c(10, 20, 30), n = 600,
#   gamma1 = -log(0.95) / 12, gamma2 = -log(0.95) / 12, maxNumberOfIterations = 40000)
@pytest.mark.parametrize(
    ("hr", "delay", "p_rpact", "p_lrstat", "times_lrstat"),
    [
        (
            1,
            0,
            [0.00115, 0.01085, 0.02635],
            [0.00165, 0.009875, 0.02565],
            [22.8751, 28.4956, 37.4576],
        ),
        (
            0.7,
            0,
            [0.32575, 0.76615, 0.94015],
            [0.325175, 0.767275, 0.94105],
            [24.2981, 31.0639, 42.1663],
        ),
        (
            0.6,
            4,
            [0.0459, 0.35955, 0.83465],
            [0.048325, 0.36065, 0.83485],
            [23.6823, 30.3842, 42.1969],
        ),
    ],
    ids=["null", "proportional", "delayed"],
)
def test_a_ramping_trial_matches_two_other_simulators(hr, delay, p_rpact, p_lrstat, times_lrstat):
    looks = [200, 300, 400]
    trial = Assumptions(600, 26.0, 1.0, (0.08, 0.05), (4.0,), -math.log(0.95) / 12, delay)
    trial = replace(trial, accrual_rates=(10, 20, 30), accrual_breaks=(6, 12))
    spending = {"alternative": "less", "alpha": 0.025, "spending": "obrien-fleming"}
    options = MonitorOptions("unread.csv", **COLUMNS, **spending, looks=looks)
    settings = resolve_analysis(options)
    rule = build_rule(resolve_comparison(options)).solve_boundaries(looks)
    runs = Simulator(settings, 5000, 0, 1, None)(PlannedTrial(trial, math.log(hr)), looks, rule)
    for look, expected_time in enumerate(times_lrstat):
        expected = (p_rpact[look] + 2 * p_lrstat[look]) / 3
        error = math.sqrt(expected * (1 - expected) * (1 / 5000 + 1 / 60_000))
        assert (
            abs(((runs.decision == 1) & (runs.last_look <= look)).mean() - expected) < 3.5 * error
        )
        assert runs.calendar_time[runs.last_look >= look, look].mean() == pytest.approx(
            expected_time, abs=0.15
        )


@pytest.mark.parametrize("truth", [{}, STRATA, {"covariate_hr": 9.0}])
@pytest.mark.parametrize("shape", [{}, {"shape": "averaged", "changes": 1}])
def test_looks_without_events_give_no_evidence(truth, shape):
    population = PlannedTrial(replace(BASE_ASSUMPTIONS, n=6, dropout_rate=5.0, **truth), 0.0)
    settings = resolve_analysis(MonitorOptions("unread.csv", **COLUMNS, **shape))
    simulator = Simulator(settings, 100, 0, 1, None)
    assert np.isnan(simulator(population, [1, 6], None).log_bf10[:, 1]).all()
    assert not simulator(population, CalendarLooks((1e-6, 5.0)), None).log_bf10[:, 0].any()
