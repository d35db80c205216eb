"""Resolution of the log's options, and of the plan into the snapshot that the log stores."""

from bfcox.api.options.analysis import HypothesisOptions, ProbabilityOptions
from bfcox.api.options.assumptions import AssumptionOptions
from bfcox.api.options.data import DataOptions
from bfcox.api.options.monitoring import LogEntryOptions, TrialOptions
from bfcox.api.options.plans import Plan
from bfcox.api.options.reading import PLAN_KEYS, format_plan_priors
from bfcox.api.options.sensitivity import GridOptions
from bfcox.api.options.stopping import LookOptions, RuleOptions
from bfcox.api.resolve.trial import resolve_plan
from bfcox.audit_log.spec import LogSpec, MeetingSpec
from bfcox.audit_log.storage import JsonObject
from bfcox.base.results import to_json_value

_WITHOUT_EFFECT = {
    *("title", "runs", "level"),
    *ProbabilityOptions.declared,
    *GridOptions.declared,
    *AssumptionOptions.declared,
} - {"allocation"}


def resolve_log(options: TrialOptions) -> LogSpec | None:
    if not (options.log and options.plan):
        return None
    return LogSpec(
        path=options.log,
        plan=resolve_plan(options),
        snapshot=_serialise_plan(options.plan),
        key_subjects={key: _classify_plan_key(key) for key in ("version", *PLAN_KEYS)},
    )


def resolve_meeting(options: LogEntryOptions) -> MeetingSpec:
    return MeetingSpec(**{name: getattr(options, name) for name in LogEntryOptions.declared})


def _serialise_plan(plan: Plan) -> JsonObject:
    """Return the plan's values with prior formulas: `prior` inline, the others under `priors`."""
    if not plan.comparisons:
        return {"version": plan.version, **_serialise_comparison(plan)}
    parts = {part.comparison: _serialise_comparison(part) for part in plan.comparison_plans}
    return {"version": plan.version, "alpha": plan.total_alpha, "comparisons": parts}


def _serialise_comparison(plan: Plan) -> JsonObject:
    priors = format_plan_priors(plan)
    default = [prior.spec() for prior in HypothesisOptions().prior]
    values: JsonObject = to_json_value({**plan.content, "prior": priors.pop("prior", default)})
    return values | {"priors": priors}


def _classify_plan_key(key: str) -> str | None:
    """Return what changing the plan's `key` affects, or None if no decision depends on it."""
    if key in _WITHOUT_EFFECT:
        return None
    if key == "max_events" or key in LookOptions.declared:
        return "schedule"
    if key in ("version", "allocation") or key in RuleOptions.declared:
        return "thresholds"
    is_model = key in ("strata", "covariates", "categorical", "frailty")
    return "data" if key in DataOptions.declared and not is_model else "analysis"
