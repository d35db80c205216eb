"""Every command that takes a shape gives the Bayes factor that a test gives."""

import pytest

import bfcox

CGD = {"enrolled": "enrolled", "end": "ended", "event": "infection", "arm": "arm"}
CGD |= {"control": "placebo", "alternative": "less"}
SHAPE = {"shape": "averaged", "changes": (60, 200)}


def run_on_cgd(function, **options):
    return function(bfcox.example("cgd"), **options)


@pytest.mark.parametrize("adjustment", [{}, {"covariates": "age"}])
def test_each_look_is_a_test_on_its_date(adjustment):
    options = CGD | SHAPE | adjustment
    result = run_on_cgd(bfcox.monitor, **options, looks=(4, 15, 30), upper=1e6)
    for look in result.looks:
        alone = run_on_cgd(bfcox.bayes_factor, **options, cutoff=look.date)
        assert look.log_bf10 == pytest.approx(alone.log_bf10, abs=0.03 if adjustment else 1e-7)
    assert result.shapes == result.analysis.shapes
    assert result.looks[-1].log_bf10 == pytest.approx(result.analysis.log_bf10, abs=1e-7)


def test_a_log_holds_the_averaged_bayes_factor(tmp_path):
    plan = tmp_path / "plan.toml"
    lines = [f'{key} = "{value}"' for key, value in (CGD | {"time_unit": "days"}).items()]
    plan.write_text("\n".join([*lines, 'shape = "averaged"', "changes = [60, 200]", "upper = 1e6"]))
    for cutoff in ("1989-09-01", "1990-06-01"):
        logged = run_on_cgd(bfcox.monitor, plan=plan, log=tmp_path / "log.json", cutoff=cutoff)
        alone = run_on_cgd(bfcox.bayes_factor, **CGD, **SHAPE, cutoff=cutoff)
        assert logged.looks[-1].log_bf10 == pytest.approx(alone.log_bf10, abs=1e-7)


def test_sensitivity_varies_the_prior_of_the_averaged_bayes_factor():
    point = run_on_cgd(bfcox.sensitivity, **CGD, **SHAPE).curves[0].points[0]
    alone = run_on_cgd(bfcox.bayes_factor, **CGD, **SHAPE, prior=point.prior)
    assert point.log_bf10 == pytest.approx(alone.log_bf10, abs=1e-7)
