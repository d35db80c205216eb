"""The summary and warnings of `mine`."""

from collections.abc import Mapping, Sequence

from bfcox.base.errors import format_list
from bfcox.base.formats import format_count
from bfcox.base.presentation import register_formatter
from bfcox.literature.mining.results import (
    DamagedRecord,
    FilteredOut,
    Mining,
    MissingMetadata,
    NoAbstracts,
    NoPostedResults,
    OutdatedEdits,
    UnlistedDamagedRecords,
)

_HOW_TO_EXPORT = (
    "Export again with abstracts. PubMed: Save, in the format 'PubMed' (its CSV never has them). "
    "Scopus: tick 'Abstract & keywords'. Web of Science: choose 'Full Record'. "
    "Embase: tick 'Abstract'. Europe PMC: resultType=core. Or use `bfcox fetch`."
)
_FIELD_PURPOSES = {
    "journal": "allocate subfields",
    "year": "filter by year",
    "title": "recognise trials and retractions",
    "identifier": "merge duplicates",
}


@register_formatter(Mining)
def format_mining(result: Mining) -> str:
    skipped = {
        "files finished by an earlier run": result.resumed,
        "damaged records or files (see the warnings)": result.damaged,
        "duplicates or earlier revisions merged": result.duplicates,
        "papers deleted or revised away by PubMed": result.withdrawn,
        "papers left out by the filters": result.filtered,
        "papers of unknown year left out": result.unknown_year,
    }
    records_line = (
        f"Read {format_count(result.records, 'record')} in {format_count(result.files, 'file')}."
    )
    papers_line = f"Found {format_count(result.papers, 'paper')} matching the query."
    estimates_line = f"Kept {format_count(result.estimates, 'estimate')}."
    lines = [
        records_line,
        *_format_counts(skipped),
        f"{papers_line} Excluded:" if result.excluded else papers_line,
        *_format_counts(result.excluded),
        f"{estimates_line} By subfield:" if result.subfields else estimates_line,
        *_format_counts(result.subfields),
    ]
    if result.edited:
        lines.append(f"Kept your edits to {format_count(result.edited, 'row')}, not counted above.")
    if result.output:
        lines.append(f"Wrote {result.output}; its column 'excluded' is empty in the kept rows.")
    return "\n".join(lines)


def _format_counts(counts: Mapping[str, int]) -> list[str]:
    return [f"{count:>9,}  {label}" for label, count in counts.items() if count]


@register_formatter(DamagedRecord)
def format_damaged_record(note: DamagedRecord) -> str:
    return f"{note.file_name} is damaged at {note.description}."


@register_formatter(UnlistedDamagedRecords)
def format_unlisted_damaged_records(note: UnlistedDamagedRecords) -> str:
    return f"{note.file_name} has {format_count(note.record_count, 'more damaged record')}."


@register_formatter(NoPostedResults)
def format_no_posted_results(note: NoPostedResults) -> str:
    studies = format_count(note.study_count, "registry record")
    return (
        f"{note.file_name} has {studies} but no posted results. "
        "Download them with their results section, or use `bfcox fetch --source registry`."
    )


@register_formatter(NoAbstracts)
def format_no_abstracts(note: NoAbstracts) -> str:
    records = format_count(note.record_count, "record")
    return f"{note.file_name} has {records} but no abstracts. {_HOW_TO_EXPORT}"


@register_formatter(MissingMetadata)
def format_missing_metadata(note: MissingMetadata) -> str:
    uses = [_FIELD_PURPOSES[field] for field in note.fields]
    return (
        f"Found no {_join_alternatives(note.fields)} in {format_list(note.file_names, 20)}. "
        f"That makes it harder or impossible to {_join_alternatives(uses)}."
    )


@register_formatter(FilteredOut)
def format_filtered_out(note: FilteredOut) -> str:
    causes = [f"--{name} left out {count:,}" for name, count in note.counts]
    return f"No paper that matches the query passes the filters: {', '.join(causes)}."


@register_formatter(OutdatedEdits)
def format_outdated_edits(note: OutdatedEdits) -> str:
    return (
        f"Your edited rows for {format_list(note.ids)} are kept as they were, though these papers"
        " are "
        "now mined differently or not at all. Check them."
    )


def _join_alternatives(words: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
