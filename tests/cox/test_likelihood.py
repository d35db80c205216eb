import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bfcox.cox.likelihood.partial import build_partial_likelihood, maximize_likelihood
from bfcox.cox.likelihood.risk_sets import build_risk_sets
from bfcox.data.table import SurvivalTable
from tests.regressions import compute_cox_log_likelihood, list_risk_sets, simulate_table, tables

TIES = st.sampled_from(["efron", "breslow"])


def build_table(time, event, **columns):
    arrays = {name: np.array(values) for name, values in columns.items()}
    return SurvivalTable(np.array(time, float), np.array(event, bool), **arrays)


@given(tables)
def test_risk_sets_hold_the_listed_rows(table):
    sets, listed = build_risk_sets(table), list(list_risk_sets(table))
    assert len(sets) == len(listed)
    for k, (stratum, time, at_risk, failing) in enumerate(listed):
        assert (sets.stratum[k], sets.time[k], sets.events[k]) == (stratum, time, failing.sum())
        assert np.array_equal((sets.first <= k) & (k < sets.stop), at_risk)
        assert sets.count_at_risk(table.treated)[k] == (at_risk & table.treated).sum()
        assert sets.count_events(table.treated)[k] == (failing & table.treated).sum()


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_times_that_differ_by_rounding_are_equal(unit):
    below, above = 0.3 * unit * (1 - 1e-13), 0.3 * unit * (1 + 1e-13)
    time = [0.3 * unit, above, below, unit, 0.3 * unit * (1 + 1e-8)]
    sets = build_risk_sets(build_table(time, [1, 1, 0, 0, 1], start=[0, 0, 0, below, 0]))
    assert sets.events.tolist() == [2, 1]
    assert sets.count_at_risk().tolist() == [
        4,
        2,
    ]  # with the censored row, without the entering one


def test_an_event_at_time_zero_is_kept():
    assert build_risk_sets(build_table([0, 0, 1], [1, 0, 1])).count_at_risk().tolist() == [3, 1]


@given(tables, TIES, st.sampled_from([1, 40, 3000]))
def test_likelihood_equals_the_listed_form_however_large_eta_is(table, ties, size):
    eta = size * np.random.default_rng(0).normal(size=(len(table), 3))
    actual = build_partial_likelihood(build_risk_sets(table), ties)(eta)
    assert actual == pytest.approx(compute_cox_log_likelihood(table, eta, ties), abs=1e-12 * size)


@given(tables, TIES, st.sampled_from([1, 40, 3000]), st.integers(1, 5))
def test_pooling_the_rows_that_share_an_eta_changes_nothing(table, ties, size, label_count):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, label_count, len(table))
    eta = size * rng.normal(size=(labels.max() + 1, 3))
    actual = build_partial_likelihood(build_risk_sets(table), ties).pool_rows(labels)(eta)
    assert actual == pytest.approx(
        compute_cox_log_likelihood(table, eta[labels], ties), abs=1e-12 * size
    )


def test_rows_not_yet_entered_cause_no_cancellation():
    table = build_table([1, 2, 9], [1, 0, 0], start=[0, 0, 5])
    actual = build_partial_likelihood(build_risk_sets(table), "efron")(
        np.array([[0.0], [0.0], [60.0]])
    )
    assert actual == pytest.approx(-np.log(2), abs=1e-15)


@given(tables, TIES)
def test_derivatives_equal_finite_differences(table, ties):
    rng, step = np.random.default_rng(1), 1e-5
    design, beta = rng.normal(size=(len(table), 2)), rng.normal(size=2)
    likelihood = build_partial_likelihood(build_risk_sets(table), ties)
    derivatives = likelihood.compute_derivatives(design @ beta, design)
    assert derivatives.value == pytest.approx(likelihood(design @ beta[:, None])[0], abs=1e-10)
    for j, shift in enumerate(step * np.eye(2)):
        up, down = (
            likelihood.compute_derivatives(design @ (beta + s), design) for s in (shift, -shift)
        )
        assert derivatives.gradient[j] == pytest.approx(
            (up.value - down.value) / (2 * step), abs=1e-6
        )
        assert derivatives.information[j] == pytest.approx(
            (down.gradient - up.gradient) / (2 * step), abs=1e-6
        )


def test_the_six_patients_of_survivals_validation_suite():
    sets = build_risk_sets(build_table([1, 1, 6, 6, 8, 9], [1, 0, 1, 1, 0, 1]))
    x = np.array([[1.0], [1], [1], [0], [0], [0]])
    breslow, efron = (
        maximize_likelihood(build_partial_likelihood(sets, ties), x)
        for ties in ("breslow", "efron")
    )
    assert breslow.coefficients == pytest.approx(np.log((3 + np.sqrt(33)) / 2), abs=1e-12)
    assert efron.coefficients == pytest.approx(1.676857, abs=1e-6)
    assert efron.log_likelihood == pytest.approx(-3.358975, abs=1e-6)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_maximum_equals_coxph(rscript, tmp_path, ties):
    table = simulate_table(3, 150, covariates=2, strata=3, late=True, grid=20)
    design = np.column_stack([table.treated, table.build_design_matrix()[0]])
    columns = {name: getattr(table, name) for name in ("start", "time", "event", "stratum")}
    frame = pd.DataFrame(design, columns=["a", "b", "c"]).assign(**columns).astype(float)
    frame.to_csv(tmp_path / "made_up.csv")
    r_output = rscript(
        f"library(survival); f <- coxph(Surv(start, time, event) ~ a + b + c + strata(stratum),"
        f" read.csv('{tmp_path / 'made_up.csv'}'), ties = '{ties}', eps = 1e-11);"
        " cat(jsonlite::toJSON(c(coef(f), vcov(f), f$loglik[2]), digits = NA))"
    )
    actual = maximize_likelihood(build_partial_likelihood(build_risk_sets(table), ties), design)
    actual_values = [*actual.coefficients, *actual.covariance.ravel(), actual.log_likelihood]
    assert actual_values == pytest.approx(json.loads(r_output), rel=1e-6)


@pytest.mark.parametrize(
    "columns",
    [
        [[1, 1, 1, 0, 0, 0]],
        [[6, 5, 4, 3, 2, 1]],
        [[1] * 6],
        [[1, 0, 1, 0, 0, 1], [0, 2, 0, 2, 2, 0]],
    ],
    ids=["separated", "ordered", "constant", "collinear"],
)
def test_no_maximum_is_reported_as_none(columns):
    likelihood = build_partial_likelihood(
        build_risk_sets(build_table(range(1, 7), [1] * 6)), "efron"
    )
    assert maximize_likelihood(likelihood, np.array(columns, float).T) is None
