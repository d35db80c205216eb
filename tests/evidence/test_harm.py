from dataclasses import replace

import bfcox


def test_harm_without_a_bayes_factor_is_not_reported_as_no_effect():
    result = bfcox.bayes_factor(hr=2.38, ci=(1.48, 3.85), alternative="less")
    assert "evidence of harm" in result.headline
    headline = replace(result, log_bf_harm=None).headline
    assert "to harm" in headline
    assert "favour H0" not in headline
