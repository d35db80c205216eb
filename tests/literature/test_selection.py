"""The estimates here are simulated."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import bfcox
from bfcox.literature.pooling.methods import compute_pseudo_weights
from bfcox.literature.pooling.selection import FINE_SCALES, SelectionPooling

Z = stats.norm.ppf(0.975)


def simulate_reports(count, reporting, exponent, seed=0):
    """True effects are t with 5 degrees of freedom, with an SD of 0.3 at 200 events."""
    rng = np.random.default_rng(seed)
    events = 200 * np.exp(rng.normal(0, 1, 10 * count))
    se = 2 / np.sqrt(events)
    sd = 0.3 * (200 / events) ** (exponent / 2)
    b = rng.normal(sd * rng.standard_t(5, len(se)) * np.sqrt(3 / 5), se)
    is_reported = (np.abs(b) > Z * se) | (rng.random(len(b)) < reporting)
    return b[is_reported][:count], se[is_reported][:count]


def make_table(b, se, **columns):
    limits = {"hr": np.exp(b), "lower": np.exp(b - Z * se), "upper": np.exp(b + Z * se)}
    return pd.DataFrame(limits | columns)


def make_pooling(b, se, events=None):
    return SelectionPooling(b, se, np.ones(len(b), dtype=bool), events)


@pytest.mark.parametrize(("reporting", "exponent"), [(1, 0), (0.3, 0), (1, 0.5), (0.45, 0.9)])
def test_known_selection_and_size_effects_are_recovered(reporting, exponent):
    b, se = simulate_reports(20_000, reporting, exponent)
    selection = make_pooling(b, se).fit_selection(np.ones(len(b)))
    assert selection.reporting == pytest.approx(reporting, rel=0.12)
    assert selection.mixture.exponent == pytest.approx(exponent, abs=0.05)
    for events in 50, 200, 800:
        true_sd = 0.3 * (200 / events) ** (exponent / 2)
        assert selection.mixture.build_prior(events).sd == pytest.approx(true_sd, rel=0.06)


@pytest.mark.parametrize("sd", [0.2, 0.24, 0.283, 0.336])
def test_normal_effects_of_any_width_are_not_taken_for_selection(sd):
    rng = np.random.default_rng(0)
    se = 0.15 * np.exp(rng.normal(0, 0.5, 10_000))
    b = rng.normal(0, np.hypot(sd * (se / 0.15) ** 0.8, se))
    selection = make_pooling(b, se).fit_selection(np.ones(len(b)))
    assert selection.reporting == pytest.approx(1, rel=0.12)
    assert selection.mixture.build_prior(4 / 0.15**2).sd == pytest.approx(sd, rel=0.04)


def test_the_fit_is_the_maximum_of_the_stated_likelihood():
    b, se = simulate_reports(150, 0.4, 0.6)
    weights, size = np.ones(len(b)), np.log(se) - np.log(se).mean()
    pseudo_weights = compute_pseudo_weights(b, se, weights, FINE_SCALES)

    def log_densities(g, w, proportions):
        sd = np.hypot(FINE_SCALES * np.exp(g * size)[:, None], se[:, None])
        power = 2 * stats.norm.sf(Z * se[:, None], 0, sd) @ proportions
        density = stats.norm.pdf(b[:, None], 0, sd) @ proportions * np.where(abs(b) < Z * se, w, 1)
        return np.log(density / (power + w * (1 - power)))

    def compute_loss(x):
        proportions = np.exp(x[2:]) / np.exp(x[2:]).sum()
        penalty = pseudo_weights @ np.log(proportions) - 2 * x[0] ** 2 - x[1] ** 2 / 2
        return -log_densities(x[0], np.exp(x[1]), proportions).sum() - penalty

    x = optimize.minimize(
        compute_loss, np.r_[0, 0, np.log(pseudo_weights)], method="L-BFGS-B", tol=1e-13
    ).x
    proportions = np.exp(x[2:]) / np.exp(x[2:]).sum()
    selection = make_pooling(b, se).fit_selection(weights)
    assert [selection.mixture.exponent, np.log(selection.reporting)] == pytest.approx(
        x[:2], abs=1e-3
    )
    assert selection.mixture.weights == pytest.approx(proportions, abs=1e-3)
    scores = make_pooling(b, se).compute_log_scores(weights, weights > 0)
    assert scores == pytest.approx(log_densities(x[0], np.exp(x[1]), proportions), abs=5e-3)


def test_one_step_gives_the_interval_of_full_refits():
    b, se = simulate_reports(500, 0.45, 0.9)
    method = make_pooling(b, se, events=600)
    rows = np.random.default_rng(1).multinomial(500, np.full(500, 1 / 500), 100).astype(float)
    stepped, refitted = method.build_refit(np.ones(500))(rows), [method.fit(row).sd for row in rows]
    ends = [0.025, 0.975]
    assert np.quantile(stepped, ends) == pytest.approx(np.quantile(refitted, ends), rel=0.04)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.floats(-5, 5), st.floats(0.01, 3)), min_size=1, max_size=8))
def test_signs_and_order_do_not_matter(rows):
    b, se = np.array(rows).T
    weights = np.ones(len(b))
    mirrored = make_pooling(-b[::-1], se[::-1], 300).fit(weights)
    assert mirrored.sd == pytest.approx(make_pooling(b, se, 300).fit(weights).sd, rel=1e-2)


def test_a_registry_s_results_are_not_taken_as_selected():
    published, posted = simulate_reports(1000, 0.25, 0), simulate_reports(2000, 1, 0, seed=1)
    both = pd.concat([make_table(*published, role=""), make_table(*posted, role="primary")])
    (pooled,) = bfcox.elicit(both.reset_index(), pooling="selection", bootstrap=0).priors
    assert pooled.selection.reporting == pytest.approx(0.25, abs=0.06)
    assert pooled.sd == pytest.approx(0.3, rel=0.08)
    assert pooled.scores.selection > pooled.scores.mixture


def test_the_saved_prior_is_for_the_planned_events(cli, tmp_path):
    source, saved = tmp_path / "estimates.csv", tmp_path / "prior.json"
    make_table(*simulate_reports(400, 0.5, 1)).to_csv(source, index=False)
    command = "elicit", source, "--pooling", "selection", "-o", saved
    small, large = (cli(*command, "--events", n, "--json").json["priors"][0] for n in (100, 400))
    exponent = large["selection"]["mixture"]["exponent"]
    assert small["sd"] / large["sd"] == pytest.approx(2**exponent, rel=1e-4)
    assert large["sd_interval"][0] < large["sd"] < large["sd_interval"][1] < small["sd"]
    assert bfcox.prior(saved).spec() == large["spec"]
    assert json.loads(saved.read_text())["priors"][0]["provenance"]["events"] == 400
    assert "outside the studies' sizes" in cli(*command, "--events", 10**6).out


@pytest.mark.parametrize("options", [{}, {"pooling": "mixture"}, {"analysis": "funnel"}])
def test_events_need_the_selection_model(options):
    with pytest.raises(bfcox.InputError, match="`events` needs"):
        bfcox.elicit(make_table(*simulate_reports(5, 1, 0)), events=300, **options)
