"""The log file: its hash chain, its lock, and atomic writes."""

import datetime
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

lazy from filelock import FileLock

from bfcox.base.errors import InputError
from bfcox.base.files import LOG_FORMAT, write_json
from bfcox.base.results import to_json_value
from bfcox.io.text import read_text

VERSION = 3
_MAX_BYTES = 64 * 2**20

JsonObject = dict[str, Any]


@dataclass(frozen=True)
class RecordChain:
    """The initial `plan` and the records after it. Each record's digest covers the previous digest.

    `looks` holds every version of every look. An amendment's key `after` is the number of items of
    `looks` that precede it.
    """

    plan: JsonObject
    looks: tuple[JsonObject, ...] = ()
    amendments: tuple[JsonObject, ...] = ()

    def list_records(self) -> list[JsonObject]:
        """Return the looks and amendments in logging order."""
        indexed_records = [(index + 0.5, look) for index, look in enumerate(self.looks)]
        indexed_records += [(amendment["after"], amendment) for amendment in self.amendments]
        return [record for _, record in sorted(indexed_records, key=lambda pair: pair[0])]

    @property
    def latest_plan(self) -> JsonObject:
        plan: JsonObject = self.amendments[-1]["plan"] if self.amendments else self.plan
        return plan

    def with_look(self, look: Mapping[str, Any]) -> Self:
        record = self._build_record({**look, "plan_sha256": _compute_digest(self.latest_plan)})
        return replace(self, looks=(*self.looks, record))

    def with_amendment(self, amendment: Mapping[str, Any]) -> Self:
        record = self._build_record({"after": len(self.looks), **amendment})
        return replace(self, amendments=(*self.amendments, record))

    def _build_record(self, content: Mapping[str, Any]) -> JsonObject:
        now = datetime.datetime.now(datetime.UTC).replace(microsecond=0)
        record: JsonObject = to_json_value({**content, "logged_at": now})
        earlier = self.list_records()
        previous = earlier[-1]["sha256"] if earlier else _compute_digest(self.plan)
        return record | {"sha256": _compute_record_digest(record, previous)}


def read_chain(path: Path) -> RecordChain:
    """Read a log of any supported format version, and verify its hash chain."""
    text = read_text(path, _MAX_BYTES)
    try:
        content = json.loads(text)
        if content["format"] != LOG_FORMAT:
            raise ValueError
        if is_known := content["version"] in range(1, VERSION + 1):
            amendments = tuple(content.get("amendments", ()))
            chain = RecordChain(dict(content["plan"]), tuple(content["looks"]), amendments)
            invalid_record = _find_invalid_record(chain)
    except ValueError, KeyError, TypeError, AttributeError, RecursionError:
        raise InputError(
            f"{path} is not a look log, or is damaged. It was left as it is."
        ) from None
    if not is_known:
        raise InputError(
            f"{path} has format version {content['version']!r}; this bfcox reads versions 1 to"
            f" {VERSION}."
        )
    if invalid_record:
        raise InputError(
            f"{path} was edited after {invalid_record} was logged. Restore it from a copy."
        )
    return chain


def write_chain(path: Path, chain: RecordChain) -> None:
    """Write atomically: after any interruption, the file holds the old log or the new one."""
    content = {
        "format": LOG_FORMAT,
        "version": VERSION,
        "plan": chain.plan,
        "looks": chain.looks,
        "amendments": chain.amendments,
    }
    write_json(path, content, is_log=True)
    with suppress(OSError):  # make the rename durable; Windows cannot fsync a directory
        directory_fd = os.open(path.resolve().parent, os.O_RDONLY)
        try:
            os.fsync(directory_fd)
        finally:
            os.close(directory_fd)


@contextmanager
def acquire_file_lock(path: Path) -> Iterator[None]:
    """Hold an exclusive lock on the log. The operating system releases it if the process dies."""
    real_path = path.expanduser().resolve()  # all symbolic links to the log share one lock
    # The lock file is empty, and every user who can write the log must be able to open it.
    lock = FileLock(real_path.with_name(f".{real_path.name}.lock"), mode=0o666)
    try:
        lock.acquire()
    except OSError as error:
        raise InputError(
            f"Cannot write beside {path}: {error.strerror or error}. Nothing was logged."
        ) from error
    try:
        yield
    finally:
        lock.release()


def _find_invalid_record(chain: RecordChain) -> str | None:
    """Return a label for the first record whose digest does not match, or None."""
    previous = _compute_digest(chain.plan)
    for record in chain.list_records():
        if record["sha256"] != _compute_record_digest(record, previous):
            return f"look {record['number']}" if "number" in record else "an amendment"
        previous = record["sha256"]
    return None


def _compute_record_digest(record: Mapping[str, Any], previous: str) -> str:
    return _compute_digest({**record, "sha256": previous})


def _compute_digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
