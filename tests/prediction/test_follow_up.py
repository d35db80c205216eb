"""Forecasts in made-up trials with drop-out, and with last contacts that lag the cutoff."""

import numpy as np
import pandas as pd
import pytest

from bfcox.api.options.design import DesignOptions
from bfcox.api.resolve.data import load_patients
from bfcox.api.resolve.design import resolve_forecast
from bfcox.prediction import forecast
from tests.oracle import COLUMNS

PATIENT_COUNT, CUTOFF, LOOK_EVENTS = 600, 20.0, 340


def simulate_interim_data(seed, dropout_rate, visit_interval, are_events_current):
    """The options for the data at `CUTOFF`, and the time at which `LOOK_EVENTS` have occurred."""
    rng = np.random.default_rng(seed)
    entry = rng.uniform(0, 18, PATIENT_COUNT)
    event_time = rng.exponential(20, PATIENT_COUNT)
    dropout_time = rng.exponential(1 / (dropout_rate or 1e-12), PATIENT_COUNT)
    elapsed = CUTOFF - entry
    last_visit = elapsed - elapsed % visit_interval if visit_interval else elapsed
    event = event_time < np.minimum(dropout_time, elapsed if are_events_current else last_visit)
    time = np.where(event, event_time, np.minimum(dropout_time, last_visit))
    arm = np.arange(PATIENT_COUNT) % 2
    frame = pd.DataFrame({"entry": entry, "time": time, "event": event, "arm": arm})
    options = DesignOptions(frame, **COLUMNS, enrolled="entry", cutoff=CUTOFF, looks=[LOOK_EVENTS])
    return options, np.sort((entry + event_time)[event_time < dropout_time])[LOOK_EVENTS - 1]


@pytest.mark.parametrize(
    "truth", [(0, 0, True), (0.015, 0, True), (0.015, 3, True), (0.015, 3, False)]
)
def test_the_interval_of_the_next_look_covers(truth, monkeypatch):
    monkeypatch.setattr(forecast, "_MAX_RUNS", 200)
    covered_count = 0
    for seed in range(30):
        options, expected = simulate_interim_data(seed, *truth)
        table = load_patients(options).table
        result = forecast.forecast_next_look(table, resolve_forecast(options))
        covered_count += result.earliest < expected < (result.latest or np.inf)
    assert covered_count >= 24  # 27 are expected, with an SD of 1.6


@pytest.mark.parametrize(("dropout_rate", "visit_interval"), [(0, 3), (0.015, 0), (0.015, 3)])
def test_the_dropout_rate_is_estimated_apart_from_the_visit_lag(dropout_rate, visit_interval):
    options, _ = simulate_interim_data(0, dropout_rate, visit_interval, True)
    trial, _ = forecast.build_pooled_trial(load_patients(options).table, resolve_forecast(options))
    assert trial.assumptions.dropout_rate == pytest.approx(dropout_rate, rel=0.3, abs=3e-4)
