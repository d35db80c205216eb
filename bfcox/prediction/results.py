"""The result of `design` with interim data."""

from dataclasses import dataclass

from bfcox.planning.results import Design


@dataclass(frozen=True, repr=False)
class InterimPrediction(Design):
    """The simulated remainder of a running trial.

    `looks` and `rule` cover the remaining looks only. The first of the `scenarios` draws the hazard
    ratio from its posterior (predictive probability); each other fixes it from the data cut onwards
    (conditional power). `flow` counts the rows of the interim data. Nothing is solved, so
    `boundaries`, `type_1_error`, `power` and the other optional fields of `Design` are empty.
    """

    text_module = "prediction"
