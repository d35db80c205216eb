"""`monitor` with thresholds that differ by look."""

import json
import math

import numpy as np
import pandas as pd
import pytest

import bfcox
from bfcox.base.errors import InputError

CGD = {"enrolled": "enrolled", "end": "ended", "event": "infection", "arm": "arm"}
OBF = {"alpha": 0.025, "spending": "obrien-fleming", "alternative": "less"}


def monitor_cgd(**options):
    return bfcox.monitor(bfcox.example("cgd"), **CGD, control="placebo", **options)


def monitor_simulated_trial(hr, n=600, treated=1, **options):
    """A trial without ties, which has `treated` patients for each control."""
    rng = np.random.default_rng(3)
    arm = (np.arange(n) % (treated + 1) > 0).astype(int)
    time, entry = rng.exponential(12 / hr**arm), rng.uniform(0, 24, n)
    data = pd.DataFrame({"time": time, "event": 1, "arm": arm, "entry": entry})
    return bfcox.monitor(data, time="time", event="event", arm="arm", enrolled="entry", **options)


def get_look_values(result, name):
    return [getattr(look, name) for look in result.looks]


def test_each_look_has_its_own_threshold():
    result = monitor_cgd(
        alternative="less", looks="10,20,30", upper="100,15,3", lower="none,0.1,0.5"
    )
    assert (get_look_values(result, "upper"), get_look_values(result, "lower")) == (
        [100, 15, 3],
        [0, 0.1, 0.5],
    )
    assert (result.decision, result.stopped_at.number) == ("H1", 2)


def test_the_last_threshold_of_a_list_ends_a_trial_with_looks_by_date():
    result = monitor_cgd(dates="1989-01-01,1989-03-01", upper=[1e4, 1e3])
    assert (result.decision, get_look_values(result, "kind")) == (
        "inconclusive",
        ["interim", "final"],
    )


def test_a_final_look_that_overruns_spends_what_is_left():
    result = monitor_simulated_trial(1, **OBF, looks=[150, 285, 410], max_events=387)
    assert get_look_values(result, "z_upper") == pytest.approx(
        [3.415829, 2.369903, 2.018386], abs=1e-5
    )
    assert result.looks[-1].alpha_spent == pytest.approx(0.025)
    assert result.headline.startswith("Inconclusive")
    saved = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert saved["decision"] == "inconclusive"
    assert saved["boundaries"][0]["upper"] == saved["looks"][0]["upper"]


def test_later_data_change_no_earlier_threshold():
    plan = {**OBF, "fractions": "1/4,1/2", "max_events": 40, "futility": "pocock", "power": 0.8}
    early, late = monitor_cgd(**plan, cutoff="1989-03-01"), monitor_cgd(**plan)
    assert (early.decision, early.adjusted) == ("continue", None)
    for name in ("upper", "lower", "z_upper", "repeated_upper"):
        assert get_look_values(early, name) == pytest.approx(
            get_look_values(late, name)[:1], rel=1e-9
        )
    assert [b.upper for b in early.remaining_boundaries] == pytest.approx(
        get_look_values(late, "upper")[1:]
    )


def test_the_allocation_comes_from_the_data_unless_it_is_given():
    inferred, explicit, equal = (
        get_look_values(
            monitor_simulated_trial(1, treated=2, **OBF, looks=[100, 200], allocation=ratio),
            "upper",
        )
        for ratio in (None, "2:1", 1)
    )
    assert inferred == explicit != equal


def test_harm_stops_a_trial_before_futility_does():
    result = monitor_simulated_trial(2, alternative="less", looks=[100, 200], harm=10, lower=0.5)
    other_side = monitor_simulated_trial(2, alternative="greater", looks=[100, 200])
    assert (result.decision, result.stopped_at.number) == ("harm", 1)
    assert get_look_values(result, "log_bf_harm") == pytest.approx(
        get_look_values(other_side, "log_bf10")
    )
    assert result.headline.startswith("Stop for harm (HR > 1)")


@pytest.mark.parametrize("test", [{}, {"noninferiority": 1.2}, {"equivalence": (0.8, 1.25)}])
def test_harm_is_a_higher_hazard_in_every_kind_of_test(test):
    assert monitor_simulated_trial(2.5, looks=[100, 200], harm=10, **test).decision == "harm"
    assert monitor_simulated_trial(0.4, looks=[100, 200], harm=10, **test).decision != "harm"


def test_intervals_allow_for_the_looks_at_any_level():
    wide, narrow = (
        monitor_simulated_trial(0.7, **OBF, looks=[80, 250, 400], level=x) for x in (0.95, 0.8)
    )
    stop, cox = wide.stopped_at, wide.analysis.cox
    assert stop.number == 2
    assert math.log(stop.repeated_upper) == pytest.approx(cox.log_hr + stop.z_upper * cox.se)
    assert stop.repeated_lower < narrow.stopped_at.repeated_lower < stop.hr == cox.hr
    assert wide.adjusted.hr == narrow.adjusted.hr > cox.hr
    assert wide.adjusted.upper > narrow.adjusted.upper
    assert "median-unbiased HR" in str(wide)


def test_a_shape_is_evaluated_at_each_look_but_has_no_formula():
    shape = {"shape": "delayed", "changes": 4, "looks": [100, 300]}
    result = monitor_simulated_trial(0.7, **shape, upper="none")
    assert result.looks[-1].log_bf10 == pytest.approx(result.analysis.log_bf10)
    assert (result.shapes[0].shape, result.adjusted) == ("delayed", None)
    with pytest.raises(InputError, match="no formula"):
        monitor_simulated_trial(0.7, **shape, **OBF)


def test_the_plot_joins_no_looks_and_starts_at_no_events():
    result = monitor_simulated_trial(0.7, **OBF, looks=[80, 250, 400])
    ax = bfcox.plot(result, kind="events")
    lines = {line.get_label(): line for line in ax.lines}
    assert lines["Boundary for H1"].get_ydata() == pytest.approx(
        np.log(get_look_values(result, "upper"))
    )
    assert all(line.get_linestyle() == "None" for line in ax.lines[1:])  # the first is BF10 = 1
    assert ax.get_xlim()[0] == 0
