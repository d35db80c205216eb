"""`bfcox.monitor`."""

from bfcox.api.options.monitoring import MonitorOptions
from bfcox.api.options.reading import read_selected_comparisons
from bfcox.api.public_api import public_api
from bfcox.api.resolve.data import load_patients
from bfcox.api.resolve.trial import resolve_comparison
from bfcox.monitoring.monitor import monitor_table
from bfcox.monitoring.results import Monitoring
from bfcox.monitoring.rule import build_rule
lazy from bfcox.api.resolve.log import resolve_log, resolve_meeting
lazy from bfcox.audit_log.append import record_look


@public_api(MonitorOptions)
def monitor(options: MonitorOptions) -> Monitoring:
    """The Bayes factor at each look, and the first look at which it passes a threshold.

    With `enrolled` the looks are in calendar time, and none uses anything that happened after it.
    Without, the patients are replayed in a random order. With a `plan` and a `log`, the data as
    they stand are one real interim look, which is added to the log. Of several priors, the first
    decides.

    The thresholds are `upper` and `lower` or, with `alpha` and `spending`, solved from the events
    seen at each look.

    Returns
    -------
    Monitoring
        With the `decision`, the look it was `stopped_at`, all the `looks`, and the `analysis`.

    Examples
    --------
    >>> bfcox.monitor(
    ...     bfcox.example("cgd"), enrolled="enrolled", end="ended", event="infection",
    ...     arm="arm", control="placebo", alternative="less", upper=20, lower=1 / 20,
    ... )
    """
    log = resolve_log(options) if options.log else None  # so that only a log imports its package
    if log is None:
        return monitor_table(load_patients(options).table, resolve_comparison(options))
    comparison = resolve_comparison(options)
    data = load_patients(options) if options.data is not None or not options.amend else None
    if options.amend:  # an amendment is of the whole plan, so every comparison must be solvable
        for comparison_options in read_selected_comparisons(options):
            build_rule(resolve_comparison(comparison_options)).solve_boundaries([])
    return record_look(log, comparison, data, resolve_meeting(options))
