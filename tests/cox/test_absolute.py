"""Risks, restricted means, competing events and several arms."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bfcox

COLUMNS = {"time": "time", "event": "status", "arm": "arm"}


@pytest.fixture(scope="module")
def trials(shared):
    """Each with time, arm 0/1, and status: 0 censored, 1 the event, and more for other causes."""

    def read_trial(path):
        return pd.read_csv(shared / "data/survival" / path)

    pbc, veteran = (
        read_trial("trials/pbc.csv").dropna(subset="trt"),
        read_trial("trials/veteran.csv"),
    )
    colon = read_trial("trials/colon.csv").query("etype == 2 and rx != 'Lev'")
    gbsg, cgd = read_trial("trials/gbsg.csv"), read_trial("dated/cgd_first_infection.csv")
    pairs, byar = (
        read_trial("worked_examples/freireich_pairs.csv"),
        read_trial("dated/prostate_byar.csv"),
    )
    vascular = byar.status.str.contains("heart|vascular")
    deaths = [byar.status == "alive", byar.status.str.contains("prostatic"), vascular]
    columns = {
        "pbc": (pbc.time, pbc.status.map({0: 0, 2: 1, 1: 2}), pbc.trt == 1),
        "veteran": (veteran.time, veteran.status, veteran.trt == 2),
        "colon_death": (colon.time, colon.status, colon.rx != "Obs"),
        "gbsg": (gbsg.rfstime, gbsg.status, gbsg.hormon),
        "cgd": (cgd.time, cgd.event, cgd.arm),
        "freireich": (pairs.time, pairs.event, pairs.arm == "6-MP"),
        "byar": (byar.dtime, np.select(deaths, [0, 1, 2], 3), byar.rx.str.contains("1.0|5.0")),
    }
    return {
        name: pd.DataFrame({"time": time, "status": status, "arm": arm.astype(int)})
        for name, (time, status, arm) in columns.items()
    }


def read_reference(shared, name):
    return pd.read_csv(shared / "reference" / name).itertuples()


def describe_with_competing(trial, cause=1, **options):
    others = sorted(set(trial.status) - {0, cause})
    return bfcox.describe(trial, **COLUMNS, event_value=cause, competing=others, **options)


# The treated arm's RMST, and the difference with its SE and lower limit, from survRM2 1.0-4:
# rmst2(time, event, treated, tau = horizon)
# The risk difference and its Greenwood SE, from survival 3.5-3. A curve at 0 adds no variance:
# summary(survfit(Surv(time, event) ~ treated), times = horizon)
@pytest.mark.parametrize(
    ("name", "horizon", "expected_rmst", "expected_risk"),
    [
        ("cgd", 180, [173.5795043, 25.4027321, 7.8567099, 10.0038636], [-0.168874927, 0.068844257]),
        (
            "cgd",
            300,
            [273.2584571, 47.3207004, 15.2501309, 17.4309931],
            [-0.264633486, 0.094105119],
        ),
        ("freireich", 10, [9.2773109, 2.6582633, 0.8025491, 1.085296], [-0.371988796, 0.143224106]),
        (
            "freireich",
            23,
            [17.9092437, 9.242577, 2.0759582, 5.1737737],
            [-0.448179272, 0.134591457],
        ),
    ],
)
def test_reference_absolute_effects_of_the_examples(name, horizon, expected_rmst, expected_risk):
    columns = {
        "cgd": {"time": "days", "event": "infection"},
        "freireich": {"time": "weeks", "event": "relapse"},
    }
    result = bfcox.describe(
        bfcox.example(name), **columns[name], arm="arm", control="placebo", horizon=horizon
    ).absolute
    rmst = [result.rmst_treated, result.rmst_difference, result.rmst_se, result.rmst_lower]
    assert rmst == pytest.approx(expected_rmst)
    assert [result.risk_difference, result.risk_se] == pytest.approx(expected_risk)
    assert result.nnt == pytest.approx(1 / abs(expected_risk[0]))


def test_reference_restricted_means_and_risks(shared, trials):
    means, risks = read_reference(shared, "rmst.csv"), read_reference(shared, "milestone.csv")
    for mean, risk in zip(means, risks, strict=True):
        trial = trials[mean.data].assign(status=lambda t: t.status == 1)
        result = bfcox.describe(trial, **COLUMNS, horizon=mean.tau).absolute
        assert [result.rmst_treated, result.rmst_difference, result.rmst_se, result.rmst_lower] == (
            pytest.approx([mean.rmst_treated, mean.difference, mean.se_difference, mean.lower])
        )
        assert result.risk_difference == pytest.approx(-risk.difference)
        assert result.nnt == pytest.approx(1 / abs(risk.difference))
        assert result.risk_se == pytest.approx(
            np.nan_to_num(risk.se_difference, nan=risk.se_treated)
        )


def test_reference_cumulative_incidences(shared, trials):
    for row in read_reference(shared, "cumulative_incidence.csv"):
        time = max(row.time, 1e-9)
        result = describe_with_competing(trials[row.data], row.cause, horizon=time, times=time)
        (risk,) = (
            r for r in result.incidence if (r.arm, r.cause) == (f"{row.arm}", f"{row.cause}")
        )
        assert [risk.estimate, risk.se] == pytest.approx([row.cif, row.se_survival_ij], abs=1e-9)
        curve = result.kaplan_meier.curves[row.arm].at_times
        assert 1 - curve.survival[0] == pytest.approx(row.cif, abs=1e-9)
        if row.cif:
            upper = row.cif * np.exp(1.959964 * row.se_survival_ij / row.cif)
            assert 1 - curve.lower[0] == pytest.approx(upper, abs=1e-7)


def test_reference_cause_specific_models(shared, trials):
    for row in read_reference(shared, "competing_risks.csv"):
        if row.model.startswith("cause_specific"):
            result = describe_with_competing(
                trials[row.data], row.cause, ties=row.model.split("_")[-1]
            )
            arm = result.cox.coefficients["arm"]
            assert [arm.estimate, arm.se] == pytest.approx([row.coef, row.se], abs=1e-7)
            assert "cause-specific" in str(result)


def test_reference_three_arms(shared):
    colon = shared / "data/survival/trials/colon.csv"
    for row in read_reference(shared, "cox_three_arms.csv"):
        result = bfcox.describe(
            colon,
            **COLUMNS | {"arm": "rx"},
            control="Obs",
            where={"etype": 2 if "death" in row.fit else 1},
            strata="node4" if "node4" in row.fit else None,
            horizon=1826,
        )
        effect = result.cox.coefficients[f"rx[{row.term[2:]}]"]
        assert [effect.estimate, effect.se] == pytest.approx([row.coef, row.se], abs=1e-7)
        assert result.cox.likelihood_ratio.chi_square == pytest.approx(row.lr_chisq_vs_reduced)
        assert [(contrast.treated, contrast.control) for contrast in result.contrasts] == [
            ("Lev", "Obs"),
            ("Lev+5FU", "Obs"),
        ]


@given(st.integers(0, 10**6), st.integers(4, 60))
def test_without_censoring_risks_are_proportions_and_means_are_averages(seed, n):
    rng = np.random.default_rng(seed)
    status = np.append([1, 2], rng.integers(1, 3, n - 2))
    trial = pd.DataFrame({"time": rng.integers(0, 9, n), "status": status, "arm": np.arange(n) % 2})
    result = describe_with_competing(trial, horizon=5)
    for risk in result.incidence:
        arm_rows = trial[trial.arm == int(risk.arm)]
        proportion = ((arm_rows.status == int(risk.cause)) & (arm_rows.time <= 5)).mean()
        assert risk.estimate == pytest.approx(proportion)
        assert risk.se == pytest.approx(
            np.sqrt(proportion * (1 - proportion) / len(arm_rows)), abs=1e-7
        )
    lost = ((trial.status == 1) * (5 - trial.time).clip(lower=0)).groupby(trial.arm)
    assert result.absolute.rmst_difference == pytest.approx(-lost.mean().diff()[1], abs=1e-12)
    expected = np.sqrt((lost.var(ddof=0) / lost.size()).sum())
    assert result.absolute.rmst_se == pytest.approx(expected, abs=1e-7)


def test_a_horizon_beyond_follow_up_is_named():
    trial = {"time": [1, 2, 3, 9], "status": [1, 0, 1, 0], "arm": [0, 0, 1, 1]}
    with pytest.raises(bfcox.InputError, match="`horizon` 5 is beyond the follow-up of '0'"):
        bfcox.describe(trial, **COLUMNS, horizon=5)


def test_median_follow_up_is_not_shortened_by_events():
    trial = {"time": [1, 1, 1, 1, 8, 10, 12], "status": [1, 1, 1, 1, 0, 0, 0]}
    assert bfcox.describe(trial, time="time", event="status").median_follow_up == 10
