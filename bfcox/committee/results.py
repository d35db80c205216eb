"""The result of `report`."""

import html
from dataclasses import dataclass, field

from bfcox.base.presentation import Presentable, TextAttribute
from bfcox.base.results import Result
from bfcox.data.flow import Flow
from bfcox.evidence.results import BayesFactor
from bfcox.sequential.error_control import ErrorControl


@dataclass(frozen=True)
class ComparisonDecision:
    """The decision on one comparison, and its part of the total alpha."""

    name: str | None
    alpha: float | None
    decision: str
    headline: str
    error_control: ErrorControl

    json_keys = "name alpha decision headline error_control"


@dataclass(frozen=True)
class TotalErrorControl(Presentable):
    """The type I error of several `comparisons` together: the sum, or None if one has none."""

    comparisons: tuple[ComparisonDecision, ...] = field(repr=False)

    json_keys = "alpha reason"
    text_module = "report"
    reason = TextAttribute[str]()

    @property
    def alpha(self) -> float | None:
        rates = [comparison.error_control.alpha for comparison in self.comparisons]
        return None if None in rates else min(1.0, round(sum(filter(None, rates)), 12))


@dataclass(frozen=True, repr=False)
class Report(Result):
    """`html` is the page, saved at `output` if that is given.

    `decision` and `analysis`, of all the data so far, are those of the first comparison that has a
    look on these data. `error_control` covers all the comparisons. An open report has none of them.
    """

    decision: str | None
    headline: str
    analysis: BayesFactor | None
    flow: Flow | None
    output: str | None
    html: str = field(repr=False)
    comparisons: tuple[ComparisonDecision, ...] = ()
    total_alpha: float | None = None
    error_control: ErrorControl | TotalErrorControl | None = None

    json_keys = "decision headline analysis flow output comparisons total_alpha error_control"
    text_module = "report"

    def _repr_html_(self) -> str:
        page = html.escape(self.html)
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:50em;border:0"></iframe>'
