"""Resolving the options of `design` and of forecasts into specs."""

import math
from collections.abc import Sequence
from dataclasses import fields, replace

from bfcox.api.options.assumptions import AssumptionOptions
from bfcox.api.options.design import DesignOptions
from bfcox.api.options.monitoring import TrialOptions
from bfcox.api.options.option_types import validate_increasing
from bfcox.api.options.reading import read_assumptions
from bfcox.api.resolve.trial import resolve_comparison, resolve_schedule
from bfcox.base.errors import InputError
from bfcox.base.values import DAYS_PER_UNIT, format_flag, parse_number
from bfcox.evidence.spec import AnalysisSpec
from bfcox.io.dates import is_date, parse_day_option
from bfcox.monitoring.rule import build_rule
from bfcox.monitoring.spec import ComparisonSpec
from bfcox.planning.assumptions import Assumptions, build_assumptions, validate_accrual_breaks
from bfcox.planning.design import DesignRequest
from bfcox.planning.simulation import Simulator
from bfcox.planning.sized_design import EffectScenario, is_under_h1
from bfcox.planning.solving import DesignSpec
from bfcox.planning.spec import MAX_PATIENTS, AssumptionSpec
from bfcox.prediction.spec import ForecastSpec
from bfcox.sequential.scale import ZScale

_EVENT_ONLY_OPTIONS = {"hr", "design_prior", "allocation"}
_PLACEHOLDER_PATIENTS = 1000  # until they are solved for
_PLACEHOLDER_ACCRUAL, _PLACEHOLDER_MEDIAN = 24.0, 12.0


def resolve_design(options: DesignOptions) -> DesignRequest:
    options = options.drop_stale_solution()
    comparison, target_power = resolve_comparison(options), options.power_to_solve
    scenarios = _resolve_scenarios(options, comparison.analysis)
    if comparison.analysis.is_shaped and not options.runs:
        raise InputError("No formula holds for a --shape, so it is simulated: give --runs above 0.")
    spec = _resolve_design_spec(options, comparison, scenarios)
    return DesignRequest(
        spec=spec,
        comparison=comparison,
        scenarios=scenarios,
        event_counts=[] if target_power or spec.times else _resolve_event_counts(options, spec),
        target_power=target_power,
        nominal_power=options.power,
        simulator=resolve_simulator(options, comparison.analysis),
        opening_date=options.opens,
        includes_hr_range=bool(options.output),
    )


def resolve_simulator(options: DesignOptions, settings: AnalysisSpec) -> Simulator:
    return Simulator(settings, options.runs, options.seed, options.workers, options.scheduler)


def resolve_assumptions(options: AssumptionOptions) -> AssumptionSpec:
    values = {field.name: getattr(options, field.name) for field in fields(AssumptionSpec)}
    spec = AssumptionSpec(**values)
    return spec if options.is_set("accrual") else replace(spec, accrual=None)


def resolve_forecast(options: TrialOptions) -> ForecastSpec:
    return ForecastSpec(
        schedule=resolve_schedule(options),
        assumptions=resolve_assumptions(read_assumptions(options)),
        seed=options.seed,
        has_time_unit=bool(options.time_unit),
        is_size_strict=options.is_set_by_caller("n"),
    )


def _resolve_scenarios(options: DesignOptions, settings: AnalysisSpec) -> list[EffectScenario]:
    """The stated effects or, without any, the edges of H0, which suffice for the type I error."""
    scenarios = [EffectScenario(f"HR {hr:g}", math.log(hr), hr) for hr in options.hr]
    scenarios += [
        EffectScenario(f"log HR from {prior.label}", prior) for prior in options.design_prior
    ]
    edges = ZScale(settings.prior, settings.hypotheses, treated_fraction=1 / 2).null_edges
    return scenarios or [
        EffectScenario(f"HR {math.exp(edge):g}", edge, math.exp(edge)) for edge in edges
    ]


def _resolve_design_spec(
    options: DesignOptions, comparison: ComparisonSpec, scenarios: Sequence[EffectScenario]
) -> DesignSpec:
    scenario = _select_design_scenario(options, comparison.analysis, scenarios)
    times = _resolve_look_times(options)
    solves_patients = _should_solve_patients(options, times)
    is_event_only = _is_event_only_design(options, comparison.analysis, times)
    if is_event_only:
        hazards = (math.log(2) / _PLACEHOLDER_MEDIAN,)
        assumptions = Assumptions(
            _PLACEHOLDER_PATIENTS, _PLACEHOLDER_ACCRUAL, options.allocation, hazards
        )
    else:
        assumptions = _resolve_calendar_assumptions(options, times, solves_patients)
    spec = DesignSpec(
        rule=build_rule(comparison),
        scenario=scenario,
        assumptions=assumptions,
        times=times,
        duration=times[-1] if times and solves_patients else options.duration,
        follow_up=options.follow_up,
        solves_patients=solves_patients,
        is_event_only=is_event_only,
    )
    return replace(spec, fractions=_resolve_information_fractions(options, spec))


def _select_design_scenario(
    options: DesignOptions, settings: AnalysisSpec, scenarios: Sequence[EffectScenario]
) -> EffectScenario:
    """The first scenario under H1 or, if there is none, the first of all."""
    hypotheses = settings.hypotheses
    under_h1 = [scenario for scenario in scenarios if is_under_h1(scenario, hypotheses)]
    if options.power_to_solve and not under_h1:
        raise InputError(f"--power needs an --hr at which H1 ({hypotheses.h1_text}) is true.")
    return (under_h1 or scenarios)[0]


def _has_end_time(options: DesignOptions, look_times: Sequence[float]) -> bool:
    return bool(look_times) or options.is_set("duration", "follow_up")


def _should_solve_patients(options: DesignOptions, look_times: Sequence[float]) -> bool:
    """Whether the patient count follows from the events and the end time.

    Raise if all three are set, since any two determine the third.
    """
    if not (options.power_to_solve or options.max_events or options.looks.counts):
        return False
    if options.n:
        reason = (
            "follows from --n and the events. Leave it out, or leave out --n to solve for that."
        )
        # A plan may hold all three: its `duration` is the time limit of a solved design.
        in_plan = bool(options.power_to_solve)
        options.validate_unset("duration", "follow_up", reason=reason, in_plan=in_plan)
        return False
    if look_times and options.accrual_rates and options.is_set("accrual"):
        return False  # the rates determine the patient count, so the look times are solved for
    return _has_end_time(options, look_times)


def _is_event_only_design(
    options: DesignOptions, settings: AnalysisSpec, look_times: Sequence[float]
) -> bool:
    """Whether no option refers to enrolment, survival or calendar time."""
    calendar_options = set(options.list_set_options(AssumptionOptions)) - _EVENT_ONLY_OPTIONS
    return not (
        calendar_options
        or _has_end_time(options, look_times)
        or settings.is_shaped
        or options.opens is not None
    )


def _resolve_calendar_assumptions(
    options: DesignOptions, look_times: Sequence[float], solves_patients: bool
) -> Assumptions:
    has_size = options.n or (options.accrual_rates and options.is_set("accrual"))
    if not (has_size or _has_end_time(options, look_times)):
        raise InputError(
            "A design in time needs --n, the patients in all, and --accrual, its length. To"
            " solve for the patients, give --duration in place of --n."
        )
    assumptions = build_assumptions(
        resolve_assumptions(options),
        with_hazard=True,
        n=_PLACEHOLDER_PATIENTS if solves_patients else None,
    )
    if options.is_set("accrual") and (options.n or solves_patients):
        _validate_relative_rates(options)
    if options.duration and not assumptions.fixed_rates and options.duration < assumptions.accrual:
        raise InputError("--duration counts from the first enrolment: make it at least --accrual.")
    return assumptions


def _validate_relative_rates(options: DesignOptions) -> None:
    """Raise for a constant enrolment rate that `n` and `accrual` override."""
    if not options.is_set_by_caller("accrual_rates") or len(set(options.accrual_rates)) != 1:
        return
    if round(options.accrual_rates[0] * options.accrual) != options.n:
        raise InputError(
            "A constant rate in --accrual-rates has no effect: the rate follows from the patients"
            " and --accrual. Leave out --accrual-rates or --accrual."
        )


def validate_enrolment(options: DesignOptions) -> None:
    """Raise for rates after the stated `accrual`, or for a subgroup with the whole trial's size."""
    if options.is_set_by_caller("accrual_breaks") and options.accrual:
        validate_accrual_breaks(options.accrual_breaks, options.accrual)
    plan = options.plan
    if not (plan and plan.comparison in plan.subgroups):
        return
    subgroup = plan.subgroups[plan.comparison]
    has_relative_rates = options.n and options.is_set("accrual")
    for key in subgroup.inherited_keys:
        if not (options.is_set_by_caller(key) or (key == "accrual_rates" and has_relative_rates)):
            raise InputError(
                f"In {plan.path}, the comparison '{plan.comparison}' selects a subgroup by"
                f" {subgroup.column}, but the shared '{key}' is that of the whole trial. Give the"
                f" comparison its own '{key}', or give {format_flag(key)}."
            )


def _resolve_information_fractions(options: DesignOptions, spec: DesignSpec) -> tuple[float, ...]:
    """`options.fractions`, or else the event counts divided by the last, or else a single look."""
    if options.fractions:
        return options.fractions
    counts = _resolve_event_counts(options, spec)
    return tuple(count / counts[-1] for count in counts) or (1.0,)


def _resolve_event_counts(options: DesignOptions, spec: DesignSpec) -> list[int]:
    """The event counts that the options state or imply; none if they do not."""
    max_events = options.max_events
    has_patients = not (spec.is_event_only or spec.solves_patients)
    has_size = options.power_to_solve or (options.n and (max_events or options.looks.counts))
    if has_patients and options.is_set("duration", "follow_up") and not has_size:
        max_events = max(1, round(spec.compute_final_events(spec.assumptions)))
    until = 0
    if step := options.every:
        if not (max_events or has_patients):
            raise InputError("--every needs --max-events or --n. Or give the looks as --fractions.")
        end = min(max_events or math.inf, spec.assumptions.n if has_patients else MAX_PATIENTS)
        until = int(end) // step * step
    return replace(resolve_schedule(options), max_events=max_events).list_counts_to_end(until)


def _resolve_look_times(options: DesignOptions) -> tuple[float, ...]:
    """Calendar looks, as times from the first enrolment."""
    times = []
    for look in options.look_dates:
        if not is_date(look):
            times.append(parse_number("dates", look, above=0, below=1e9))
        elif options.opens is None or not options.time_unit:
            raise InputError(
                "Looks on dates need --opens, the date of the first enrolment, and --time-unit."
                " Or give --dates as times from the first enrolment, as in 12,24,36."
            )
        else:
            days = parse_day_option("dates", look) - parse_day_option("opens", options.opens)
            times.append(days / DAYS_PER_UNIT[options.time_unit])
    validate_increasing("dates", [0, *times])
    return tuple(times)
