import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bfcox
from bfcox.base.keywords import translate_flags
from bfcox.cox.classical.concordance import compute_concordance
from bfcox.cox.classical.wald import compute_chi_square_tail
from bfcox.cox.likelihood.risk_sets import build_risk_sets
from bfcox.data.table import SurvivalTable

COLUMNS = {"time": "time", "event": "event"}
SETTINGS = [
    (ties, strata, start)
    for ties in ("efron", "breslow")
    for strata in (None, "site")
    for start in (None, "entry")
]


def simulate_cohort(n=150, seed=0):
    """Heavily tied times, three groups, two sites and late entry."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "group": rng.choice(["a", "b", "c"], n),
            "age": rng.integers(50, 60, n),
            "site": rng.choice(["north", "south"], n),
            "event": rng.random(n) < 0.7,
        }
    )
    frame["time"] = np.ceil(rng.exponential(8 + 6 * (frame.group == "b")) * 55 / frame.age)
    frame["entry"] = np.floor(frame.time * rng.random(n) * (rng.random(n) < 0.4))
    return frame.astype({"event": int})


@pytest.fixture(scope="module")
def r_results(rscript, tmp_path_factory):
    file = tmp_path_factory.mktemp("r") / "made_up.csv"
    simulate_cohort().to_csv(file, index=False)
    calls = ",".join(
        f"summarise('{ties}', '{'+ strata(site)' * bool(strata)}', '{'entry,' * bool(start)}')"
        for ties, strata, start in SETTINGS
    )
    code = f"""
        library(survival); d <- read.csv('{file}')
        summarise <- function(ties, strata, start) {{
          model <- function(x) as.formula(paste('Surv(', start, 'time, event) ~', x))
          cox <- coxph(model(paste('age + group', strata)), d, ties = ties, x = TRUE)
          km <- survfit(model('group'), d); steps <- summary(km); zph <- cox.zph(cox, terms = FALSE)
          list(coef = coef(cox), se = sqrt(diag(vcov(cox))), ratio = 2 * diff(cox$loglik),
               c = cox$concordance, zph = cox.zph(cox)$table, residuals = colMeans(zph$y^2),
               steps = with(steps, cbind(time, n.risk, n.event, surv, lower, upper)),
               medians = steps$table[, c('median', '0.95LCL', '0.95UCL')],
               at = with(summary(km, times = c(4, 10.5)), cbind(n.risk, surv)),
               logrank = if (start == '') survdiff(model(paste('group', strata)), d)$chisq)
        }}
        cat(jsonlite::toJSON(list({calls}), digits = NA, auto_unbox = TRUE, na = 'null'))"""
    return dict(zip(SETTINGS, json.loads(rscript(code)), strict=True))


def as_approximate(values, rel=1e-6):
    return pytest.approx(np.array(values, dtype=float), rel=rel, nan_ok=True)


@pytest.mark.parametrize("dense_cells", [0, 10**6])
@pytest.mark.parametrize(("ties", "strata", "start"), SETTINGS)
def test_everything_agrees_with_r(r_results, ties, strata, start, dense_cells, monkeypatch):
    monkeypatch.setattr("bfcox.cox.classical.regression._MAX_DENSE_CELLS", dense_cells)
    r = r_results[ties, strata, start]
    result = bfcox.describe(
        simulate_cohort(),
        **COLUMNS,
        by="group",
        covariates="age",
        ties=ties,
        strata=strata,
        start=start,
        times=[4, 10.5],
    )
    table = result.cox.to_frame()
    assert list(table.term) == ["age", "group[b]", "group[c]"]
    assert as_approximate([r["coef"], r["se"]]) == table[["estimate", "se"]].to_numpy().T
    assert result.cox.likelihood_ratio.chi_square == pytest.approx(r["ratio"])

    ranking = result.cox.concordance
    assert [ranking.concordant, ranking.discordant, ranking.tied] == r["c"][:3]
    assert np.array([ranking.c_index, ranking.se]) == as_approximate(r["c"][5:])

    check = result.proportional_hazards
    assert check.to_frame()[["chi_square", "df", "p"]].to_numpy() == as_approximate(r["zph"], 1e-5)
    assert (check.residuals**2).mean(axis=0) == as_approximate(r["residuals"], 1e-5)

    curves = result.kaplan_meier.curves
    assert result.to_frame().drop(columns="group").to_numpy() == as_approximate(r["steps"], 1e-12)
    medians = [[c.median, c.median_lower, c.median_upper] for c in curves]
    assert np.array(medians) == as_approximate(r["medians"])
    at = np.hstack([[c.at_times.at_risk, c.at_times.survival] for c in curves]).T
    assert at[:, 1] == as_approximate(np.array(r["at"])[:, 1])
    if start is None:
        assert at[:, 0] == as_approximate(np.array(r["at"])[:, 0])
        assert result.log_rank.chi_square == pytest.approx(r["logrank"], rel=1e-10)


def test_the_lectures_four_patients():
    result = bfcox.describe(time=[300, 365, 150, 250], event=[1, 0, 1, 0], times="0,150,300,400")
    (curve,) = result.kaplan_meier.curves
    assert curve.at_times.survival == as_approximate([1, 3 / 4, 3 / 8, np.nan], 1e-15)
    assert list(curve.at_times.at_risk) == [4, 4, 2, 0]
    assert (curve.median, result.cox, result.log_rank) == (300, None, None)


def test_the_lectures_brain_cancer_table(shared, cli):
    result = cli(
        "describe",
        shared / "data/survival/worked_examples/braincancer.csv",
        *("--time", "time", "--event", "status", "--covariates", "sex,diagnosis,loc,ki,gtv,stereo"),
        *("--where", "diagnosis=Meningioma,LG glioma,HG glioma", "--drop-missing"),
        *("--reference", "diagnosis=Meningioma", "--json"),
    ).json["cox"]["coefficients"]
    assert {
        name: [round(row[key], 3) for key in ("estimate", "se", "z", "p")]
        for name, row in result.items()
    } == {
        "sex[Male]": [0.456, 0.396, 1.154, 0.249],
        "diagnosis[LG glioma]": [0.864, 0.641, 1.347, 0.178],
        "diagnosis[HG glioma]": [2.116, 0.470, 4.504, 0.000],
        "loc[Supratentorial]": [1.482, 1.105, 1.342, 0.180],
        "ki": [-0.048, 0.020, -2.406, 0.016],
        "gtv": [0.036, 0.026, 1.361, 0.173],
        "stereo[SRT]": [-0.475, 0.591, -0.803, 0.422],
    }


def test_the_median_is_the_midpoint_of_a_step_at_one_half():
    (curve,) = bfcox.describe(time=[1, 2, 4, 9], event=[1, 1, 1, 1]).kaplan_meier.curves
    assert curve.median == 3


rows = st.tuples(st.integers(0, 4), st.integers(1, 4), st.booleans(), *[st.integers(0, 3)] * 2)


@given(st.lists(rows, min_size=1, max_size=25))
def test_concordance_counts_every_pair(rows):
    start, length, event, stratum, risk = map(np.array, zip(*rows, strict=True))
    time = start + length
    table = SurvivalTable(time * 1.0, event, start=start * 1.0, stratum=stratum % 2)
    outlives = (time > time[:, None]) | (time == time[:, None]) & ~event
    pairs = event[:, None] & outlives & (start < time[:, None])
    pairs &= stratum % 2 == stratum[:, None] % 2
    order = np.sign(risk[:, None] - risk)[pairs]
    result = compute_concordance(build_risk_sets(table), risk * 1.0)
    assert [result.concordant, result.discordant, result.tied] == [
        sum(order == s) for s in (1, -1, 0)
    ]


def test_splitting_follow_up_into_intervals_changes_nothing():
    whole = simulate_cohort().assign(id=range(150), entry=0.0)
    halves = pd.concat(
        [whole.assign(time=whole.time / 2, event=0), whole.assign(entry=whole.time / 2)]
    )
    first, second = (
        bfcox.describe(frame, **COLUMNS, start="entry", by="group") for frame in (whole, halves)
    )
    assert str(first) == str(second).replace(str(second.flow), str(first.flow))


@given(st.integers(0, 99), st.sampled_from([1e-6, 365.25]))
def test_row_order_and_units_change_no_test(seed, factor):
    frame = simulate_cohort(60, seed)
    changed = frame.sample(frac=1, random_state=seed).eval(f"time = time * {factor}")
    changed["age"] /= factor

    def compute_statistics(frame):
        result = bfcox.describe(frame, **COLUMNS, by="group", covariates="age")
        tests = result.log_rank, result.cox.likelihood_ratio, result.proportional_hazards.overall
        return [result.c_index, *(test.chi_square for test in tests)]

    assert compute_statistics(changed) == pytest.approx(compute_statistics(frame), rel=1e-6)


@given(st.floats(0, 1000), st.integers(1, 200))
def test_chi_square_tail(statistic, df):
    assert compute_chi_square_tail(statistic, df) == pytest.approx(
        stats.chi2.sf(statistic, df), rel=1e-9
    )


def test_an_arm_without_events_has_curves_but_no_wald_statistics():
    result = bfcox.describe(time=[1, 2, 3, 4], event=[1, 1, 0, 0], arm=[0, 0, 1, 1])
    assert result.cox is None and "do not exist" in str(result) and "HR" not in str(result)
    assert result.log_rank.chi_square == pytest.approx((7 / 6) ** 2 / (1 / 4 + 2 / 9))


def test_no_events_at_all():
    result = bfcox.describe(time=[1, 2, 3, 4], event=[0, 0, 0, 0], arm=[0, 1, 0, 1])
    assert result.to_dict()["kaplan_meier"]["curves"][0]["median"] is None
    assert result.log_rank is None and result.to_frame().empty


def test_events_at_one_time_cannot_show_a_trend():
    result = bfcox.describe(time=[1, 1, 1, 2, 2], event=[1, 1, 1, 0, 0], arm=[0, 1, 1, 0, 1])
    assert result.proportional_hazards is None and "too few" in str(result)


def test_numbered_arms_carry_the_name_of_their_column():
    frame = pd.DataFrame({"time": [1, 2, 3, 4], "event": 1, "trt": [1, 2, 2, 1]})
    for arms, names in ([1, 2], ["trt = 2", "trt = 1"]), (["6-MP", "none"], ["none", "6-MP"]):
        named = frame.assign(trt=frame.trt.map(dict(enumerate(arms, 1))))
        result = bfcox.describe(named, time="time", event="event", arm="trt", control=arms[1])
        assert [curve.name for curve in result.kaplan_meier.curves] == names


def test_arms_are_crossed_with_groups():
    result = bfcox.describe(simulate_cohort(), **COLUMNS, arm="site", control="south", by="GROUP")
    names = [curve.name for curve in result.kaplan_meier.curves]
    assert names[:3] == ["a, south", "a, north", "b, south"] and result.log_rank.df == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "grop"}, "Did you mean 'group'"),
        ({"by": "group", "reference": "group=d"}, "no category 'd'"),
        ({"covariates": "age", "reference": "age=50"}, "`--categorical age`"),
        ({"reference": "group=a"}, "not among the covariates"),
        ({"times": "-1"}, "negative"),
        ({"ties": "exact"}, "--ties"),
        ({"frailty": "site"}, "Use `fit`"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(bfcox.InputError, match=translate_flags(message)):
        bfcox.describe(simulate_cohort(), **COLUMNS, **options)
