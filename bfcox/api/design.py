"""`bfcox.design`."""

from bfcox.api.options.design import DesignOptions
from bfcox.api.public_api import public_api
from bfcox.api.resolve.data import load_patients
from bfcox.api.resolve.design import (
    resolve_design,
    resolve_forecast,
    resolve_simulator,
    validate_enrolment,
)
from bfcox.api.resolve.log import resolve_log
from bfcox.api.resolve.trial import resolve_comparison
from bfcox.planning.design import plan_trial
from bfcox.planning.results import Design
from bfcox.prediction.simulation import predict_trial
lazy from bfcox.api.protocol import write_protocol


@public_api(DesignOptions)
def design(options: DesignOptions) -> Design:
    """Plan a monitored trial: its boundaries, events, patients, duration and error rates.

    `alpha` solves for the thresholds and `power` for the events, by numerical integration. Both are
    then checked, and if need be corrected, by simulating the exact Bayes factor; `runs=0` skips
    that. `output` writes the statistical section of a protocol, and the plan beside it.

    With interim `data`, the rest of that trial is simulated from its posterior: the chances are
    then predictive probabilities, and the `log` says which looks were really made.

    Returns
    -------
    Design
        With its `looks`, `rule` and `boundaries`, its `type_1_error` and `power`, and the operating
        characteristics of each of its `scenarios`. With `data`, it is an `InterimPrediction`.

    Examples
    --------
    >>> bfcox.design(
    ...     hr=0.75, alpha=0.025, power=0.9, spending="obrien-fleming", fractions="1/3,2/3,1",
    ...     alternative="less", n=700, accrual=24, median=12,
    ... )
    """
    validate_enrolment(options)
    if options.data is not None:
        table, comparison = load_patients(options).table, resolve_comparison(options)
        simulator = resolve_simulator(options, comparison.analysis)
        forecast, log = resolve_forecast(options), resolve_log(options)
        return predict_trial(table, comparison, forecast, simulator, log)
    if options.save_plan is None:
        return plan_trial(resolve_design(options))
    return write_protocol(options, options.save_plan)
