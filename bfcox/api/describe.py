"""`bfcox.describe`."""

from bfcox.api.options.data import DataOptions
from bfcox.api.options.models import DescribeOptions
from bfcox.api.public_api import public_api
from bfcox.api.resolve.data import load_patients, resolve_data
from bfcox.cox.classical.description import Description, DescriptionSpec, describe_table
from bfcox.cox.classical.groups import load_multi_arm_table


@public_api(DescribeOptions)
def describe(options: DescribeOptions) -> Description:
    """Kaplan-Meier curves, the log-rank test, and the maximum-likelihood Cox model with its checks.

    There is a curve for each arm, for each category of the column `by`, or for each pair of both.
    The Cox model holds the arm, `by` and the covariates. There may be any number of arms.

    Returns
    -------
    Description
        With `kaplan_meier`, `log_rank`, `cox`, `c_index`, `proportional_hazards` and
        `median_follow_up`; with a `horizon`, also `absolute` and `incidence`.

    Examples
    --------
    >>> bfcox.describe(bfcox.example("lung"), time="time", event="status", event_value=2, by="sex")
    """
    options = options.replace(frailty=None)  # a plan's frailty applies only to the Bayes factor
    if options.by is not None:
        options = options.replace(categorical=[*options.categorical, options.by])
    if options.arm is None or options.is_set("treated") or isinstance(options.data, DataOptions):
        table = load_patients(options, requires_arm=False).table
    else:
        table = load_multi_arm_table(resolve_data(options))
    spec = DescriptionSpec(
        arm=None if options.arm is None else str(options.arm),
        by=None if options.by is None else str(options.by),
        references=options.reference,
        times=options.times or None,
        horizon=options.horizon,
        ties=options.ties,
        has_covariates=bool(options.covariates),
    )
    return describe_table(table, spec)
