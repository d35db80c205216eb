import html
import io
import re
import shlex

import numpy as np
import pytest
from matplotlib.figure import Figure

import bfcox
from tests.oracle import COLUMNS, simulate_trial

HOSTILE = "<script>alert(1)</script> $\\undefined{$ {{ 7*7 }} '; ls"
TRIAL = simulate_trial(31, n=150)


def test_the_page_is_self_contained_has_no_patient_rows_and_escapes_text(tmp_path, cli):
    trial = TRIAL.assign(
        arm=np.array(["usual", HOSTILE])[TRIAL.arm], id=[f"PT-{i}" for i in range(150)]
    )
    trial.rename(columns={"time": HOSTILE}).to_csv(tmp_path / "my trial.csv", index=False)
    options = {**COLUMNS, "time": HOSTILE, "control": "usual", "enrolled": "entry", "every": 20}
    options |= {"prior": ["t(0, 0.5, 3)", bfcox.prior("trials")], "where": {"site": [0, 1]}}
    page = bfcox.report(tmp_path / "my trial.csv", **options, output=tmp_path / "page.html").html
    assert "<script" not in page
    assert "PT-" not in page
    assert "{{ 7*7 }}" in page
    sources = re.findall(r'(?:src|href)="(.{20})', page)
    assert sources == ["data:image/svg+xml;b"] * 6

    command = shlex.split(html.unescape(re.search("<pre>(.*)</pre>", page)[1]))
    (tmp_path / "page.html").unlink()
    assert cli(*command[1:]).status == 0
    reproduced = (tmp_path / "page.html").read_text()
    assert re.findall("<tr.*", reproduced) == re.findall("<tr.*", page)


def test_arrays_are_omitted_from_the_command():
    page = bfcox.report(time=TRIAL.time, event=TRIAL.event, arm=TRIAL.arm).html
    assert "FILE --time time --event event --arm arm" in page


def test_without_dates_the_decision_is_that_of_all_the_data():
    trial = TRIAL.assign(
        arm=np.where(TRIAL.index < 40, TRIAL.time > TRIAL.time.median(), TRIAL.site == 0)
    )
    assert bfcox.monitor(trial, **COLUMNS, shuffle=False).decision == "H1"
    assert "each look" not in bfcox.report(trial, **COLUMNS).html
    result = bfcox.report(trial, **COLUMNS, shuffle=False, every=1)
    assert result.analysis.bf10 < 20
    assert result.decision == "continue"
    assert "replay" in result.html


@pytest.mark.parametrize(
    ("events", "words"), [("0", "once there is an event"), ("event * arm", "too one-sided")]
)
def test_a_page_is_made_when_there_is_no_estimate(events, words):
    assert words in bfcox.report(TRIAL.eval(f"event = {events}"), **COLUMNS).html


@pytest.mark.parametrize(
    "make",
    [
        lambda: bfcox.describe_prior("robust(0.7, 0.5, 0.98)"),
        lambda: bfcox.bayes_factor(TRIAL, **COLUMNS, equivalence="0.8,1.25", covariates="entry"),
        lambda: bfcox.bayes_factor(
            TRIAL.eval("event = event * arm"), **COLUMNS, prior="normal(0, 1e4)"
        ),
        lambda: bfcox.bayes_factor({"hr": [0.7, 2], "lower": [0.5, 1], "upper": [0.98, 4]}),
        lambda: bfcox.sensitivity(TRIAL, **COLUMNS, across_looks=True),
        lambda: bfcox.design(n=60, accrual=6, median=6, hr="1,0.5", every=20, runs=50),
    ],
)
def test_results_are_drawn_on_the_users_axes_and_shown_in_notebooks(make):
    result, figure = make(), Figure()
    ax = figure.add_subplot()
    assert bfcox.plot(result, ax) is ax
    figure.savefig(io.BytesIO())
    lines = [line for panel in figure.axes for line in panel.lines]
    assert lines
    assert all(np.isfinite(line.get_ydata()).all() for line in lines)
    assert html.unescape(result._repr_html_()) == f"<pre>{result}</pre>"


def test_a_large_adjusted_trial_defaults_to_sparse_looks_with_a_note():
    trial = simulate_trial(5, n=2500)
    trial["x"] = np.random.default_rng(0).normal(size=len(trial))
    options = {**COLUMNS, "enrolled": "entry", "covariates": "x"}
    result = bfcox.report(trial, **options)
    every = int(re.search(r"looked at after every (\d+) events", result.html)[1])
    expected = bfcox.monitor(trial, **options, every=every, looks=[trial.event.sum()])
    assert result.headline == expected.headline
    assert expected.looks[-1].events == trial.event.sum()


def test_undated_final_data_are_judged_after_the_earlier_planned_looks():
    trial = simulate_trial(8, n=400, hr=0.8)
    events = int(trial.event.sum())
    cox = bfcox.bayes_factor(trial, **COLUMNS).cox
    null = np.exp(cox.log_hr + 2.1 * cox.se)  # z = 2.1 passes one look's 1.96, and not 2.3
    rule = {"alternative": "less", "alpha": 0.025, "spending": "pocock", "null": null}
    result = bfcox.report(trial, **COLUMNS, **rule, looks=[events // 3, 2 * events // 3, events])
    assert result.decision == "inconclusive"
    assert "without crossing a boundary" in result.html
    assert result.error_control.alpha == 0.025


def test_page_1_gives_the_e_value_with_a_margin():
    page = bfcox.report(TRIAL, **COLUMNS, noninferiority=1.3).html
    first_page = page[: page.index("</section>")]
    assert " and E = " in first_page and "E-value" in first_page
