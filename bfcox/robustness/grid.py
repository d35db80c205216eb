"""One-parameter grids of priors on the log hazard ratio."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bfcox.base.errors import InputError
from bfcox.priors.borrowing import split_prior
from bfcox.priors.distributions import Mixture, Normal, Prior, StudentT
from bfcox.priors.spec import MAX_PRIORS
from bfcox.robustness.spec import GridSpec

FAMILIES = {"normal": Normal(0, 1), "t": StudentT(0, 1, 4), "cauchy": StudentT(0, 1, 1)}
_WIDTHS = [float(f"{width:.2g}") for width in np.geomspace(0.05, 3, 25)]
_CENTRES = [float(f"{centre:.2g}") for centre in np.geomspace(0.5, 2, 13)]
_WEIGHTS = [step / 20 for step in range(21)]


@dataclass(frozen=True)
class PriorGrid:
    """Priors derived from `base_prior` by setting one `parameter` to each of `values`.

    The parameter is "width" (scale on the log hazard ratio), "centre" (a hazard ratio) or "weight"
    (of a mixture's borrowed component).
    """

    parameter: str
    family: str
    base_prior: Prior
    values: list[float]
    chosen_value: float | None  # the chosen prior's value, if it is on this grid

    def build_prior(self, value: float) -> Prior:
        if self.parameter == "weight":
            split = split_prior(self.base_prior)
            assert split is not None
            return self.base_prior if value == split.weight else split.with_weight(value)
        if self.parameter == "width":
            return rescale_prior(self.base_prior, self.base_prior.mean, value)
        return rescale_prior(self.base_prior, math.log(value), compute_width(self.base_prior))

    def to_axis(self, value: float) -> float:
        """Transform `value` to the scale on which log BF10 is nearly linear."""
        return value if self.parameter == "weight" else math.log(value)

    def from_axis(self, position: float) -> float:
        return position if self.parameter == "weight" else math.exp(position)


def build_prior_grids(prior: Prior, spec: GridSpec) -> list[PriorGrid]:
    """Vary `prior` by width, centre and borrowed weight, and then each other family by width."""
    width, centre = compute_width(prior), math.exp(prior.mean)
    widths, centres = list(spec.widths or _WIDTHS), list(spec.centres or _CENTRES)
    families = spec.families
    if len(widths) * (len(families) + 1) + len(centres) > MAX_PRIORS:
        raise InputError(f"That grid has more priors than the limit of {MAX_PRIORS:,}.")
    widths, centres = _insert_value(widths, width), _insert_value(centres, centre)
    chosen_family = get_family_name(prior)
    grids = [
        PriorGrid("width", chosen_family, prior, widths, width),
        PriorGrid("centre", chosen_family, prior, centres, centre),
    ]
    if split := split_prior(prior):
        weights = _insert_value(_WEIGHTS, split.weight)
        grids.append(PriorGrid("weight", "borrowed part", prior, weights, split.weight))
    for name in dict.fromkeys(families):
        base_prior = rescale_prior(FAMILIES[name], prior.mean, width)
        if get_family_name(base_prior) != chosen_family:
            grids.append(PriorGrid("width", get_family_name(base_prior), base_prior, widths, None))
    return grids


def compute_width(prior: Prior) -> float:
    """The prior's scale; for a mixture, the SD that it would have with Normal components."""
    return math.sqrt(sum(w * (p.scale**2 + (p.loc - prior.mean) ** 2) for w, p in prior.components))


def rescale_prior(prior: Prior, centre: float, width: float) -> Prior:
    """Shift and scale `prior` to have the mean `centre` and this `width`, on the log HR."""
    scale_factor = width / compute_width(prior)
    if scale_factor == 1 and math.isclose(centre, prior.mean, abs_tol=1e-15):
        return prior
    weights, components = zip(*prior.components, strict=True)
    shifted = [
        replace(
            component,
            loc=centre + (component.loc - prior.mean) * scale_factor,
            scale=component.scale * scale_factor,
        )
        for component in components
    ]
    if len(components) == 1:
        return shifted[0].named(None)
    name = f"mixture of width {width:.3g}, centre {math.exp(centre):.3g}"
    return Mixture(weights, shifted, name=name)


def get_family_name(prior: Prior) -> str:
    if isinstance(prior, StudentT):
        return "cauchy" if prior.df == 1 else f"t, {prior.df:g} df"
    return "normal" if isinstance(prior, Normal) else "mixture"


def _insert_value(values: list[float], chosen_value: float) -> list[float]:
    """Sort `values` with `chosen_value` added, which replaces any value within rounding of it."""
    return sorted(
        {chosen_value, *(value for value in values if not math.isclose(value, chosen_value))}
    )
