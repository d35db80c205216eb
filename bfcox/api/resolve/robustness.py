"""The options of `sensitivity` and `report` that say what to vary."""

from bfcox.api.options.sensitivity import RobustnessOptions
from bfcox.robustness.spec import CensoringSpec, GridSpec, RobustnessSpec, SubgroupSpec


def resolve_robustness(options: RobustnessOptions) -> RobustnessSpec:
    subgroups = (
        SubgroupSpec(options.subgroups, options.heterogeneity) if options.subgroups else None
    )
    return RobustnessSpec(
        grid=GridSpec(options.widths, options.centres, options.families),
        subgroups=subgroups,
        censoring=_resolve_censoring(options) if options.analyses_censoring else None,
    )


def _resolve_censoring(options: RobustnessOptions) -> CensoringSpec:
    return CensoringSpec(
        lost=options.lost,
        requires_lost_values=options.is_set_by_caller("lost"),
        lost_after=options.lost_after,
        planned_follow_up=options.planned_follow_up,
        imputations=options.imputations,
        seed=options.seed,
    )
