import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bfcox
from bfcox.api.options.analysis import AnalysisOptions
from bfcox.api.options.monitoring import TrialOptions
from bfcox.api.resolve.analysis import resolve_analysis
from bfcox.api.resolve.trial import resolve_comparison
from bfcox.base.keywords import translate_flags
from bfcox.monitoring.rule import build_rule
from bfcox.planning.assumptions import Assumptions
from bfcox.planning.populations import PlannedTrial
from bfcox.planning.simulation import Simulator
from bfcox.sequential.stopping import StoppingRule
from tests.cluster import cluster  # noqa: F401
from tests.oracle import COLUMNS

SMALL = {"n": 120, "accrual": 12, "median": 10, "looks": "20,40,60", "runs": 2000}
BASE_ASSUMPTIONS = Assumptions(120, 12.0, 1.0, (0.07,))


def as_frame(table, run):
    columns = {"time": table.time[run], "event": table.event[run], "arm": table.treated}
    return pd.DataFrame({**columns, "entry": table.calendar.enrolled[run]})


def simulate_runs(population, looks, runs, rule=None, **options):
    comparison = resolve_comparison(TrialOptions(**options))
    rule = (rule or build_rule(comparison)).solve_boundaries(looks)
    return Simulator(comparison.analysis, runs, 0, 1, None)(population, looks, rule)


def test_the_reference_scenario(cli):
    flags = "--n 600 --accrual 24 --median 12 --hr 1,0.75 --every 40 --max-events 400"
    result = cli("design", *flags.split(), "--alternative", "less", "--runs", 20000, "--json").json
    # From an independent program, also with 20,000 runs, and rounded as shown.
    expected = [(0.009, 0.182, 378.9), (0.517, 0.0002, 313.1)]
    for scenario, values in zip(result["scenarios"], expected, strict=True):
        for key, value in zip(("p_h1", "p_h0", "mean_events"), values, strict=True):
            assert abs(scenario[key] - value) < 3 * math.sqrt(2) * scenario["errors"][key]


def test_each_run_matches_monitor_on_the_same_patients():
    population = PlannedTrial(Assumptions(90, 12.0, 2.0, (0.2, 0.05), (3.0,), 0.03), math.log(0.4))
    options = {"prior": "cauchy(0, 0.5)", "noninferiority": 1.2}
    runs = simulate_runs(population, [10, 30, 55], 12, **options)
    table, _ = population.draw_trials(np.random.default_rng((0, 0, 0)), 12)
    assert np.isnan(runs.log_bf10).any()
    for run in range(12):
        real = bfcox.monitor(
            as_frame(table, run), **COLUMNS, enrolled="entry", looks="10,30,55", **options
        )
        reached = len(real.looks)
        assert runs.log_bf10[run, :reached] == pytest.approx([x.log_bf10 for x in real.looks])
        assert np.isnan(runs.log_bf10[run, reached:]).all()
        assert runs.patients[run, :reached].tolist() == [look.n for look in real.looks]
        undecided = "inconclusive" if reached == 3 else "continue"
        assert {1: "H1", -1: "H0", 0: undecided}[runs.decision[run]] == real.decision
        assert math.exp(runs.quantiles[run, 1]) == pytest.approx(real.analysis.posterior.lower)


def test_simulated_patients_follow_their_survival_function():
    assumptions = Assumptions(30_000, 5.0, 2.0, (0.3, 0.1), (2.0,), delay=1.0)
    table, _ = PlannedTrial(assumptions, math.log(0.5)).draw_trials(np.random.default_rng(1), 1)

    def control(t):
        return 0.3 * np.minimum(t, 2) + 0.1 * np.maximum(t - 2, 0)

    def treated(t):
        return np.where(t < 1, control(t), 0.3 + 0.5 * (control(t) - 0.3))

    assert table.treated.sum() == 20_000
    for arm, hazard in ((False, control), (True, treated)):
        assert stats.kstest(hazard(table.time[0, table.treated == arm]), "expon").pvalue > 0.001


def test_dropout_competes_with_the_events():
    # With equal rates of drop-out and of events, the events are Binomial(n, 1/2).
    result = bfcox.design(**SMALL, hr=1, dropout=(0.5, 10))
    assert result.scenarios[0].looks[-1].p_reachable == pytest.approx(
        stats.binom(120, 0.5).sf(59), abs=0.035
    )
    assert "not reached" in str(result)


def test_the_posterior_is_calibrated_despite_optional_stopping():
    prior = "normal(-0.2, 0.5)"
    (scenario,) = bfcox.design(
        **SMALL | {"runs": 8000}, design_prior=prior, prior=prior, upper=5
    ).scenarios
    assert abs(scenario.coverage - 0.95) < 3 * scenario.errors["coverage"]
    assert abs(scenario.bias) < 3 * scenario.errors["bias"]


def test_the_bayes_factor_at_stopping_matches_the_observed_odds():
    rule, ends = StoppingRule(6, 1 / 4), []
    for stream, effect in enumerate((0.0, bfcox.prior("normal(0, 1)"))):
        runs = Simulator(resolve_analysis(AnalysisOptions()), 8000, 0, None, None)(
            PlannedTrial(BASE_ASSUMPTIONS, effect), range(10, 81, 10), rule, stream
        )
        ends.append(runs.log_bf10[np.arange(8000), runs.last_look])
    log_bf10, from_h1 = np.concatenate(ends), np.repeat([0, 1], 8000)
    claimed = 1 / (1 + np.exp(-log_bf10))
    groups = np.digitize(log_bf10, np.log([1 / 4, 1 / 2, 6, 15, 50]))
    for group in range(6):
        p = claimed[groups == group]
        assert abs(from_h1[groups == group].sum() - p.sum()) < 3.5 * math.sqrt(p @ (1 - p))


def test_solved_threshold_and_events_meet_their_targets():
    options = {"n": 300, "accrual": 12, "median": 10, "looks": [100], "alternative": "less"}
    result = bfcox.design(**options, hr=[1, 0.6], alpha=0.025, power=0.8, runs=4000)
    null, effect = result.scenarios
    assert 0.014 < null.p_h1 < 0.03
    assert effect.p_h1 == pytest.approx(0.8, abs=0.04)
    # With one look this is a fixed test, for which Schoenfeld's formula gives 120 events.
    assert result.looks[-1] == pytest.approx(
        4 * (1.96 + 0.8416) ** 2 / math.log(0.6) ** 2, rel=0.12
    )


def test_results_do_not_depend_on_the_workers():
    def design(**options):
        return bfcox.design(**SMALL | {"runs": 5000}, hr=0.7, **options).to_dict()

    assert design(workers=1) == design(workers=2) == design() != design(seed=1)


def test_predictive_probabilities_average_to_the_designs():
    prior, shared = "normal(-0.4, 0.4)", {"alternative": "less", "upper": 10, "looks": [80]}
    table, _ = PlannedTrial(BASE_ASSUMPTIONS, bfcox.prior(prior)).draw_trials(
        np.random.default_rng(5), 150
    )
    predicted, happened = [], []
    for run in range(150):
        trial = {
            "data": as_frame(table, run),
            **COLUMNS,
            "enrolled": "entry",
            "prior": prior,
            **shared,
        }
        predicted.append(
            bfcox.design(**trial, cutoff=10, n=120, accrual=12, runs=100, seed=run)
            .scenarios[0]
            .p_h1
        )
        happened.append(bfcox.monitor(**trial).decision == "H1")
    p, happened = np.array(predicted), np.array(happened)
    for half in (p < np.median(p), p >= np.median(p)):
        assert abs((happened - p)[half].sum()) < 3 * math.sqrt(p[half] @ (1 - p[half]))
    assert np.corrcoef(p, happened)[0, 1] > 0.35


def test_prediction_keeps_the_interim_data_and_its_strata():
    columns = {"enrolled": "enrolled", "end": "ended", "event": "infection", "arm": "arm"}
    options = {**columns, "control": "placebo", "strata": "center", "alternative": "less"}
    result = bfcox.design(bfcox.example("cgd"), **options, n=128, looks="5,45", runs=200)
    assert result.looks == (45,)  # one more event can hardly undo a Bayes factor above 100
    assert result.scenarios[0].p_h1 > 0.95
    with pytest.raises(bfcox.InputError, match="state the unit of `accrual`"):
        bfcox.design(bfcox.example("cgd"), **options, n=150, accrual=7, looks=[50])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"looks": "200"}, "never reached with 120 patients"),
        ({"runs": 10**9}, "the limit is"),
        ({"n": 900_000, "runs": 10**6}, "Lower --runs"),
        ({"hazards": "0.1,0.2"}, "--median, or its --hazards"),
        ({"power": 0.8}, "at which H1"),
        ({"power": 0.99, "hr": 0.9}, "Raise --n"),
        ({"strata": "site"}, "no use without interim data"),
        ({"dropout": "10,12"}, "a share and a time"),
        ({"method": "bridge"}, "the exact Cox Bayes factor"),
        ({"min_events": 61}, "no trial could stop"),
    ],
)
def test_invalid_designs_raise_input_errors(options, message):
    with pytest.raises(bfcox.InputError, match=translate_flags(message)):
        bfcox.design(**SMALL | {"hr": 1} | options)


def test_dask_gives_the_local_result_even_when_a_worker_is_killed(cluster):  # noqa: F811
    options = SMALL | {"runs": 60_000, "hr": 0.7}
    with cluster.kill_busy_worker():
        remote = bfcox.design(**options, scheduler=cluster.address)
    assert remote.to_dict() == bfcox.design(**options).to_dict()
