"""Merge the copies of each paper, and apply PubMed's revisions, deletions and retractions."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter

from bfcox.base.errors import InputError
from bfcox.literature.estimates import NO_ESTIMATE, Estimate
from bfcox.literature.mining.scanning import Hit, Notice

RETRACTED, SUPERSEDED = "retracted", "superseded"
_FILLED_FROM_COPIES = ("pmid", "doi", "journal", "issn", "year", "title", "registry_id")

Entry = Hit | Notice


class PaperIndex:
    """Hits grouped by PMID and DOI, in a temporary database so that memory stays bounded."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.executescript(
            """
            CREATE TABLE keys (key TEXT PRIMARY KEY, paper INTEGER) WITHOUT ROWID;
            CREATE TABLE entries (paper INTEGER, file INTEGER, position INTEGER, is_hit, entry);
            CREATE TABLE succession (older, newer, PRIMARY KEY (older, newer));
            CREATE INDEX keys_by_paper ON keys (paper);
            CREATE INDEX entries_in_order ON entries (paper, file, position);
            """
        )
        self._hit_count = 0

    def __enter__(self) -> PaperIndex:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self._database.close()
        if isinstance(error, sqlite3.OperationalError):
            raise InputError(f"Cannot write to the temporary folder: {error}.") from error

    def add_hits(self, file_index: int, hits: Iterable[Hit]) -> None:
        execute = self._database.execute
        for hit in hits:
            row = hit.rows[0]
            # Without a PMID or DOI, only a paper that repeats another exactly is a duplicate.
            keys = [key for key in (row.pmid, row.doi) if key]
            keys = keys or [row.registry_id if row.role else json.dumps(row)]
            matching_papers = {
                n for key in keys for (n,) in execute("SELECT paper FROM keys WHERE key=?", [key])
            }
            self._hit_count += 1
            paper = min(matching_papers, default=self._hit_count)
            for merged_paper in matching_papers - {paper}:
                execute("UPDATE keys SET paper=? WHERE paper=?", (paper, merged_paper))
                execute("UPDATE entries SET paper=? WHERE paper=?", (paper, merged_paper))
            for key in keys:
                execute("INSERT OR IGNORE INTO keys VALUES (?, ?)", (key, paper))
            entry = (paper, file_index, hit.position, json.dumps(hit))
            execute("INSERT INTO entries VALUES (?, ?, ?, 1, ?)", entry)
            for pmids in hit.succession:
                execute("INSERT OR IGNORE INTO succession VALUES (?, ?)", pmids)

    def add_notices(self, file_index: int, notices: Sequence[Notice]) -> None:
        """Store the notices that refer to a paper with a hit. Call it after all `add_hits`."""
        keys = json.dumps([key for notice in notices for key in (notice.pmid, notice.doi)])
        matches = self._database.execute(
            "SELECT DISTINCT paper, wanted.key / 2 FROM json_each(?) AS wanted"
            " CROSS JOIN keys ON keys.key = wanted.value",
            [keys],
        ).fetchall()
        self._database.executemany(
            "INSERT INTO entries VALUES (?, ?, ?, 0, ?)",
            (
                (paper, file_index, notices[index].position, json.dumps(notices[index]))
                for paper, index in matches
            ),
        )

    def mark_superseded(self) -> None:
        """Mark the papers whose republication or update has an estimate. Call it last."""
        successors = self._database.execute(
            "SELECT older, paper FROM succession JOIN keys ON key = newer"
            " WHERE (newer, older) NOT IN succession"
        )
        notices = []
        for older, paper in successors.fetchall():
            newer = merge_copies(next(self._iter_entries("WHERE paper = ?", paper)))
            if newer and _has_estimate(newer):
                notices.append(Notice(0, "superseded", older))
        self.add_notices(0, notices)

    def __iter__(self) -> Iterator[list[Entry]]:
        """Yield the entries of each paper. Both come in the order of the input."""
        return self._iter_entries()

    def _iter_entries(self, condition: str = "", *values: int) -> Iterator[list[Entry]]:
        entries = self._database.execute(
            f"SELECT paper, is_hit, entry FROM entries {condition} ORDER BY paper, file, position",
            values,
        )
        for _, group in groupby(entries, key=itemgetter(0)):
            yield [
                Hit.from_json(json.loads(entry)) if is_hit else Notice(*json.loads(entry))
                for _, is_hit, entry in group
            ]


def merge_copies(entries: Sequence[Entry]) -> Hit | None:
    """Merge a paper's entries into one hit, or None if revisions and deletions leave no copy.

    The preferred copy has an estimate, then comes from PubMed, then is first in the input. Its
    missing metadata is filled from the other copies.
    """
    older = {_get_pmid(entry) for entry in entries if _is_notice(entry, "superseded")}
    newer = [entry for entry in entries if _get_pmid(entry) not in older]
    if older and any(isinstance(entry, Hit) and _get_pmid(entry) for entry in newer):
        entries, older = newer, set()  # the republication has kept the DOI
    hits = _select_current_hits(entries)
    if not hits:
        return None
    hits.sort(key=lambda hit: (not _has_estimate(hit), hit.revision is None))
    metadata = {
        name: value
        for hit in reversed(hits)
        for name in _FILLED_FROM_COPIES
        if (value := getattr(hit.rows[0], name))
    }
    metadata["topics"] = tuple(sorted({topic for hit in hits for topic in hit.rows[0].topics}))
    if any(hit.retracted for hit in hits) or any(
        _is_notice(entry, "retracted") for entry in entries
    ):
        metadata["excluded"] = RETRACTED
    elif older:
        metadata["excluded"] = SUPERSEDED
    # One copy may be indexed as a trial, and another not. The flag applies per estimate.
    randomised = {_get_triple(row) for hit in hits for row in hit.rows if row.randomised}
    rows: list[Estimate] = [
        row._replace(**metadata, randomised=_get_triple(row) in randomised) for row in hits[0].rows
    ]
    abbreviation = next(filter(None, (hit.abbreviation for hit in hits)), "")
    return hits[0]._replace(rows=rows, abbreviation=abbreviation)


def _select_current_hits(entries: Sequence[Entry]) -> list[Hit]:
    """Drop the copies that a later revision replaces, and those that PubMed has deleted."""
    versions: defaultdict[str, dict[int, Entry]] = defaultdict(dict)  # by PMID, then version
    deleted = set()
    for entry in entries:
        by_version = versions[_get_pmid(entry)]
        if isinstance(entry, Notice) and entry.kind == "deleted":
            for version in [entry.version] if entry.version else list(by_version):
                by_version.pop(version, None)
            if entry.version in (None, 1):
                deleted.add(entry.pmid)
        elif entry.revision:
            version, date = entry.revision
            previous_revision = by_version.get(version, entry).revision
            if not (date and previous_revision and date < previous_revision[1]):
                by_version[version] = entry

    def is_current(hit: Hit) -> bool:
        by_version = versions[_get_pmid(hit)]
        if hit.revision:
            return bool(by_version) and by_version[max(by_version)] is hit
        return bool(by_version) or _get_pmid(hit) not in deleted

    return [entry for entry in entries if isinstance(entry, Hit) and is_current(entry)]


def _get_triple(row: Estimate) -> tuple[str, str, str]:
    return row.hr, row.lower, row.upper


def _has_estimate(hit: Hit) -> bool:
    return hit.rows[0].excluded != NO_ESTIMATE


def _get_pmid(entry: Entry) -> str:
    return entry.rows[0].pmid if isinstance(entry, Hit) else entry.pmid


def _is_notice(entry: Entry, kind: str) -> bool:
    return isinstance(entry, Notice) and entry.kind == kind
