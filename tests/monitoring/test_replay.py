import numpy as np
import pandas as pd
import pytest

import bfcox

COLUMNS = {"time": "time", "event": "event", "arm": "arm"}


def simulate_null_trial(seed, n=300):
    """Made up, in the order of enrolment, with follow-up ending on one day."""
    rng = np.random.default_rng(seed)
    time, limit = rng.exponential(12, n), np.linspace(30, 2, n)
    return pd.DataFrame(
        {"time": np.minimum(time, limit), "event": time < limit, "arm": rng.integers(2, size=n)}
    )


def test_a_sorted_file_is_replayed_in_a_random_order_that_the_seed_fixes():
    trial = simulate_null_trial(0).sort_values(["arm", "time"])
    first, repeated, other = (bfcox.monitor(trial, **COLUMNS, seed=seed) for seed in (1, 1, 2))
    assert first.looks == repeated.looks != other.looks
    assert first.decision != "H1"
    whole = bfcox.bayes_factor(trial, **COLUMNS).log_bf10
    assert first.looks[-1].log_bf10 == pytest.approx(whole, abs=1e-8)


@pytest.mark.parametrize("ascending", [True, False])
@pytest.mark.parametrize("n", [30, 300])
@pytest.mark.parametrize(
    ("keys", "named"), [(["arm"], "arm"), (["event"], "outcome"), (["time"], "follow-up|outcome")]
)
def test_the_files_order_is_refused_where_it_is_sorted(keys, named, n, ascending):
    trial = simulate_null_trial(1, n).sort_values(keys, ascending=ascending, kind="stable")
    with pytest.raises(bfcox.InputError, match=f"sorted by ({named})"):
        bfcox.monitor(trial, **COLUMNS, shuffle=False)


def test_arms_sorted_within_centres_are_refused():
    trial = simulate_null_trial(2).assign(centre=np.arange(300) % 6).sort_values(["centre", "arm"])
    with pytest.raises(bfcox.InputError, match="sorted by arm"):
        bfcox.monitor(trial, **COLUMNS, shuffle=False)


@pytest.mark.parametrize("n", [12, 40, 2000])
def test_the_order_of_enrolment_is_kept(n):
    for seed in range(15):
        trial = simulate_null_trial(seed, n)
        (look,) = bfcox.monitor(trial, **COLUMNS, shuffle=False, looks=[3]).looks
        assert look.n == np.flatnonzero(trial.event)[2] + 1


def test_a_version_1_plan_keeps_the_files_order(tmp_path):
    trial, plan = simulate_null_trial(3), tmp_path / "plan.toml"
    for version, shuffle in ((1, False), (2, True)):
        plan.write_text(f'version = {version}\ntime = "time"\nevent = "event"\narm = "arm"')
        expected = bfcox.monitor(trial, **COLUMNS, shuffle=shuffle).looks
        assert bfcox.monitor(trial, plan=plan).looks == expected
