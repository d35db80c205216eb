"""`bfcox.sensitivity`."""

from bfcox.api.options.sensitivity import SensitivityOptions
from bfcox.api.public_api import public_api
from bfcox.api.resolve.data import load_patients
from bfcox.api.resolve.log import resolve_log
from bfcox.api.resolve.robustness import resolve_robustness
from bfcox.api.resolve.trial import resolve_comparison
from bfcox.evidence.curves.published import parse_published_estimate
from bfcox.robustness.results import Sensitivity
from bfcox.robustness.sensitivity import analyse_published_sensitivity, analyse_sensitivity


@public_api(SensitivityOptions)
def sensitivity(options: SensitivityOptions) -> Sensitivity:
    """How far a conclusion rests on the prior, a constant effect, subgroups and censoring.

    The first `prior` is the chosen one, whose width, centre and borrowed weight are varied. With
    `across_looks`, or with any option that sets looks, the priors are also followed over the looks.
    With a `log`, the data must be those of a logged look, whose thresholds then judge them.

    Returns
    -------
    Sensitivity
        With the `conclusion`, and `curves` that show where it holds and where it tips; for
        patients also the `shapes` and, if asked for, `subgroups` and `censoring`.

    Examples
    --------
    >>> trial = bfcox.example("freireich")
    >>> bfcox.sensitivity(trial, time="weeks", event="relapse", arm="arm", control="placebo")
    """
    comparison, spec = resolve_comparison(options), resolve_robustness(options)
    if not options.has_patient_data:
        published = parse_published_estimate(options.hr, options.ci, options.level, options.events)
        return analyse_published_sensitivity(published, comparison, spec.grid)
    data, log = load_patients(options), resolve_log(options)
    return analyse_sensitivity(data, comparison, spec, log, across_looks=options.analyses_looks)
