import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import bfcox

INVALID_MATHTEXT = r"$\nosuch{ _x$"
COLUMNS = {"time": "time", "event": "event"}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    columns = {"time": rng.exponential(size=80), "event": rng.random(80) < 0.8}
    return pd.DataFrame(
        {**columns, INVALID_MATHTEXT: rng.normal(size=80), "group": [INVALID_MATHTEXT, "_b"] * 40}
    )


def render_plot(result, kind=None):
    ax = bfcox.plot(result, Figure().add_subplot(), kind)
    ax.figure.draw_without_rendering()  # fails if a label is read as mathematics
    return ax


def test_kaplan_meier_plot_shows_the_curves_and_numbers_at_risk(frame):
    result = bfcox.describe(frame, **COLUMNS, by="group")
    ax = render_plot(result)
    for line, curve in zip(ax.lines, result.kaplan_meier.curves, strict=True):
        assert list(line.get_ydata()[1:-1]) == list(curve.steps.survival)
    assert len(ax.get_legend().texts) == 2 and "Log-rank" in ax.get_title("left")
    assert [text.get_text() for text in ax.texts].count("40") == 2


def test_hazard_plot_follows_a_changing_effect():
    rng = np.random.default_rng(1)
    arm = np.arange(2000) % 2
    result = bfcox.describe(time=rng.weibull(1 + arm), event=np.ones(2000), arm=arm)
    trend = render_plot(result, "hazards").lines[1].get_ydata()
    assert trend[0] < -0.5 and trend[-1] > 0.5  # it is log(2 t)
    assert result.proportional_hazards.overall.p < 1e-10


def test_forest_plots_show_the_estimates(frame):
    ordinary = bfcox.describe(frame, **COLUMNS, covariates=[INVALID_MATHTEXT])
    assert render_plot(ordinary, "forest").lines[0].get_xdata() == pytest.approx(
        [ordinary.cox.coefficients[INVALID_MATHTEXT].estimate]
    )
    fit = bfcox.fit(frame, **COLUMNS, covariates=[INVALID_MATHTEXT])
    assert render_plot(fit).lines[0].get_xdata() == pytest.approx(
        [fit.parameters[INVALID_MATHTEXT].median]
    )


@pytest.mark.parametrize("model", ["cox", "weibull"])
@pytest.mark.parametrize("kind", ["survival", "risk-groups"])
def test_a_fit_draws_non_increasing_curves(frame, model, kind):
    fit = bfcox.fit(
        frame, **COLUMNS, arm="group", control="_b", covariates=[INVALID_MATHTEXT], model=model
    )
    lines = render_plot(fit, kind).lines
    assert len(lines) == 2 and all(np.all(np.diff(line.get_ydata()) <= 0) for line in lines)


def test_a_hazard_plot_without_a_cox_model_is_rejected(frame):
    with pytest.raises(bfcox.InputError, match="needs a Cox model"):
        render_plot(bfcox.describe(frame, **COLUMNS), "hazards")
