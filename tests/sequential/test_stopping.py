"""Boundaries against published programs, against algebra, and against simulated Normal scores."""

import math
import pickle

import numpy as np
import pytest
from scipy import stats

from bfcox.api.options.monitoring import TrialOptions
from bfcox.api.resolve.trial import resolve_comparison
from bfcox.audit_log.serialisation import deserialise_boundary
from bfcox.base.errors import InputError
from bfcox.base.results import to_json_value
from bfcox.evidence.periods import CoxEstimate
from bfcox.monitoring.rule import build_rule
from bfcox.sequential.crossing import find_root
from bfcox.sequential.decision import LookEvidence, LookHistory, decide_trial
from bfcox.sequential.estimation import compute_repeated_intervals, estimate_after_stopping
from bfcox.sequential.stopping import StoppingRule
from tests.reference import constant_thresholds, observed_events
from tests.reference.spending_designs import DESIGNS

OBF = {"alpha": 0.025, "spending": "obrien-fleming"}
LESS = {"alternative": "less"}


def make_rule(**options) -> StoppingRule:
    return build_rule(resolve_comparison(TrialOptions(**options)))


def get_column(boundaries, name):
    return np.array([getattr(boundary, name) for boundary in boundaries], dtype=float)


@pytest.mark.parametrize("expected", DESIGNS.values(), ids=DESIGNS)
def test_thirty_designs_match_rpact_and_gsdesign(expected):
    solved = make_rule(
        **LESS,
        alpha=0.025,
        spending=expected.spending,
        futility=expected.futility,
        power=0.9,
        binding=expected.binding,
    ).solve_planned_boundaries(expected.events)
    boundaries = solved.describe_boundaries()
    for name in ("z_upper", "z_lower", "alpha_spent", "hr_upper"):
        assert get_column(boundaries, name) == pytest.approx(
            getattr(expected, name), abs=1e-5, nan_ok=True
        )
    assert math.exp(solved.solve_detectable_log_hr(0.9)) == pytest.approx(0.7, abs=1e-6)
    cumulative_power = solved.compute_stopping_probabilities(math.log(0.7)).h1.cumsum()
    assert cumulative_power == pytest.approx(expected.cumulative_power, abs=1e-5)
    assert solved.compute_stopping_probabilities(0).h1.sum() == pytest.approx(
        expected.p_reject_h0, abs=1e-6
    )


@pytest.mark.parametrize(("spending", "case"), list(observed_events.Z_UPPER))
def test_thresholds_use_the_observed_event_counts(spending, case):
    plan = make_rule(**LESS, alpha=0.025, spending=spending, max_events=387)
    boundaries = plan.solve_boundaries(
        observed_events.OBSERVED_EVENTS[case], final=True
    ).describe_boundaries()
    expected_z = observed_events.Z_UPPER[spending, case]
    expected_alpha = observed_events.ALPHA_SPENT[spending, case]
    assert get_column(boundaries, "z_upper") == pytest.approx(expected_z, abs=1e-5)
    assert get_column(boundaries, "alpha_spent") == pytest.approx(expected_alpha, abs=1e-7)


def test_given_thresholds_match_the_analytic_design():
    expected = constant_thresholds
    solved = make_rule(**LESS).solve_planned_boundaries(range(40, 401, 40))
    assert get_column(solved.describe_boundaries(), "z_upper") == pytest.approx(
        expected.Z_UPPER, abs=1e-6
    )
    assert get_column(solved.describe_boundaries(), "z_lower") == pytest.approx(
        expected.Z_LOWER, abs=1e-6
    )
    for hr in (1, 0.75):
        crossing = solved.compute_stopping_probabilities(math.log(hr))
        assert crossing.h1.cumsum() == pytest.approx(expected.CUMULATIVE_P_H1[hr], abs=1e-5)
        assert crossing.h0.cumsum() == pytest.approx(expected.CUMULATIVE_P_H0[hr], abs=1e-5)


@pytest.mark.parametrize("alternative", ["less", "greater"])
def test_estimates_after_stopping_match_rpact(alternative):
    # rpact 4.4.0:
    # design <- getDesignGroupSequential(kMax = 3, alpha = 0.025, typeOfDesign = "asOF")
    # data <- getDataset(cumulativeEvents = c(129, 258), cumulativeLogRanks = c(-1.9, -2.8))
    # getAnalysisResults(design, data, directionUpper = FALSE)
    expected_intervals = np.array([[0.3723505047, 1.375443968], [0.5161540237, 0.9647063928]])
    expected_p = 0.002607396418
    expected_lower_median_upper = [0.5529386196, 0.7058387835, 0.901169702]

    events, z = np.array([129, 258]), np.array([-1.9, -2.8])
    power = 1 if alternative == "less" else -1
    errors = 2 / np.sqrt(events)
    estimates = list(map(CoxEstimate.from_log, power * z * errors, errors, strict=True))
    solved = make_rule(**OBF, alternative=alternative, max_events=387).solve_boundaries(events)
    log_bf10 = solved.z_scale.to_log_bf10(-z, events).tolist()
    intervals = compute_repeated_intervals(solved, estimates, 0.95, log_bf10)
    intervals = np.sort(np.array(intervals) ** power)
    assert intervals == pytest.approx(expected_intervals, abs=1e-5)
    result = estimate_after_stopping(solved, 1, estimates[1].log_hr, estimates[1].se, 0.95)
    assert result.p == pytest.approx(expected_p, abs=1e-7)
    assert sorted(x**power for x in (result.lower, result.hr, result.upper)) == pytest.approx(
        expected_lower_median_upper, abs=1e-4
    )


@pytest.mark.parametrize("log_hr", [-0.9, 0.9])
def test_a_stop_at_the_first_look_needs_no_adjustment(log_hr):
    solved = make_rule(alpha=0.05, spending="pocock", max_events=300).solve_boundaries([100])
    estimate = estimate_after_stopping(solved, 0, log_hr, 0.21, 0.9)
    assert np.log([estimate.lower, estimate.hr, estimate.upper]) == pytest.approx(
        stats.norm.ppf([0.05, 0.5, 0.95], log_hr, 0.21), abs=1e-6
    )
    assert estimate.p == pytest.approx(2 * stats.norm.sf(0.9 / 0.21), rel=1e-6)


def test_the_last_boundary_has_the_p_value_alpha():
    solved = make_rule(alpha=0.05, spending="obrien-fleming").solve_planned_boundaries(
        [100, 200, 300]
    )
    for sign in (1, -1):
        se = 2 / math.sqrt(300)
        estimate = estimate_after_stopping(
            solved, 2, sign * solved.boundaries[2].z_upper * se, se, 0.95
        )
        assert estimate.p == pytest.approx(0.05, abs=1e-6)
        assert (estimate.lower if sign == 1 else estimate.upper) == pytest.approx(1, abs=1e-6)


def test_two_looks_spend_alpha_by_the_bivariate_normal():
    first, second = get_column(
        make_rule(**LESS, **OBF).solve_planned_boundaries([90, 250]).boundaries, "z_upper"
    )
    rho = math.sqrt(90 / 250)
    p_continue = stats.multivariate_normal(cov=[[1, rho], [rho, 1]]).cdf([first, second])
    assert 1 - p_continue == pytest.approx(0.025, abs=2e-5)
    assert stats.norm.sf(first) == pytest.approx(2 * stats.norm.sf(stats.norm.isf(0.0125) / rho))


def test_a_threshold_is_the_normal_bayes_factor_at_its_z():
    solved = make_rule(
        **LESS, **OBF, allocation="2:1", prior="normal(0, 0.5)"
    ).solve_planned_boundaries([110, 330])
    for boundary in solved.describe_boundaries():
        ratio = boundary.events * 2 / 9 * 0.5**2  # of the data's information to the prior's
        shrunk = boundary.z_upper * math.sqrt(ratio / (1 + ratio))
        below = stats.norm.cdf(shrunk)
        assert boundary.upper == pytest.approx(
            2 * below * math.exp(shrunk**2 / 2) / (1 + ratio) ** 0.5
        )
        assert boundary.p_hr_below_1_upper == pytest.approx(below)


def test_two_sides_each_spend_half():
    two = (
        make_rule(alpha=0.05, spending="obrien-fleming")
        .solve_planned_boundaries([100, 200, 300])
        .describe_boundaries()
    )
    one = make_rule(**LESS, **OBF).solve_planned_boundaries([100, 200, 300]).describe_boundaries()
    assert get_column(two, "z_upper") == pytest.approx(get_column(one, "z_upper"), abs=1e-5)
    assert get_column(two, "z_upper_other") == pytest.approx(-get_column(one, "z_upper"), abs=1e-5)
    assert get_column(two, "p_upper") == pytest.approx(2 * get_column(one, "p_upper"), rel=1e-4)


def simulate_decisions(solved: StoppingRule, log_hr, runs=200_000):
    """Return the decision codes of simulated Normal scores, with interpolated Bayes factors."""
    scale, events = solved.z_scale, get_column(solved.boundaries, "events")
    steps = np.diff(scale.compute_information(events), prepend=0)
    noise = np.random.default_rng(1).normal(size=(runs, len(events)))
    estimates = (log_hr * steps + noise * np.sqrt(steps)).cumsum(axis=1) / steps.cumsum()
    z = scale.to_z(estimates, events)
    log_bf10 = np.empty_like(z)
    for look, count in enumerate(events):
        grid = np.linspace(z[:, look].min(), z[:, look].max(), 400)
        log_bf10[:, look] = np.interp(z[:, look], grid, scale.to_log_bf10(grid, count))
    return decide_trial(solved, LookHistory(), LookEvidence(events, log_bf10)).codes


@pytest.mark.parametrize(
    "options",
    [
        {"alternative": "greater", "prior": "cauchy(0, 0.3)", "allocation": 3},
        {"prior": "normal(-0.3, 0.15)"},
        {"prior": "normal(0.4, 0.1)", "null": 1.1},
        {"noninferiority": 1.3},
        {"noninferiority": 0.8, "prior": "trials"},
        {"null_interval": (0.9, 1.05)},
        {"null_interval": (0.9, 1.05), **LESS},
        {"equivalence": (0.7, 1.35)},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("spending", "futility", "binding"),
    [
        ("pocock", "hsd(-2)", True),
        pytest.param("hsd(-4)", "constant", False, marks=pytest.mark.slow),
        pytest.param("constant", "pocock", False, marks=pytest.mark.slow),
    ],
)
def test_every_kind_of_test_holds_its_error_rates(options, spending, futility, binding):
    solved = make_rule(
        **options, alpha=0.05, spending=spending, futility=futility, power=0.8, binding=binding
    ).solve_planned_boundaries([200, 450, 600])
    alpha_rule = solved if binding else solved.without_futility()
    errors = [
        (simulate_decisions(alpha_rule, edge) == 1).mean() for edge in solved.scale.null_edges
    ]
    assert max(errors) == pytest.approx(0.05, abs=0.002)
    assert (
        simulate_decisions(solved, solved.solve_detectable_log_hr(0.8)) == 1
    ).mean() == pytest.approx(0.8, abs=0.004)


@pytest.mark.parametrize("seed", range(8))
def test_any_looks_spend_alpha_and_keep_the_earlier_thresholds(seed):
    rng = np.random.default_rng(seed)
    events = np.sort(rng.integers(0, 400, rng.integers(2, 14)))  # some are equal
    plan = make_rule(**LESS, alpha=0.01, spending=f"hsd({rng.uniform(-8, 4)})", max_events=400)
    solved = plan.solve_boundaries(events, final=True)
    assert solved.compute_stopping_probabilities(0).h1.sum() == pytest.approx(0.01, abs=1e-7)
    saved = [
        deserialise_boundary(stored)
        for stored in to_json_value(plan.solve_boundaries(events[:-1]).describe_boundaries())
    ]
    resumed = pickle.loads(pickle.dumps(plan.solve_boundaries(events, final=True, used=saved)))
    assert get_column(resumed.boundaries, "upper") == pytest.approx(
        get_column(solved.boundaries, "upper")
    )


def test_an_amended_plan_spends_the_remaining_alpha():
    used = (
        make_rule(**LESS, alpha=0.025, spending="pocock", max_events=200)
        .solve_boundaries([100])
        .describe_boundaries()
    )
    amended = (
        make_rule(**LESS, **OBF, max_events=400)
        .solve_boundaries([100, 200, 400], used=used)
        .describe_boundaries()
    )
    assert amended[0] == used[0]
    assert amended[1].upper == math.inf  # more than its share is spent already
    assert amended[2].alpha_spent == pytest.approx(0.025, abs=1e-8)


def test_a_safety_look_spends_nothing_and_shows_only_harm():
    plan = make_rule(**LESS, **OBF, harm=10, max_events=300)
    with_safety = plan.solve_boundaries([100, 150, 300], safety=[False, True, False])
    first, safety, last = with_safety.boundaries
    assert (first, last) == plan.solve_boundaries([100, 300]).boundaries
    assert (safety.upper, safety.lower, safety.harm) == (math.inf, 0, 10)
    log_bf10, harm = np.array([[0, 50, 0], [0, -50, 0]]), np.array([[0, 0, 0], [0, 3, 0]])
    evidence = LookEvidence(np.array([100, 150, 300]), log_bf10, log_bf_harm=harm)
    assert decide_trial(with_safety, LookHistory(), evidence).codes.tolist() == [0, -2]


def test_harm_mirrors_benefit_under_a_symmetric_prior():
    solved = make_rule(**LESS, upper=10, lower="none", harm=10).solve_planned_boundaries(
        [50, 100, 200]
    )
    boundaries = solved.describe_boundaries()
    assert get_column(boundaries, "z_harm") == pytest.approx(
        -get_column(boundaries, "z_upper"), abs=1e-7
    )
    assert solved.compute_stopping_probabilities(0.3).harm == pytest.approx(
        solved.compute_stopping_probabilities(-0.3).h1, abs=1e-8
    )


def test_a_correction_solves_the_formula_at_its_own_level():
    corrected = make_rule(**LESS, **OBF, alpha_factor=0.5).solve_planned_boundaries([50, 100])
    plain = make_rule(**LESS, alpha=0.0125, spending="obrien-fleming").solve_planned_boundaries(
        [50, 100]
    )
    assert corrected.boundaries == plain.boundaries


def test_a_lower_threshold_counts_towards_alpha_only_if_binding():
    nonbinding_rule, binding_rule = (
        make_rule(**LESS, alpha=0.025, lower=1 / 3, binding=binding).solve_planned_boundaries(
            [100, 200, 300]
        )
        for binding in (False, True)
    )
    assert nonbinding_rule.without_futility().compute_stopping_probabilities(
        0
    ).h1.sum() == pytest.approx(0.025, abs=1e-7)
    assert binding_rule.compute_stopping_probabilities(0).h1.sum() == pytest.approx(0.025, abs=1e-7)
    assert binding_rule.upper < nonbinding_rule.upper


def test_lower_is_capped_at_upper_when_observed_events_make_them_cross():
    last = make_rule(**LESS, **OBF).solve_planned_boundaries([100, 200]).boundaries[-1].upper
    overrun = (
        make_rule(**LESS, **OBF, looks=[100, 200], lower=[0.1, last])
        .solve_boundaries([100, 260])
        .boundaries[-1]
    )
    assert overrun.lower == overrun.upper < last


def test_find_root_returns_the_root_or_the_nearer_bound():
    assert find_root(lambda x: math.expm1(5 * x) - 3, -9, 9, 8) == pytest.approx(math.log(4) / 5)
    assert find_root(lambda x: max(x - 2, -1), -50, 50, -40) == pytest.approx(2)
    assert (find_root(lambda x: x + 9, -1, 1), find_root(lambda x: x - 9, -1, 1)) == (-1, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"upper": "30,20"}, "2 thresholds for 3 looks"),
        ({"upper": "1,000"}, "Write 1000"),
        ({"upper": "9,9,9", "lower": "0.1,0.2"}, "--upper has 3 thresholds and --lower has 2"),
        ({"upper": "30,2,3", "lower": "0.1,2.5,3"}, "cross at look 2"),
        ({**OBF, "lower": "0.1,0.1,9"}, "cross at look 3"),
        ({**OBF, "upper": 20}, "only one"),
        ({"spending": "pocock"}, "needs --alpha"),
        ({"alpha": 0.025, "spending": "hsd"}, r"hsd\(-4\)"),
        ({**OBF, "futility": "pocock"}, "give --power"),
        ({**OBF, "futility": "pocock", "power": 0.9, "lower": 0.1}, "only one"),
        ({**OBF, "futility": "pocock", "power": 0.9, "futility_hr": 1}, "must lie in H1"),
        ({**OBF, "futility": "pocock", "power": 0.9, "equivalence": (0.9, 1.1)}, "more events"),
        ({"looks": None, "fractions": "0.5,0.4,1"}, "must rise"),
        ({"looks": None, "fractions": "50,100"}, "at most 1"),
        ({"looks": None, **OBF}, "give --max-events"),
        ({"looks": None, "alpha": 0.025, "max_events": 300}, "--looks, --fractions or --every"),
    ],
)
def test_invalid_rules_raise_actionable_errors(options, message):
    with pytest.raises(InputError, match=message):
        make_rule(**{"looks": "100,200,300"} | options).solve_boundaries([100, 200, 300])
