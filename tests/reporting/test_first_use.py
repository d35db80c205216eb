"""What a first user meets in messages, plots and pages."""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import bfcox

CGD = bfcox.example("cgd")
COLUMNS = {
    "enrolled": "enrolled", "end": "ended", "event": "infection", "arm": "arm",
    "control": "placebo", "alternative": "less",
}  # fmt: skip
PLAN = "".join(f'{key} = "{value}"\n' for key, value in COLUMNS.items())
PLAN += 'looks = [20, 44]\nalpha = 0.025\nspending = "pocock"\n'
LOGGED = {"plan": "plan.toml", "log": "log.json"}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("plan.toml").write_text(PLAN)


def draw_result(result, kind=None, size=(9.3, 4.2)):
    return bfcox.plot(result, Figure(size, layout="constrained").add_subplot(), kind)


def test_look_numbers_agree_and_an_omitted_cutoff_is_reported():
    bfcox.monitor(CGD, **LOGGED, cutoff="1989-01-01", safety=True)
    bfcox.monitor(CGD, **LOGGED, cutoff="1989-05-17")
    assert "those of look 2," in bfcox.sensitivity(CGD, **LOGGED, cutoff="1989-05-17").headline
    with pytest.raises(bfcox.InputError, match='cutoff="1989-05-17"'):
        bfcox.report(CGD, **LOGGED)


def test_a_stop_for_harm_is_drawn_past_its_own_boundary():
    result = bfcox.monitor(CGD, **COLUMNS | {"control": "interferon"}, harm=10, looks=[20, 44])
    lines = {
        line.get_label(): line.get_ydata() for line in draw_result(result).figure.axes[-1].lines
    }
    assert lines["Boundary for harm"][0] == math.log(10)
    assert lines["Stop for harm"][0] == result.stopped_at.log_bf_harm > math.log(10)


def test_a_plot_names_keywords_and_has_no_empty_panel():
    design = bfcox.design(hr=0.5, alternative="less", looks=[100, 200], runs=0)
    assert [ax.get_visible() for ax in draw_result(design).figure.axes] == [True]
    for kind, message in (("nope", "`kind` must be"), ("power", "several `hr`")):
        with pytest.raises(bfcox.InputError, match=message):
            draw_result(design, kind)


def test_ticks_of_a_narrow_panel_do_not_overlap():
    figure = draw_result(bfcox.sensitivity(hr=0.5, ci=(0.4, 0.625)), "priors").figure
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[-1].get_xticklabels()]
    assert all(left.x1 < right.x0 for left, right in itertools.pairwise(boxes))


def test_a_continuous_subgroup_column_is_rejected():
    trial = CGD.assign(fev=np.arange(len(CGD)) % 20 * 3.2)
    with pytest.raises(bfcox.InputError, match="holds 20 measured values"):
        bfcox.sensitivity(trial, **COLUMNS, subgroups="fev")


def test_a_report_before_any_event_has_no_empty_analyses():
    page = bfcox.report(CGD, **COLUMNS, cutoff="1988-09-01", subgroups="sex").html
    assert "once there is an event" in page and "Progress" in page
    assert "Subgroups" not in page and "Sensitivity" not in page


def test_a_look_that_is_due_but_not_logged_is_not_called_unreached():
    named = '[comparisons.{0}]\nwhere = "sex={0}"\nupper = 20\nlooks = [2, 40]\n'
    shared = PLAN.partition("looks")[0]
    Path("plan.toml").write_text(shared + named.format("male") + named.format("female"))
    bfcox.monitor(CGD, **LOGGED, comparison="male")
    unlogged = bfcox.report(CGD, **LOGGED).comparisons[1]
    assert unlogged.headline == "Continue: no look has been logged."


def test_blank_outcomes_beside_one_value_are_not_to_be_dropped():
    trial = CGD.assign(infection=CGD.infection.map({1: "infected", 0: None}))
    with pytest.raises(bfcox.InputError, match="a blank may mean no event"):
        bfcox.bayes_factor(trial, **COLUMNS, event_value="infected")


def test_curve_title_marks_an_adjusted_hazard_ratio():
    columns = {"time": "days", "time_unit": "days", "event": "infection", "arm": "arm"}
    ax = draw_result(bfcox.describe(CGD, **columns, control="placebo", covariates="age"))
    assert ax.get_title("left").startswith("Adjusted hazard ratio")
    assert ax.get_xlabel() == "days"
