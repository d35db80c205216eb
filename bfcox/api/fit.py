"""`bfcox.fit`."""

from bfcox.api.options.models import FitOptions
from bfcox.api.public_api import public_api
from bfcox.api.resolve.analysis import resolve_model
from bfcox.api.resolve.data import load_patients, resolve_data
from bfcox.models.fitted import Fit
from bfcox.models.fitting import fit_model
from bfcox.models.joint.visits import load_visits
from bfcox.models.spec import FitSpec, MarkerSpec


@public_api(FitOptions)
def fit(options: FitOptions) -> Fit:
    """Fit a Bayesian Cox, Weibull, gamma-process or joint model.

    A posterior that fails its diagnostics raises an EstimationError.

    Returns
    -------
    Fit
        With `parameters`, `hazard_ratios` and `c_index`, and `survival()` for predictions.

    Examples
    --------
    >>> trial = bfcox.example("freireich")
    >>> bfcox.fit(trial, time="weeks", event="relapse", arm="arm", control="placebo")
    """
    spec = FitSpec(
        sampling=resolve_model(options),
        arm_prior=options.prior,
        ties=options.ties,
        min_ess=options.ess,
        references=options.reference,
        standardize=options.standardize,
        profiles=options.at,
        times=options.times or None,
    )
    if options.model == "joint":
        table, visits = load_visits(resolve_data(options), resolve_markers(options))
        return fit_model(table, spec, visits)
    return fit_model(load_patients(options, requires_arm=False).table, spec)


def resolve_markers(options: FitOptions) -> MarkerSpec:
    assert options.visit is not None
    source = None
    if options.marker_file is not None:
        source = resolve_data(options.replace(data=options.marker_file)).source
    return MarkerSpec(
        columns=options.markers,
        visit_column=options.visit,
        source=source,
        window=options.visit_window,
    )
