"""The result of `design`, and its components. NaN marks a value that does not apply."""

import datetime
from dataclasses import dataclass

import pandas as pd

from bfcox.base.presentation import Note, Presentable, TextAttribute
from bfcox.base.results import Result, WithNotes
from bfcox.data.flow import Flow
from bfcox.evidence.hypotheses import Hypotheses
from bfcox.planning.assumptions import Assumptions
from bfcox.priors.distributions import Prior
from bfcox.sequential.boundaries import Boundary
from bfcox.sequential.stopping import StoppingRule


@dataclass(frozen=True)
class PlannedBoundary(Boundary):
    """A boundary with the expected time, date and patients of its look, under the design effect.

    `time` counts from the first enrolment.
    """

    time: float | None = None
    date: datetime.date | None = None
    patients: float | None = None

    json_keys = """
        events upper lower harm final safety z_upper z_lower z_harm z_upper_other z_lower_other
        p_upper p_lower hr_upper hr_lower hr_harm hr_upper_other hr_lower_other p_hr_below_1_upper
        p_hr_below_1_lower alpha_spent time date patients
    """


@dataclass(frozen=True)
class PlannedLook:
    """Probabilities of stopping at this look, of stopping by it, and of reaching its events."""

    events: int
    p_h1: float
    p_h0: float
    p_harm: float
    cumulative_p_h1: float
    cumulative_p_h0: float
    cumulative_p_harm: float
    p_reachable: float
    mean_time: float
    mean_patients: float

    json_keys = """
        events p_h1 p_h0 p_harm cumulative_p_h1 cumulative_p_h0 cumulative_p_harm p_reachable
        mean_time mean_patients
    """


@dataclass(frozen=True)
class Scenario:
    """Means over trials, at the look that ends each. `errors` holds their Monte Carlo errors.

    `hr` is None where each trial draws its own. `bias` is that of the posterior median of the log
    hazard ratio. It and `coverage` need simulation, and an effect that has one hazard ratio.
    `p_h1` covers both sides of a two-sided test: the side below H0 is `p_benefit`, and the other
    is part of `p_harm`. In any other test `p_benefit` equals `p_h1`.
    """

    name: str
    hr: float | None
    p_h1: float
    p_h0: float
    p_benefit: float
    p_harm: float
    p_inconclusive: float
    mean_events: float
    mean_patients: float
    mean_duration: float
    bias: float
    coverage: float
    errors: dict[str, float]
    looks: tuple[PlannedLook, ...]

    json_keys = """
        name hr p_h1 p_h0 p_benefit p_harm p_inconclusive mean_events mean_patients mean_duration
        bias coverage errors looks
    """


@dataclass(frozen=True)
class RejectionRate(Presentable):
    """The probability of stopping for H1 in a scenario, by the Normal formula and by simulation.

    `error` is the Monte Carlo standard error of `simulated`. With `ignores_futility`, non-binding
    stops for H0 are taken to be overruled.
    """

    scenario_name: str
    target: float | None
    formula: float
    simulated: float
    error: float
    ignores_futility: bool = False

    text_module = "design"
    name = TextAttribute[str]()
    json_keys = "name target formula simulated error"


@dataclass(frozen=True)
class PriorConflict:
    """The error rates of thresholds that are not solved for alpha, under a shifted prior.

    `distance` is the true log HR minus the prior's median, in prior SDs.
    """

    distance: float
    type_1_error: float
    power: float

    json_keys = "distance type_1_error power"


@dataclass(frozen=True, repr=False)
class Design(WithNotes, Result):
    """A trial's looks (as event counts), its rule, and how they behave.

    The `scenarios` are simulated, unless `runs` is 0. They obey every boundary, whereas
    `type_1_error` lets futility be overruled unless it binds. `patients` and `duration` are those
    expected at the last look. Where the looks are at calendar `times`, their events are expected
    ones. `assumptions` is None in a design of events alone. `conflicts` is filled for an
    informative prior, `events_with_spending` for a solved constant threshold, and `hr_range` for
    the protocol page.
    """

    scenarios: tuple[Scenario, ...]
    looks: tuple[int, ...]
    rule: StoppingRule
    prior: Prior
    hypotheses: Hypotheses
    ties: str
    assumptions: Assumptions | None
    runs: int
    seed: int
    typed_notes: tuple[Note, ...]
    flow: Flow | None = None  # set only in an InterimPrediction
    boundaries: tuple[PlannedBoundary, ...] = ()
    type_1_error: RejectionRate | None = None
    power: RejectionRate | None = None
    patients: int | None = None
    duration: float | None = None
    end_time: float | None = None  # the time limit for looks at event counts
    time_unit: str | None = None
    times: tuple[float, ...] = ()
    effect_shape: str | None = None  # None if the analysis has a constant effect
    change_points: tuple[float, ...] = ()
    events_with_spending: int | None = None
    conflicts: tuple[PriorConflict, ...] = ()
    hr_range: tuple[Scenario, ...] = ()
    output: str | None = None
    saved_plan: str | None = None

    text_module = "design"
    headline = TextAttribute[str]()
    shapes = TextAttribute[str | None]()
    json_keys = """
        scenarios looks rule prior hypotheses ties assumptions runs seed notes flow boundaries
        type_1_error power patients duration time_unit times shapes events_with_spending conflicts
        hr_range output saved_plan
    """

    def to_frame(self) -> pd.DataFrame:
        """A row for each scenario and look, with that look's boundaries."""
        look_columns = PlannedLook.json_keys.split()
        boundary_columns = [key for key in PlannedBoundary.json_keys.split() if key != "events"]
        rows = []
        for scenario in self.scenarios:
            for index, look in enumerate(scenario.looks):
                row = {"scenario": scenario.name, "hr": scenario.hr}
                row |= {key: getattr(look, key) for key in look_columns}
                if self.boundaries:
                    row |= {key: getattr(self.boundaries[index], key) for key in boundary_columns}
                rows.append(row)
        return pd.DataFrame(rows)
