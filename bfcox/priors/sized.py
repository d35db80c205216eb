"""Priors whose scale depends on the planned trial's event count, including the shipped `rct`."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from bfcox.base.errors import InputError
from bfcox.base.files import shipped
from bfcox.priors.distributions import Mixture, Normal, Prior


@dataclass(frozen=True)
class SizedMixture:
    """A mixture of Normals centred on 0, with SDs `scales` in a trial of `typical_events`.

    Each scale is proportional to SE^`exponent`, with SE = 2 / sqrt(events). The event count is
    clipped to `event_range`, the range of the pooled studies.
    """

    weights: Sequence[float]
    scales: Sequence[float]
    exponent: float
    typical_events: float
    event_range: Sequence[float]

    json_keys = "weights scales exponent typical_events event_range"

    def clip_events(self, events: float) -> float:
        minimum, maximum = self.event_range
        return min(max(events, minimum), maximum)

    def build_prior(self, events: float) -> Prior:
        factor = (self.typical_events / self.clip_events(events)) ** (self.exponent / 2)
        # Rounded, so that a stored prior is equal on every machine.
        scales = [float(f"{scale * factor:.6g}") for scale in self.scales]
        return Mixture(self.weights, [Normal(0, scale) for scale in scales])


def build_rct_prior(events: float) -> Prior:
    """The shipped prior for a randomised trial that plans this many events."""
    if not 1 <= events < math.inf:
        raise InputError(
            f"rct(EVENTS) takes the events that the trial plans, such as rct(300), not {events:g}."
        )
    stored = load_rct_record()["mixture"]
    mixture = SizedMixture(
        weights=stored["weights"],
        scales=stored["scales"],
        exponent=stored["exponent"],
        typical_events=stored["typical_events"],
        event_range=stored["event_range"],
    )
    return mixture.build_prior(events)


@cache
def load_rct_record() -> dict[str, Any]:
    """The contents of rct.json: the `mixture` of `rct`, and its `provenance`."""
    return json.loads((shipped("corpus") / "rct.json").read_text(encoding="utf-8"))
