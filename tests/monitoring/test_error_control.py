"""Each decision holds the type I error that it claims. All data are simulated."""

import math

import numpy as np
import pandas as pd
import pytest

import bfcox

COLUMNS = {"enrolled": "entry", "time": "time", "event": "event", "arm": "arm"}
SPENDING = {"alternative": "less", "alpha": 0.025, "spending": "obrien-fleming"}


def simulate_trial(n=500, hr=1.0, seed=0, centre_count=1, centre_sd=0.0):
    """Control median 12. With several centres, whole centres are randomised."""
    rng = np.random.default_rng(seed)
    centre = np.arange(n) % centre_count
    arm = (centre if centre_count > 1 else np.arange(n)) % 2
    log_hazard = math.log(hr) * arm + rng.normal(0, centre_sd, centre_count)[centre]
    time = rng.exponential(12 / math.log(2) * np.exp(-log_hazard))
    entry = np.sort(rng.uniform(0, 12, n))
    columns = {"entry": entry, "time": np.minimum(time, 60 - entry), "event": time < 60 - entry}
    return pd.DataFrame(columns | {"arm": arm, "centre": centre, "pair": np.arange(n) // 2})


def write_plan(directory, **keys):
    path = directory / "plan.toml"
    lines = [f"{key} = {value!r}" for key, value in (COLUMNS | keys).items()]
    path.write_text("\n".join(["version = 2", *lines]))
    return path


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 0.05),
        ({"upper": 10, "noninferiority": 1.3}, 0.1),
        ({"upper": "none"}, 0),
        (SPENDING, 0.025),
    ],
)
def test_the_claim_follows_the_rule(options, expected):
    result = bfcox.monitor(simulate_trial(), **COLUMNS, **options, looks=[100, 200])
    assert result.to_dict()["error_control"]["alpha"] == expected
    assert result.error_control.reason in str(result)


def test_stated_thresholds_by_look_claim_what_they_spend():
    looks = {"looks": [100, 200, 300]}
    solved = bfcox.monitor(simulate_trial(), **COLUMNS, **SPENDING, **looks)
    thresholds = [look.upper for look in solved.looks]
    stated = bfcox.monitor(
        simulate_trial(), **COLUMNS, **looks, alternative="less", upper=thresholds
    )
    assert stated.error_control.alpha == pytest.approx(0.025, rel=1e-3)


def test_with_a_margin_the_e_value_must_pass_the_threshold_too():
    trial, looks = simulate_trial(hr=1.15, seed=0), {"every": 10, "max_events": 400}
    result = bfcox.monitor(trial, **COLUMNS, **looks, equivalence=[0.8, 1.25], lower="none")
    assert max(look.log_bf10 for look in result.looks) > math.log(20)
    assert result.decision == "inconclusive"
    edges = [
        bfcox.monitor(trial, **COLUMNS, **looks, null=null, alternative=side).looks[-1].log_bf10
        for null, side in ((0.8, "greater"), (1.25, "less"))
    ]
    assert result.looks[-1].log_e == pytest.approx(min(edges), abs=1e-8)


def test_a_plans_threshold_does_not_override_its_alpha(tmp_path):
    rule = {"alternative": "less", "looks": [100, 200, 300]}
    expected = bfcox.monitor(simulate_trial(), **COLUMNS, **rule, alpha=0.005).looks[0].upper
    plan = write_plan(tmp_path, **rule, alpha=0.005, upper=3)
    result = bfcox.monitor(simulate_trial(), plan=plan)
    assert [look.upper for look in result.looks] == pytest.approx([expected] * 3, rel=1e-3)
    assert result.error_control.alpha == 0.005


@pytest.mark.parametrize("spending", ["obrien-fleming", "constant"])
def test_calendar_looks_spend_by_the_events_seen(spending):
    dates = {"dates": [8, 12, 16], "expected_events": [200, 400, 600]}
    options = SPENDING | {"spending": spending, "lower": "none"}
    result = bfcox.monitor(simulate_trial(), **COLUMNS, **options, **dates)
    assert result.looks[-1].events < 300
    assert result.looks[-1].kind == "final"
    assert 0.015 < result.looks[-1].alpha_spent < 0.0255


def test_a_calendar_look_past_the_expected_events_says_that_alpha_is_spent():
    dates = {"dates": [16, 1000], "expected_events": [40, 80]}
    options = SPENDING | {"lower": "none"}
    result = bfcox.monitor(simulate_trial(), **COLUMNS, **options, **dates)
    assert result.looks[-1].alpha_spent == pytest.approx(0.025, abs=1e-4)
    assert "no later look can stop for H1" in result.headline


@pytest.mark.parametrize(
    "options", [SPENDING, {"alpha": 0.05}, {"alpha": 0.05, "spending": "pocock"}]
)
def test_each_prior_has_the_thresholds_that_it_has_alone(options):
    trial, priors = simulate_trial(hr=0.6), ["normal(0, 1)", "normal(-0.3, 0.2)"]
    call = {**COLUMNS, **options, "looks": [100, 200, 300], "lower": "none"}
    second = bfcox.monitor(trial, **call, prior=priors).trajectories[1].stopped_at
    expected = bfcox.monitor(trial, **call, prior=priors[1]).stopped_at
    assert second.number == expected.number
    assert second.upper == pytest.approx(expected.upper, rel=1e-3)


def test_harm_is_weighed_under_a_neutral_prior():
    call = {**COLUMNS, "alternative": "less", "harm": 20, "looks": [100], "lower": "none"}
    neutral = bfcox.monitor(simulate_trial(hr=2.5), **call)
    optimistic = bfcox.monitor(simulate_trial(hr=2.5), **call, prior="normal(-0.3, 0.15)")
    assert optimistic.decision == "harm"
    assert optimistic.looks[0].log_bf_harm == neutral.looks[0].log_bf_harm


def test_pairs_have_the_information_of_their_comparisons():
    trial = simulate_trial()
    result = bfcox.monitor(
        trial, **COLUMNS, **SPENDING, strata="pair", looks=[int(trial.event.sum())]
    )
    # A pair informs only through its first event, if the other patient is then at risk: 1/4 each.
    first = trial.loc[trial.groupby("pair").time.idxmin()]
    assert result.boundaries[0].effective_events == pytest.approx(first.event.sum(), rel=0.01)


def test_randomised_centres_widen_the_adjusted_interval():
    trial = simulate_trial(n=600, centre_count=20, centre_sd=0.6)
    result = bfcox.monitor(trial, **COLUMNS, **SPENDING, frailty="centre", looks=[400])
    # The variance of a difference of two means of ten centres, each with about 20 events.
    expected_se = math.sqrt(2 * (0.6**2 + 1 / 20) / 10)
    se = math.log(result.adjusted.upper / result.adjusted.lower) / (2 * 1.96)
    assert se == pytest.approx(expected_se, rel=0.3)
    assert result.boundaries[0].efficiency == pytest.approx(4 / 400 / se**2, rel=0.1)


def test_a_stop_for_futility_claims_no_evidence_for_h0():
    rule = {"futility": "pocock", "power": 0.9, "looks": [150, 300]}
    result = bfcox.monitor(simulate_trial(hr=1.2), **COLUMNS, **SPENDING, **rule)
    assert result.decision == "H0"
    assert result.headline.startswith("Stop for futility")
    labels = [line.get_label().split(":")[0] for line in bfcox.plot(result).lines]
    assert "Boundary for futility" in labels


@pytest.mark.parametrize("alternative", ["less", "greater", "two-sided"])
def test_an_interval_excludes_h0_exactly_where_its_boundary_is_crossed(alternative):
    options = SPENDING | {"alternative": alternative, "alpha": 0.2, "spending": "pocock"}
    for seed in range(6):
        trial = simulate_trial(n=80, seed=seed)
        for look in bfcox.monitor(trial, **COLUMNS, **options, every=10, max_events=60).looks:
            is_below, is_above = look.repeated_upper < 1, look.repeated_lower > 1
            excludes = {"less": is_below, "greater": is_above}.get(
                alternative, is_below or is_above
            )
            assert excludes == (look.log_bf10 >= math.log(look.upper))


def test_a_small_trial_with_fewer_treated_patients_holds_alpha():
    rule = SPENDING | {"spending": "pocock", "looks": [20, 40, 60], "alpha_factor": 1}
    design = bfcox.design(**rule, hr=1, allocation="1:2", n=90, accrual=12, median=12, runs=60_000)
    assert design.type_1_error.simulated < 1.1 * 0.025
