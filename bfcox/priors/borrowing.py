"""Decomposition of a mixture prior into a borrowed (informative) part and a vague part."""

from collections.abc import Sequence
from dataclasses import dataclass

from bfcox.priors.distributions import Component, Mixture, Normal, Prior

VAGUE = Normal(0, 1)  # what `robust(...)` and `meta` add


@dataclass(frozen=True)
class PriorSplit:
    """The prior as `weight` * `borrowed` + (1 - `weight`) * `vague`."""

    weight: float
    borrowed: Prior
    vague: Prior
    is_borrowed: tuple[bool, ...]  # for each of the prior's components

    def with_weight(self, weight: float) -> Prior:
        """The prior with this weight, from 0 to 1, on the borrowed part."""
        return Mixture([weight, 1 - weight], [self.borrowed, self.vague])


def split_prior(prior: Prior) -> PriorSplit | None:
    """Split `prior`, or return None unless it has both borrowed and vague components."""
    is_vague = _find_vague_components([part for _, part in prior.components])
    if all(is_vague) or not any(is_vague):
        return None
    pairs = list(zip(prior.components, is_vague, strict=True))
    borrowed = [component for component, vague in pairs if not vague]
    return PriorSplit(
        weight=sum(weight for weight, _ in borrowed),
        borrowed=_build_mixture(borrowed),
        vague=_build_mixture([component for component, vague in pairs if vague]),
        is_borrowed=tuple(not vague for vague in is_vague),
    )


def _find_vague_components(parts: Sequence[Component]) -> list[bool]:
    """For each component, whether it is vague.

    If all are centred on 0, only VAGUE itself is, when it is the widest and equals the last.
    Otherwise those centred on 0 are, unless they form a spike narrower than VAGUE and all shifted
    components. In that case the widest is, if it is at least as wide as VAGUE.
    """
    centred = [part.scale for part in parts if part.loc == 0]
    shifted = [part.scale for part in parts if part.loc != 0]
    widest = max(part.scale for part in parts)
    if not shifted:
        return [part == VAGUE == parts[-1] and widest == VAGUE.scale for part in parts]
    if centred and max(centred) >= min(*shifted, VAGUE.scale):
        return [part.loc == 0 for part in parts]
    return [part.scale == widest >= VAGUE.scale for part in parts]


def _build_mixture(components: Sequence[tuple[float, Component]]) -> Prior:
    weights, parts = zip(*components, strict=True)
    return parts[0] if len(parts) == 1 else Mixture(weights, parts)
