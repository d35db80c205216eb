"""The result of `mine`, and its typed warnings."""

from dataclasses import dataclass, field

lazy import pandas as pd

from bfcox.base.presentation import Note
from bfcox.base.results import Result, WithNotes
from bfcox.literature.estimates import COLUMNS, Estimate
lazy from bfcox.literature.estimates_table import read_estimates


@dataclass(frozen=True, repr=False)
class Mining(WithNotes, Result):
    """The counts of records read, estimates kept, and exclusions by reason.

    `papers` counts the distinct papers that match the query, less those `filtered`, those that a
    filter on years drops for lack of a year (`unknown_year`) and those that PubMed has `withdrawn`
    (deleted, or revised so that they no longer match). `edited` counts the rows of an existing
    `output` whose edits were preserved; the other counts are of the rows as mined. `rows` is None
    if they were written to `output`; `to_frame()` works in both cases.
    """

    files: int
    records: int
    damaged: int
    duplicates: int
    withdrawn: int
    filtered: int
    unknown_year: int
    papers: int
    estimates: int
    excluded: dict[str, int]
    subfields: dict[str, int]
    edited: int
    typed_notes: tuple[Note, ...]
    output: str | None
    resumed: int = field(repr=False)
    rows: tuple[Estimate, ...] | None = field(repr=False)

    text_module = "mining"
    json_keys = """
        files records damaged duplicates withdrawn filtered unknown_year papers estimates excluded
        subfields edited warnings output
    """

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.notes

    def to_frame(self) -> pd.DataFrame:
        """Return all rows, kept or not, with the columns of the estimates file."""
        if self.rows is None:
            return read_estimates(self.output)
        records = [row.to_columns() for row in self.rows]
        return read_estimates(pd.DataFrame(records, columns=COLUMNS))


@dataclass(frozen=True)
class DamagedRecord(Note):
    """`description` is the reader's location and cause of the damage."""

    file_name: str
    description: str

    text_module = "mining"


@dataclass(frozen=True)
class UnlistedDamagedRecords(Note):
    """The damaged records of a file beyond the `MAX_ERROR_MESSAGES` that have their own note."""

    file_name: str
    record_count: int

    text_module = "mining"


@dataclass(frozen=True)
class NoPostedResults(Note):
    """No registry record of a file has a results section."""

    file_name: str
    study_count: int

    text_module = "mining"


@dataclass(frozen=True)
class NoAbstracts(Note):
    """No record of a file has an abstract."""

    file_name: str
    record_count: int

    text_module = "mining"


@dataclass(frozen=True)
class MissingMetadata(Note):
    """These files lack the same metadata `fields` in every record."""

    fields: tuple[str, ...]
    file_names: tuple[str, ...]

    text_module = "mining"


@dataclass(frozen=True)
class FilteredOut(Note):
    """The filters left no paper. `counts` has each filter's name and the papers it removed."""

    counts: tuple[tuple[str, int], ...]

    text_module = "mining"


@dataclass(frozen=True)
class OutdatedEdits(Note):
    """The edited rows with these `ids` are now mined differently, or not at all."""

    ids: tuple[str, ...]

    text_module = "mining"
