"""The mining pipeline: scan each file, merge copies, filter the papers and write the rows."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bfcox.base.presentation import Note
from bfcox.base.tasks import run_tasks, track_progress
from bfcox.literature.estimates import Estimate
from bfcox.literature.filters import FilterSpec
from bfcox.literature.journals.subfields import JournalIndex
from bfcox.literature.labels.topics import validate_topics
from bfcox.literature.mining.checkpoints import Checkpoints, open_checkpoints
from bfcox.literature.mining.edits import EstimatesFile
from bfcox.literature.mining.merging import PaperIndex, merge_copies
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
from bfcox.literature.mining.scanning import Hit, Scan, ScanSpec, scan_file


def mine_files(
    paths: list[Path],
    output_path: Path | None,
    spec: ScanSpec,
    filters: FilterSpec,
    journals: JournalIndex,
    *,
    workers: int | None,
    scheduler: str | None,
) -> Mining:
    """Mine `paths` into an estimates file or, without an output path, into `Mining.rows`."""
    builder = _RowBuilder(journals, filters)
    estimates_file = EstimatesFile(output_path) if output_path else None

    with (
        open_checkpoints(spec, output_path if len(paths) > 1 else None) as scans,
        PaperIndex() as papers,
    ):
        resumed_count = _scan_files(paths, spec, scans, workers, scheduler)
        for file_index, path in enumerate(track_progress(paths, len(paths), "merging")):
            scan = scans.load_scan(path)
            builder.count_file(path, scan)
            papers.add_hits(file_index, scan.hits)
        for file_index, path in enumerate(track_progress(paths, len(paths), "applying revisions")):
            papers.add_notices(file_index, scans.load_scan(path).notices)
        papers.mark_superseded()
        if estimates_file:
            estimates_file.write(builder.iter_rows(papers))
        rows = None if output_path else tuple(builder.iter_rows(papers))

    notes = builder.collect_notes()
    if estimates_file and estimates_file.outdated_ids:
        notes.append(OutdatedEdits(tuple(estimates_file.outdated_ids)))
    counts = builder.counts
    return Mining(
        files=len(paths),
        records=counts.records,
        damaged=counts.damaged,
        duplicates=counts.duplicates,
        withdrawn=counts.withdrawn,
        filtered=counts.filtered,
        unknown_year=counts.unknown_year,
        papers=counts.papers,
        estimates=counts.estimates,
        excluded=dict(builder.excluded.most_common()),
        subfields=dict(builder.subfields.most_common()),
        edited=estimates_file.edited_row_count if estimates_file else 0,
        typed_notes=tuple(notes),
        output=None if output_path is None else str(output_path),
        resumed=resumed_count,
        rows=rows,
    )


def _scan_files(
    paths: list[Path],
    spec: ScanSpec,
    scans: Checkpoints,
    workers: int | None,
    scheduler: str | None,
) -> int:
    """Scan the files that have no checkpoint, and return the count of those that had one."""
    pending = [path for path in paths if not scans.has_scan(path)]
    packed_scans = run_tasks(partial(scan_file, spec), pending, workers, scheduler)
    for packed, path in zip(
        track_progress(packed_scans, len(pending), "mining"), pending, strict=True
    ):
        scans.save_scan(path, packed)
    return len(paths) - len(pending)


def _check_scan(file_name: str, scan: Scan) -> Iterator[Note]:
    """Yield the warnings about one file: damaged records, and no results or abstracts."""
    for description in scan.error_messages:
        yield DamagedRecord(file_name, description)
    if unlisted_count := scan.damaged_count - len(scan.error_messages):
        yield UnlistedDamagedRecords(file_name, unlisted_count)
    if scan.study_count and not scan.posted_study_count:
        yield NoPostedResults(file_name, scan.study_count)
    if scan.record_count > scan.study_count and not scan.abstract_count:
        yield NoAbstracts(file_name, scan.record_count)


@dataclass
class _Counts:
    """Running totals of the fields of `Mining` that have the same names."""

    records: int = 0
    damaged: int = 0
    duplicates: int = 0
    withdrawn: int = 0
    filtered: int = 0
    unknown_year: int = 0
    papers: int = 0
    estimates: int = 0


class _RowBuilder:
    """Builds the output rows from merged papers, and counts the outcome for each paper."""

    def __init__(self, journals: JournalIndex, filters: FilterSpec) -> None:
        self._journals, self._filters = journals, filters
        self._local_id_counts: Counter[str] = Counter()
        self.counts = _Counts()
        self.excluded: Counter[str] = Counter()
        self.subfields: Counter[str] = Counter()
        self._trials_by_pmid: defaultdict[str, dict[str, int | None]] = defaultdict(dict)  # by PMID
        self.filtered_counts: Counter[str] = Counter()  # papers, by the first filter that they fail
        self._topics = validate_topics(filters.topics)
        self._file_notes: list[Note] = []
        self.missing_metadata: dict[
            tuple[str, ...], list[str]
        ] = {}  # file names, by missing fields

    def count_file(self, path: Path, scan: Scan) -> None:
        self.counts.records += scan.record_count
        self.counts.damaged += scan.damaged_count
        for pmid, trial, start_year in scan.reports:
            self._trials_by_pmid[pmid][trial] = start_year
        if scan.keyword_mismatch_count:
            self.filtered_counts["keyword"] += scan.keyword_mismatch_count
        self._file_notes += _check_scan(path.name, scan)
        if scan.abstract_count and scan.missing_fields:
            self.missing_metadata.setdefault(tuple(scan.missing_fields), []).append(path.name)

    def collect_notes(self) -> list[Note]:
        """The warnings about the files and the filters. Call it after all rows are consumed."""
        notes = list(self._file_notes)
        notes += [
            MissingMetadata(fields, tuple(names)) for fields, names in self.missing_metadata.items()
        ]
        if self.filtered_counts and not self.counts.papers:
            notes.append(FilteredOut(tuple(self.filtered_counts.items())))
        return notes

    def iter_rows(self, papers: PaperIndex) -> Iterator[Estimate]:
        for entries in papers:
            self.counts.duplicates += sum(isinstance(entry, Hit) for entry in entries) - 1
            hit = merge_copies(entries)
            if hit is None:
                self.counts.withdrawn += 1
                continue
            rows, failed_filter = self._filter_rows(hit.rows)
            if failed_filter:
                self.counts.filtered += 1
                self.filtered_counts[failed_filter] += 1
            elif self._filters.years is not None and rows[0].year is None:
                self.counts.unknown_year += 1
                self.filtered_counts["years"] += 1
            else:
                self.counts.papers += 1
                yield from self._finalise_rows(hit._replace(rows=rows))

    def _filter_rows(self, rows: list[Estimate]) -> tuple[list[Estimate], str | None]:
        """Return the rows that pass the filters or, if none does, the name of the failed filter."""
        filters = self._filters
        predicates: dict[str, Callable[[Estimate], bool]] = {
            "years": lambda row: not filters.years or row.year is None or row.year in filters.years,
            "design": lambda row: filters.design != ("other" if row.randomised else "randomised"),
            "topic": lambda row: not self._topics or not self._topics.isdisjoint(row.topics),
            "endpoint": lambda row: filters.endpoint in (None, row.endpoint),
        }
        for name, predicate in predicates.items():
            if not (rows := list(filter(predicate, rows))):
                return [], name
        return rows, None

    def _finalise_rows(self, hit: Hit) -> Iterator[Estimate]:
        """Yield the hit's rows with their final id, subfields and registry id, and count them."""
        paper = hit.rows[0]
        subfields = self._journals.find_subfields(
            paper.journal, paper.issn.split(), hit.abbreviation
        )
        id = self._assign_unique_id(paper)
        trial = self._resolve_registry_id(paper)
        for row in hit.rows:
            if row.excluded:
                self.excluded[row.excluded] += 1
            else:
                self.counts.estimates += 1
                self.subfields.update(subfields)
            yield row._replace(id=id, subfields=subfields, registry_id=trial)

    def _resolve_registry_id(self, paper: Estimate) -> str:
        """The paper's NCT number, or else those of the registry records that cite it.

        Sponsors also cite background literature, so a trial that started after the paper's year is
        ignored.
        """
        if paper.registry_id.startswith("NCT"):
            return paper.registry_id
        citing_trials = self._trials_by_pmid.get(paper.pmid, {})
        trials = [
            trial for trial, start in citing_trials.items() if (start or 0) <= (paper.year or 9999)
        ]
        return "; ".join(sorted(trials)) or paper.registry_id

    def _assign_unique_id(self, paper: Estimate) -> str:
        """Add a suffix to a repeated file-local id, since two files may use the same ids."""
        if paper.id in (f"pmid:{paper.pmid}", f"doi:{paper.doi}"):
            return paper.id
        self._local_id_counts[paper.id] += 1
        use_count = self._local_id_counts[paper.id]
        return paper.id if use_count == 1 else f"{paper.id} ({use_count})"
