"""The open report is blind, and the closed one tells a committee what it needs."""

import base64
import html
import re
from pathlib import Path

import numpy as np
import pytest

import bfcox

CGD = bfcox.example("cgd")
PLAN = """version = 2
enrolled = "enrolled"
end = "ended"
time_unit = "days"
event = "infection"
arm = "arm"
control = "placebo"
alternative = "less"
looks = [11, 22, 33, 44]
n = 128
accrual = 205
median = 350
hr = 0.4
baseline = ["age", "sex"]
"""
SPENDING = """alpha = 0.025
spending = "obrien-fleming"
prior = ["normal(0, 1)", "sceptical(0.4)"]
subgroups = "sex"
horizon = 150
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def log_look(cutoff, trial=CGD, **options):
    return bfcox.monitor(trial, plan="plan.toml", log="log.json", cutoff=cutoff, **options)


def build_report(cutoff, trial=CGD, **options):
    return bfcox.report(trial, plan="plan.toml", log="log.json", cutoff=cutoff, **options)


def decode_images(page):
    """The page with its pictures' source in place of their addresses."""
    return re.sub(r"base64,([^\"]*)", lambda match: base64.b64decode(match[1]).decode(), page)


def test_the_open_report_is_invariant_to_permuting_the_arms():
    Path("plan.toml").write_text(PLAN + SPENDING)
    log_look("1989-02-17")
    result = build_report("1989-04-01", open=True)
    shuffled = CGD.assign(arm=np.random.default_rng(0).permutation(CGD.arm))
    assert build_report("1989-04-01", shuffled, open=True).html == result.html
    text = decode_images(result.html) + str(result) + str(result.to_dict())
    assert not re.search(
        r"placebo|interferon|hazard|bayes|\bBF(?!cox)|\bHR\b|\barms?\b", text, re.I
    )
    for expected in (
        "The next look, at 22 events",
        "where the plan has",
        "age, median",
        "last seen",
    ):
        assert expected in result.html


def test_the_open_report_pools_all_arms_if_comparisons_differ_in_arms():
    trial = CGD.assign(arm=np.where(CGD.arm == "placebo", "placebo", ["low", "high"] * 64))
    named = "[comparisons.{0}]\ntreated = '{0}'\n"
    Path("plan.toml").write_text(PLAN + named.format("low") + named.format("high"))
    page = bfcox.report(trial, plan="plan.toml", open=True).html
    assert page.count("<h2>Progress") == 1
    assert "<td>Events</td><td>44</td>" in page
    assert not re.search(r"\b(low|high|placebo)\b", page)
    for name in ("low", "high"):
        assert bfcox.report(trial, plan="plan.toml", open=True, comparison=name).html == page


def test_the_open_report_names_each_endpoint_of_several_arms():
    trial = CGD.assign(arm=np.where(CGD.arm == "placebo", "placebo", ["low", "high"] * 64))
    named = "[comparisons.{0}]\ntreated = '{0}'\nwhere = 'sex={1}'\n"
    Path("plan.toml").write_text(
        PLAN + named.format("low", "male") + named.format("high", "female")
    )
    page = bfcox.report(trial, plan="plan.toml", open=True).html
    assert re.findall("<h2>Progress: (.*)</h2>", page) == [
        "infection, where sex = male",
        "infection, where sex = female",
    ]


def test_the_closed_report_opens_with_the_boundary_and_the_hazard_ratio():
    Path("plan.toml").write_text(PLAN + SPENDING)
    log_look("1989-02-17")
    second = log_look("1989-05-17")
    page = build_report("1989-05-17").html
    opening = page[page.index("<body>") : page.index("</section>")]
    assert "No boundary has been crossed." in opening
    assert str(second.analysis.cox) in opening
    for expected in ("Since the last look", "Outlook", "sceptical(0.4)", "Restricted mean", "sex"):
        assert expected in page
    assert "oncology" not in page
    log_look("1990-01-17")
    assert "The efficacy boundary was crossed at look 3" in build_report("1990-01-17").html


def test_one_report_holds_every_comparison_and_states_the_total_alpha():
    alpha_tables = "[comparisons.everyone]\nalpha = 0.02\n[comparisons.boys]\nalpha = 0.005\n"
    boys = f"where = {{sex = '{CGD.sex.mode()[0]}'}}"
    Path("plan.toml").write_text(f'{PLAN}spending = "pocock"\n{alpha_tables}{boys}')
    log_look("1989-02-17", comparison="everyone")
    result = build_report("1989-02-17")
    assert [(comparison.name, comparison.alpha) for comparison in result.comparisons] == [
        ("everyone", 0.02),
        ("boys", 0.005),
    ]
    assert "a total alpha of 0.025" in result.html
    assert "not a logged look of this comparison" in result.html
    assert [comparison.error_control.alpha for comparison in result.comparisons] == [0.02, 0.005]
    assert result.to_dict()["error_control"]["alpha"] == 0.025


def test_page_1_and_methods_give_the_error_control_and_the_reason_for_an_early_end():
    Path("plan.toml").write_text(PLAN + SPENDING)
    log_look("1989-02-17")
    final = log_look("1989-05-17", final=True, reason="The funding ended")
    result = build_report("1989-05-17")
    assert result.error_control == final.error_control
    assert result.error_control.alpha is None
    page = html.unescape(result.html)
    for text in (page[: page.index("</section>")], page[page.index("<h2>Methods") :]):
        assert str(final.error_control) in text and "The funding ended" in text
    assert build_report("1989-05-17", open=True).to_dict()["error_control"] is None


def test_superseded_data_are_refused_even_if_they_are_a_look_of_another_comparison():
    comparisons = "[comparisons.first]\nalpha = 0.02\n[comparisons.second]\nalpha = 0.005\n"
    Path("plan.toml").write_text(f'{PLAN}spending = "pocock"\n{comparisons}')
    for name in ("first", "second"):
        log_look("1989-02-17", comparison=name)
    log_look("1989-02-20", comparison="second", corrects=1, reason="Wrong cutoff")
    with pytest.raises(bfcox.InputError, match="supersede"):
        build_report("1989-02-17")
