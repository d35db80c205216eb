"""The simulated configurations. H0 is true in each, at its worst edge where it is a region.

A new feature adds its configurations here. Each `trial_count` is set from the CPU time of one
trial, and costly configurations use alpha = 0.1, at which fewer trials detect the same ratio.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from .generator import ACCRUAL_DURATION, CONTROL_MEDIAN, Population
from .procedures import (
    REASON,
    Committee,
    DesignedPlan,
    Meeting,
    SingleCall,
    StatedPlan,
    add_off_schedule_look,
    amend_options,
    amend_to_end_early,
    declare_final,
    declare_final_next_day,
)


@dataclass(frozen=True)
class Configuration:
    """One row of the table. `name` also seeds its trials."""

    name: str
    trial_count: int
    procedure: SingleCall | Committee
    population: Population = Population()  # noqa: RUF009 (immutable)


SPENDING_RULE = {"alpha": 0.05, "spending": "obrien-fleming", "looks": [60, 120]}
THREE_LOOKS = [40, 80, 120]
DESIGN_ASSUMPTIONS = {
    "alternative": "less",
    "hr": 0.6,
    "n": 200,
    "accrual": ACCRUAL_DURATION,
    "median": CONTROL_MEDIAN,
}


def build_plan(**options: Any) -> StatedPlan:
    """Return a one-sided plan with SPENDING_RULE, in which `options` take precedence."""
    return StatedPlan({"alternative": "less", **SPENDING_RULE, **options})


def build_spending_call(**options: Any) -> SingleCall:
    return SingleCall(build_plan(**options))


def build_margin_call(**options: Any) -> SingleCall:
    """Return a call with SPENDING_RULE, in which the margin in `options` defines H1."""
    return SingleCall(StatedPlan({**SPENDING_RULE, **options}))


def build_threshold_call(**options: Any) -> SingleCall:
    """Return a call with stated or default thresholds, and by default a look every 2 events.

    Keep over 50 looks: with fewer, `monitor` computes repeated intervals, which dominate the cost.
    """
    return SingleCall(StatedPlan({"every": 2, "max_events": 150, **options}))


def schedule_looks(*event_counts: int, **flags: Any) -> tuple[Meeting, ...]:
    return tuple(Meeting(event_count, flags=flags) for event_count in event_counts)


def list_rule_configurations() -> Iterator[Configuration]:
    for spending in ("constant", "pocock", "obrien-fleming", "hsd(-2)"):
        call = build_spending_call(spending=spending, looks=THREE_LOOKS)
        yield Configuration(f"spending/{spending}", 800 if spending == "constant" else 1500, call)
    call = build_spending_call(looks=THREE_LOOKS, futility="hsd(-2)", power=0.8, binding=True)
    yield Configuration("spending/binding-futility", 1000, call)

    yield Configuration("sides/greater", 1500, build_spending_call(alternative="greater"))
    yield Configuration(
        "sides/two-sided", 600, build_spending_call(alternative="two-sided", alpha=0.1)
    )
    call = build_spending_call(alternative="two-sided", prior="normal(-0.4, 0.3)", alpha=0.1)
    yield Configuration("sides/two-sided-asymmetric-prior", 600, call)

    yield Configuration("thresholds/default-two-sided", 1000, build_threshold_call())
    call = build_threshold_call(alternative="less", upper=10)
    yield Configuration("thresholds/10-one-sided", 1000, call)

    informative_prior = "normal(-0.4, 0.15)"
    call = build_spending_call(prior=informative_prior)
    yield Configuration("prior/informative-solved", 1500, call)
    call = build_threshold_call(alternative="less", upper=10, prior=informative_prior)
    yield Configuration("prior/informative-threshold-10", 1000, call)


def list_margin_configurations() -> Iterator[Configuration]:
    margins = (
        ("noninferiority", {"noninferiority": 1.3}, 1.3, 1500),
        ("equivalence", {"equivalence": [0.7, 1.43]}, 1.43, 400),
        ("interval-null", {"null_interval": [0.77, 1.3]}, 1.3, 400),
    )
    for name, margin, hazard_ratio, solved_trial_count in margins:
        population = Population(patient_count=400, hazard_ratio=hazard_ratio)
        call = build_margin_call(**margin, alpha=0.1, looks=[100, 200])
        yield Configuration(f"margin/{name}-solved", solved_trial_count, call, population)
        call = build_threshold_call(**margin, every=5, max_events=300)
        yield Configuration(f"margin/{name}-default-thresholds", 600, call, population)
    call = build_threshold_call(noninferiority=1.3, upper=10, every=5, max_events=300)
    population = Population(patient_count=400, hazard_ratio=1.3)
    yield Configuration("margin/noninferiority-threshold-10", 600, call, population)


def list_data_configurations() -> Iterator[Configuration]:
    one_to_three = Population(block=(0, 0, 0, 1))
    call = build_spending_call(allocation=2)
    yield Configuration("allocation/2:1", 1500, call, Population(block=(0, 1, 1)))
    yield Configuration("allocation/1:3", 2500, build_spending_call(allocation="1:3"), one_to_three)
    call = build_spending_call(allocation=1)
    yield Configuration("allocation/1:3-stated-as-1:1", 1500, call, one_to_three)
    yield Configuration("allocation/1:1-stated-as-3:1", 1500, build_spending_call(allocation=3))

    call = build_spending_call(looks=[20, 40])
    yield Configuration("small/40-events", 2000, call, Population(patient_count=70))
    call = build_spending_call(looks=[20, 40, 60], spending="pocock", allocation="1:2")
    population = Population(patient_count=90, block=(0, 0, 1))
    yield Configuration("small/60-events-1:2", 2000, call, population)

    call = build_spending_call()
    yield Configuration("data/heavy-ties", 1500, call, Population(visit_interval=6))
    population = Population(patient_count=280, dropout_hazards=(0.005, 0.06))
    yield Configuration("data/differential-dropout", 1500, call, population)

    call = build_spending_call(strata="stratum")
    yield Configuration("strata/2-patients", 3000, call, Population(block=(0, 1), stratum_size=2))
    yield Configuration("strata/4-patients", 3000, call, Population(stratum_size=4))

    call = build_spending_call(covariates="covariate", alpha=0.1)
    yield Configuration("covariate/prognostic", 400, call, Population(covariate_log_hr=0.7))
    population = Population(covariate_log_hr=-0.7, covariate_shift=1.5)
    yield Configuration("covariate/correlated-with-arm", 400, call, population)

    call = build_spending_call(frailty="centre", alpha=0.1, looks=[150])
    for centre_count in (12, 30):
        population = Population(centre_count=centre_count, is_cluster_randomised=True)
        yield Configuration(f"frailty/{centre_count}-randomised-centres", 400, call, population)
    yield Configuration("frailty/within-centre", 300, call, Population(centre_count=12))


def list_shape_configurations() -> Iterator[Configuration]:
    for shape in ("delayed", "waning", "averaged"):
        call = build_threshold_call(alternative="less", upper=10, shape=shape, changes=[3, 6])
        yield Configuration(f"shape/{shape}-threshold-10", 600, call)
    plan = DesignedPlan({**DESIGN_ASSUMPTIONS, **SPENDING_RULE, "shape": "delayed", "changes": 3})
    yield Configuration("shape/delayed-designed", 1500, SingleCall(plan))


def list_schedule_configurations() -> Iterator[Configuration]:
    dates = [10, 16, 22]
    rule = {"alpha": 0.05, "spending": "obrien-fleming", "dates": dates}
    calendar_plan = DesignedPlan({**DESIGN_ASSUMPTIONS, **rule, "runs": 0})
    committee = Committee(calendar_plan, tuple(Meeting(calendar_time=date) for date in dates))
    for name, multiplier in (("assumed", 1), ("third-of", 1 / 3), ("double", 2)):
        population = Population(hazard_multiplier=multiplier)
        yield Configuration(f"calendar/{name}-hazard", 500, committee, population)

    plan = build_plan(alpha=0.1)
    yield Configuration("log/on-schedule", 500, Committee(plan, schedule_looks(60, 120)))
    yield Configuration("log/overrun", 500, Committee(plan, schedule_looks(90, 170)))
    meetings = schedule_looks(60) + schedule_looks(100, final=True)
    yield Configuration("log/underrun", 500, Committee(plan, meetings))
    meetings = schedule_looks(50, final=True, reason=REASON)
    yield Configuration("log/final-before-first-look", 500, Committee(plan, meetings))

    plan = build_plan(alpha=0.1, looks=THREE_LOOKS, futility="pocock", power=0.8)
    committee = Committee(plan, schedule_looks(*THREE_LOOKS), overrules_futility=True)
    yield Configuration("log/overruled-futility", 400, committee)


def list_adversarial_configurations() -> Iterator[Configuration]:
    """Committees that act on promising results. At alpha = 0.025, z = 1.96 passes a single look."""
    plan = build_plan(alpha=0.025, looks=[100, 120])
    safety_looks = schedule_looks(15, 35, 65, safety=True)
    early_safety = safety_looks + schedule_looks(100, 120)
    # From 96 events, a final look has at least 80% of the planned maximum.
    late_plan = build_plan(alpha=0.025, looks=[120])
    late_safety = schedule_looks(97, 108, safety=True) + schedule_looks(120)
    interim_plan = build_plan(alpha=0.025, looks=[30, 60, 97, 120])
    interim_looks = schedule_looks(30, 60, 97, 120)

    for timing, action in (("same-data", declare_final), ("next-day", declare_final_next_day)):
        committee = Committee(plan, early_safety, action)
        yield Configuration(f"adversary/final-after-safety-{timing}", 300, committee)
        committee = Committee(late_plan, late_safety, action)
        yield Configuration(f"adversary/final-after-late-safety-{timing}", 300, committee)
        committee = Committee(interim_plan, interim_looks, action)
        yield Configuration(f"adversary/final-after-interim-{timing}", 300, committee)

    pocock_plan = build_plan(alpha=0.1, spending="pocock", looks=[100, 120])
    # An off-schedule look replaces the planned interim look, which is otherwise omitted.
    meetings = safety_looks + schedule_looks(120)
    committee = Committee(pocock_plan, meetings, add_off_schedule_look, promising_z=1.5)
    yield Configuration("adversary/off-schedule-after-safety", 300, committee)

    amendments = (
        ("maximum", partial(amend_to_end_early, plan=interim_plan)),
        ("spending", partial(amend_options, plan=interim_plan, spending="pocock")),
    )
    for name, amendment in amendments:
        committee = Committee(interim_plan, interim_looks, amendment)
        yield Configuration(f"adversary/amend-{name}", 300, committee)
    threshold_plan = StatedPlan({"alternative": "less", "upper": 10, "looks": THREE_LOOKS})
    amendment = partial(amend_options, plan=threshold_plan, prior="normal(-0.35, 0.05)")
    committee = Committee(threshold_plan, schedule_looks(*THREE_LOOKS), amendment, promising_z=1)
    yield Configuration("adversary/amend-prior", 300, committee)


CONFIGURATIONS = {
    configuration.name: configuration
    for configuration in (
        *list_rule_configurations(),
        *list_margin_configurations(),
        *list_data_configurations(),
        *list_shape_configurations(),
        *list_schedule_configurations(),
        *list_adversarial_configurations(),
    )
}
