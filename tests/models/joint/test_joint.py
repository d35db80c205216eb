import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bfcox
from bfcox.data.table import SurvivalTable
from bfcox.models.joint.stan_data import build_stan_data, cut_at_visits
from bfcox.models.joint.visits import Visits
from bfcox.sampling.stan.log_density import evaluate_log_density

MARKERS = ["a", "b", "c"]
REGRESSIONS = np.array([[0, 0.5, -0.3], [0, 0, 0.4], [0, 0, 0]])
LINE_MEAN = np.array([1, -1, 2, 0.1, 0, -0.1])
LINE_SD = np.array([1, 0.8, 1, 0.2, 0.15, 0.2])
NOISE_SD = np.array([0.5, 0.6, 0.7])
EFFECTS = {"arm": -0.6, "age": 0.03, "a": 0.5, "b": -0.6, "c": 0.3}
OPTIONS = {"time": "time", "event": "died", "markers": MARKERS, "visit": "day", "model": "joint"}


def simulate_visits(patients, days, seed):
    """Made-up daily visits from the model itself, with 30% of the marker values then erased."""
    rng = np.random.default_rng(seed)
    correlation = np.eye(6)
    correlation[0, 1] = correlation[1, 0] = 0.5
    lines = LINE_MEAN + LINE_SD * rng.multivariate_normal(np.zeros(6), correlation, patients)
    day = np.arange(days)
    structural = lines[:, None, :3] + day[:, None] * lines[:, None, 3:]
    structural += NOISE_SD * rng.normal(size=structural.shape)
    markers = structural @ np.linalg.inv(np.eye(3) - REGRESSIONS).T
    arm, age = rng.integers(2, size=patients), rng.normal(60, 10, patients)
    eta = (EFFECTS["arm"] * arm + EFFECTS["age"] * age)[:, None]
    eta = eta + markers @ [EFFECTS[name] for name in MARKERS]
    event_time = rng.exponential(days / np.exp(eta - eta.mean()))
    time = np.where(event_time < 1, day + event_time, days).min(axis=1)
    markers[rng.random(markers.shape) < 0.3] = np.nan
    frame = pd.DataFrame(markers.reshape(-1, 3), columns=MARKERS)
    fixed = {"id": range(patients), "arm": arm, "age": age, "time": time, "died": time < days}
    frame = frame.assign(
        day=np.tile(day, patients), **{k: np.repeat(v, days) for k, v in fixed.items()}
    )
    return frame[frame.day < frame.time]


def compute_z_scores(fit):
    truth = {"a: on b": 0.5, "a: on c": -0.3, "b: on c": 0.4, **EFFECTS}
    truth["correlation of a intercept and b intercept"] = 0.5
    for m, name in enumerate(MARKERS):
        truth[f"{name}: noise SD"] = NOISE_SD[m]
        for part, index in (("intercept", m), ("slope", m + 3)):
            truth[f"{name}: {part}"], truth[f"{name}: {part} SD"] = LINE_MEAN[index], LINE_SD[index]
    table = fit.to_frame().set_index("parameter")
    return (table["mean"] - pd.Series(truth).reindex(table.index, fill_value=0)) / table.sd


@pytest.fixture(scope="module")
def small_fit():
    return bfcox.fit(
        simulate_visits(150, 5, seed=1), **OPTIONS, arm="arm", covariates="age", ess=400
    )


def test_recovers_known_parameters_with_30_percent_missing(small_fit):
    errors = compute_z_scores(small_fit)
    assert len(errors) == 38 and errors.abs().max() < 3.5 and (errors**2).mean() < 2
    assert all(small_fit.parameters[name].sd < abs(EFFECTS[name]) / 2 for name in "ab")


def test_a_joint_fit_predicts_plots_and_converts(small_fit):
    assert (small_fit.n, list(small_fit.parameters)) == (150, list(EFFECTS))
    control, treated = small_fit.survival({"a": 1.5}, times=[3]).curves
    assert 0.1 < control.at_times.survival[0] < treated.at_times.survival[0] < 0.95
    assert small_fit.c_index > 0.65 and "a: slope SD" in str(small_fit)
    assert "c: noise SD" in small_fit.to_arviz().posterior
    low, high = small_fit.risk_groups().curves
    assert low.steps.survival[-1] > high.steps.survival[-1]


@pytest.mark.slow
def test_recovers_known_parameters_precisely_from_many_patients():
    fit = bfcox.fit(
        simulate_visits(1000, 6, seed=2), **OPTIONS, arm="arm", covariates="age", ess=400
    )
    errors = compute_z_scores(fit)
    print(fit, errors, sep="\n")
    assert errors.abs().max() < 3.5 and (errors**2).mean() < 2
    assert all(fit.parameters[name].sd < 0.06 for name in MARKERS)


@pytest.mark.slow
@pytest.mark.parametrize(("file", "visit"), [("daily", "day"), ("long", "time")])
def test_converges_on_the_covid_patients(shared, file, visit):
    data_directory = shared / "data/survival/worked_examples"
    fit = bfcox.fit(
        data_directory / "covid_yan375_patients.csv",
        model="joint",
        id="patient",
        time="followup",
        event="died",
        marker_file=data_directory / f"covid_yan375_{file}.csv",
        visit=visit,
        markers="ldh,lymphocyte_pct,hscrp",
    )
    print(fit)
    assert (fit.n, fit.events) == (375, 174) and fit.to_frame().ess.min() >= 2000
    assert fit.parameters["lymphocyte_pct"].upper < 0 < fit.parameters["ldh"].mean


class DenseModel:
    """Eight patients with two markers, and the model written out with full covariance matrices."""

    def __init__(self, missing):
        rng = np.random.default_rng(3)
        self.table = SurvivalTable(np.array([1.5, 2, 2, 2.2, 3, 3, 0.4, 2.9]), np.arange(8) != 4)
        patient = np.array([0, 0, 1, 1, 2, 3, 3, 3, 4, 4, 5, 5, 7])
        time = np.array([0, 1, 0.5, 1.7, 0, -1, 0, 2.1, 0, 2.5, 0.2, 1, 0])
        values = np.where(rng.random((13, 2)) < missing, np.nan, rng.normal(size=(13, 2)))
        self.visits = Visits(patient, time, values, ("a", "b"))
        self.spells = cut_at_visits(self.table, self.visits)
        self.data = build_stan_data(self.visits, self.spells, np.zeros((8, 0))) | {
            "increment_shape": self.spells.sets.events + 0.1,
            "increment_rate": 0.5,
            "covariate_prior": [0, 1, 0],
            "has_arm": 0,
            "components": 1,
            "arm_weight": [1],
            "arm_prior": [[0, 1, 0]],
        }
        gaps = self.data["spells"] @ (2 - self.data["measured"])
        self.latent = 4 * self.data["N_imputed"] + gaps

    def evaluate_density(self, point):
        """(the log density at z = 0 less constants, its squared gradient in z there)."""
        beta, regression, log_noise, mean, log_sd = np.split(point[:13], [2, 3, 5, 9])
        factor = np.eye(4)
        factor[1, :2] = np.tanh(point[13]), 1 / np.cosh(point[13])  # Stan's transform
        solve = np.linalg.inv([[1, -regression[0]], [0, 1]])
        spread = np.exp(log_sd)[:, None] * factor
        noise = solve @ np.diag(np.exp(2 * log_noise)) @ solve.T

        # Every visit of either kind, with two values each.
        keys = {
            (p, t): v
            for visits in (self.spells.visits, self.visits)
            for p, t, v in zip(visits.patient, visits.time, visits.values, strict=True)
        }
        patient, time = np.array(list(keys)).T
        x = np.ravel(list(keys.values()))
        design = np.vstack([np.hstack([solve, t * solve]) for t in time])
        same = np.kron(patient[:, None] == patient, np.ones((2, 2)))
        covariance = same * (design @ spread @ spread.T @ design.T) + np.kron(
            np.eye(len(time)), noise
        )
        observed, centre = ~np.isnan(x), design @ mean
        gain = covariance[:, observed] @ np.linalg.inv(covariance[np.ix_(observed, observed)])
        density = stats.multivariate_normal.logpdf(
            x[observed], centre[observed], covariance[np.ix_(observed, observed)]
        )
        rows = self.spells.table
        to_eta = np.kron(np.eye(len(time)), beta)[: len(rows)]
        eta = to_eta @ (centre + gain @ (x - centre)[observed])

        times = np.unique(rows.time[rows.event])[:, None]
        risks = np.exp(eta) * ((rows.start < times) & (times <= rows.time))
        shapes = (rows.event & (rows.time == times)).sum(axis=1) + 0.1
        density += eta[rows.event].sum() - shapes @ np.log(0.5 + risks.sum(axis=1))
        priors = np.concatenate([beta, regression, np.exp(log_noise), mean, np.exp(log_sd)])
        density += log_noise.sum() + log_sd.sum() - priors @ priors / 2
        score = (rows.event - shapes / (0.5 + risks.sum(axis=1)) @ risks) @ to_eta
        return density, score @ (covariance - gain @ covariance[observed]) @ score


@pytest.mark.parametrize("missing", [0.35, 0])
def test_the_program_computes_the_model_as_written(missing):
    dense, rng = DenseModel(missing), np.random.default_rng(4)
    assert missing or dense.data["schedules"] < 8  # two patients share theirs
    points = np.zeros((4, 19 + dense.latent))
    points[:, :13], points[:, 13] = rng.normal(0, 0.5, (4, 13)), 0.7
    expected, squared_gradients = np.array([dense.evaluate_density(point) for point in points]).T
    actual = evaluate_log_density("joint", dense.data, points)
    assert actual - actual[0] == pytest.approx(expected - expected[0], abs=1e-9)

    # The gradient in z tests the conditional covariance with which missing values are drawn.
    steps = 1e-5 * np.eye(points.shape[1])[19:]
    up, down = (
        evaluate_log_density("joint", dense.data, points[0] + sign * steps) for sign in (1, -1)
    )
    assert np.sum(((up - down) / 2e-5) ** 2) == pytest.approx(squared_gradients[0], rel=1e-6)
