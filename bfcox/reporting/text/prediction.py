"""The text of a prediction from interim data, of a forecast, and of their notes."""

import datetime

from bfcox.base import formats
from bfcox.base.presentation import register_formatter
from bfcox.data.table import CalendarTime
from bfcox.prediction import notes
from bfcox.prediction.forecast import Forecast
from bfcox.prediction.results import InterimPrediction
from bfcox.reporting.text.design import format_header, format_scenario_tables
from bfcox.reporting.text.design_assumptions import format_effect_periods

_ENROLMENT_PHRASES = {
    notes.EnrolmentModel.PLANNED_RATES: "at the planned rates",
    notes.EnrolmentModel.PLANNED_END: "so as to end as planned",
    notes.EnrolmentModel.OBSERVED_RATE: "at its pace so far",
}


@register_formatter(InterimPrediction)
def format_prediction(prediction: InterimPrediction) -> str:
    lines = [f"Rows: {prediction.flow}."] if prediction.flow else []
    lines += prediction.notes
    sections = [format_header(prediction), *format_scenario_tables(prediction), "\n".join(lines)]
    return "\n\n".join(sections)


def format_forecast_sentences(forecast: Forecast) -> list[str]:
    lines = []
    if forecast.planned_patients is not None:
        lines.append(
            f"{forecast.patients:,} patients are enrolled, where the plan has"
            f" {forecast.planned_patients:,.0f} by now and {forecast.planned_total:,} in all."
        )
    if forecast.next_events and forecast.next_date is not None:
        lines.append(
            f"The next look, at {forecast.next_events:,} events, is expected"
            f" {_format_date_phrase(forecast.next_date)} (90% interval:"
            f" {_format_date(forecast.earliest)} to {_format_date(forecast.latest)})."
        )
    elif forecast.next_events:
        lines.append(f"The next look is at {forecast.next_events:,} events.")
    elif forecast.next_date is not None:
        lines.append(f"The next look is planned {_format_date_phrase(forecast.next_date)}.")
    return [*lines, *map(str, forecast.notes)]


def _format_date(date: CalendarTime | None) -> str:
    if date is None:
        return "never"
    return str(date) if isinstance(date, datetime.date) else formats.format_number(date)


def _format_date_phrase(date: CalendarTime) -> str:
    return f"{'on' if isinstance(date, datetime.date) else 'at time'} {_format_date(date)}"


@register_formatter(notes.TimeOrigin)
def format_time_origin(note: notes.TimeOrigin) -> str:
    return (
        f"Times are in {note.time_unit or 'units of follow-up'} since the first enrolment;"
        f" it is now {note.current_time:.4g}."
    )


@register_formatter(notes.FollowUpCounts)
def format_follow_up_counts(note: notes.FollowUpCounts) -> str:
    text = (
        f"{note.followed_count:,} patients without an event are taken to be still in follow-up, and"
        f" {note.lost_count:,} to be lost (see --lost-after)."
    )
    return f"{text} Drop-out goes on at its rate so far." if note.is_dropout_estimated else text


@register_formatter(notes.FutureEnrolment)
def format_future_enrolment(note: notes.FutureEnrolment) -> str:
    end = f"at time {note.end_time:.4g}"
    if note.time_unit:
        end = f"at {note.end_time:,.4g} {note.time_unit} from its start"
    return f"Enrolment goes on {_ENROLMENT_PHRASES[note.model]}, to {note.patient_count:,} {end}."


@register_formatter(notes.EnrolmentComplete)
def format_enrolment_complete(note: notes.EnrolmentComplete) -> str:
    return "No more patients enrol."


@register_formatter(notes.TimeVaryingEffect)
def format_time_varying_effect(note: notes.TimeVaryingEffect) -> str:
    return format_effect_periods(note.assumptions)


@register_formatter(notes.DatesConvertedToEvents)
def format_dates_converted_to_events(note: notes.DatesConvertedToEvents) -> str:
    return "Looks that are planned by date are put at the events expected by then."


@register_formatter(notes.FutilityOverruled)
def format_futility_overruled(note: notes.FutilityOverruled) -> str:
    return "A boundary for H0 has been crossed. This assumes that the trial goes on."


@register_formatter(notes.InterimEvidence)
def format_interim_evidence(note: notes.InterimEvidence) -> str:
    return f"So far: {note.event_count:,} events, BF10 = {formats.format_ratio(note.log_bf10)}."


@register_formatter(notes.ScenarioLegend)
def format_scenario_legend(note: notes.ScenarioLegend) -> str:
    text = "'predicted' averages over the posterior of the hazard ratio."
    if note.has_conditional_power:
        text += " The others are conditional power: that hazard ratio holds from now on."
    if note.is_two_sided:
        text += " Only a stop for benefit is a success: one for H1 with HR above H0 is harm."
    return text


@register_formatter(notes.NormalApproximation)
def format_normal_approximation(note: notes.NormalApproximation) -> str:
    return "By the Normal approximation, with every boundary ahead reached and obeyed."


@register_formatter(notes.PowerPredictionUnavailable)
def format_power_prediction_unavailable(note: notes.PowerPredictionUnavailable) -> str:
    return f"There is no outlook. {note.error_message}"


@register_formatter(notes.ForecastUnavailable)
def format_forecast_unavailable(note: notes.ForecastUnavailable) -> str:
    return f"There is no forecast. {note.error_message}"


@register_formatter(notes.PooledForecastBasis)
def format_pooled_forecast_basis(note: notes.PooledForecastBasis) -> str:
    text = f"The forecast uses the pooled event rate so far. {note.follow_up} {note.enrolment}"
    if not note.is_reachable:
        text += " That many events are then unlikely ever to come."
    return text
