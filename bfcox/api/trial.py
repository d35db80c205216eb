"""`bfcox.Trial`."""

from dataclasses import replace
from typing import Any

from bfcox.api.options.data import DataOptions
from bfcox.api.public_api import document_options
from bfcox.api.resolve.data import resolve_data
from bfcox.base.formats import format_count
from bfcox.base.keywords import translate_error_flags
from bfcox.data.columns import read_source
from bfcox.data.flow import Flow
from bfcox.data.load import load_data
from bfcox.data.table import SurvivalTable


class Trial(DataOptions):
    """A table of patients, read and checked once, to give to any function that takes patients.

    A call may add data options, such as `cutoff` or `covariates`, but not change the Trial's.

    Returns
    -------
    Trial
        With the `flow` of its rows, and its options as attributes.

    Examples
    --------
    >>> trial = bfcox.Trial(
    ...     bfcox.example("cgd"), enrolled="enrolled", end="ended", event="infection",
    ...     arm="arm", control="placebo",
    ... )
    >>> result = bfcox.monitor(trial, alternative="less")
    """

    def _initialise(self, keywords: Any, plan_values: Any) -> None:
        with translate_error_flags():
            super()._initialise(keywords, plan_values)
            spec = resolve_data(self)
            frame = read_source(spec).copy()  # so that later edits to the source have no effect
            self.loaded = load_data(replace(spec, source=frame))

    @property
    def table(self) -> SurvivalTable:
        return self.loaded.table

    @property
    def flow(self) -> Flow:
        return self.table.flow

    def __repr__(self) -> str:
        patients = format_count(self.table.count_patients(), "patient")
        events = format_count(int(self.table.event.sum()), "event")
        return f"Trial of {patients} with {events}. Rows: {self.flow}."


document_options(Trial, Trial)
