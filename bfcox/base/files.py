"""Path validation, atomic file writes, and the location of packaged data."""

import json
import os
import secrets
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

lazy import pandas as pd

from bfcox.base.errors import InputError

PathLike = str | os.PathLike[str]

MAX_FILE_BYTES = 2 * 2**30
LOG_FORMAT = "bfcox-look-log"
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def shipped(name: str) -> Path:
    """The directory `stan` or `corpus`: beside the package in a checkout, inside in a wheel."""
    package = Path(__file__).parent.parent
    return package / name if (package / name).is_dir() else package.parent / name


def require_file(path: PathLike, max_bytes: int = MAX_FILE_BYTES) -> Path:
    """Return `path` with `~` expanded. Raise unless it is a file of at most `max_bytes` bytes."""
    file = Path(path).expanduser()
    if not file.exists() or file.is_dir():
        raise InputError(
            f"{path} is a directory, not a file." if file.is_dir() else f"No file {path}."
        )
    if file.stat().st_size > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes // 2**20:,} MB.")
    return file


def validate_outputs(
    outputs: Iterable[PathLike], inputs: Iterable[object] = (), log: PathLike | None = None
) -> None:
    """Raise unless each output is writable and overwrites no input, log or other output.

    Call this before any computation. `inputs` that are not paths are ignored. `log` need not exist.
    """
    inputs = list(inputs)
    previous_outputs: list[PathLike] = []
    if log is not None:
        _validate_not_input(log, inputs)
    for path in outputs:
        if log is not None and _is_same_file(path, log):
            raise InputError(f"{path} is the trial's log. Choose another name for the output.")
        if any(_is_same_file(path, other) for other in previous_outputs):
            raise InputError(f"Two outputs are both called {path}.")
        previous_outputs.append(path)
        _validate_not_input(path, inputs)
        directory = next(p for p in _resolve_output_path(path).parents if os.path.lexists(p))
        with _translate_write_errors(path):
            tempfile.TemporaryFile(dir=directory).close()


@contextmanager
def write_atomically(path: PathLike, is_log: bool = False) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that replaces `path` if the block succeeds.

    An existing file's permissions are preserved. An audit log is replaced only if `is_log`.
    """
    target = _resolve_output_path(path, is_log)
    temporary_path = target.with_name(f".bfcox-{secrets.token_hex(6)}{target.suffix}")
    try:
        with _translate_write_errors(path):
            target.parent.mkdir(parents=True, exist_ok=True)
            old_stat = target.stat() if target.exists() else None
            temporary_path.touch(0o600 if old_stat else 0o666, exist_ok=False)
            yield temporary_path
            with temporary_path.open("rb+") as stream:
                os.fsync(stream.fileno())
            if old_stat:
                with suppress(OSError, AttributeError):  # unprivileged, or on Windows
                    os.chown(temporary_path, -1, old_stat.st_gid)
                    os.chown(temporary_path, old_stat.st_uid, -1)
                temporary_path.chmod(stat.S_IMODE(old_stat.st_mode))
            temporary_path.replace(target)
    finally:
        with suppress(OSError):
            temporary_path.unlink()


@contextmanager
def _translate_write_errors(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def _resolve_output_path(path: PathLike, is_log: bool = False) -> Path:
    with _translate_write_errors(path):
        target = _resolve_path(path)
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is not a regular file.")
    if not is_log and is_audit_log(target):
        raise InputError(f"{path} is a trial's log. Choose another name for the output.")
    return target


def is_audit_log(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as stream:
        return f'"{LOG_FORMAT}"'.encode() in stream.read(200)
    return False


def _validate_not_input(path: PathLike, inputs: Iterable[object]) -> None:
    for source in inputs:
        is_input = False
        if isinstance(source, str | os.PathLike):
            with suppress(OSError, ValueError):
                is_input = _resolve_path(source).samefile(_resolve_path(path))
        if is_input:
            raise InputError(f"{path} is an input. Choose another name for the output.")


def _is_same_file(first: PathLike, second: PathLike) -> bool:
    """Compare through symbolic and hard links.

    Paths that do not exist yet are compared case-insensitively, as their file system may do.
    """
    try:
        return _resolve_path(first).samefile(_resolve_path(second))
    except OSError:
        return str(_resolve_path(first)).casefold() == str(_resolve_path(second)).casefold()


def _resolve_path(path: PathLike) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111


def write_text(path: PathLike, text: str, is_log: bool = False) -> None:
    with write_atomically(path, is_log) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="")


def write_json(path: PathLike, content: Any, is_log: bool = False) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n", is_log)


def escape_csv_formula(cell: Any) -> Any:
    """Prefix an apostrophe to a string that a spreadsheet would evaluate as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_PREFIXES) else cell


def write_csv(path: PathLike, frame: pd.DataFrame) -> None:
    """Write `frame` atomically, with formulas escaped in its cells and header."""
    escaped = frame.apply(
        lambda column: column.map(escape_csv_formula) if column.dtype.kind == "O" else column
    )
    text = escaped.rename(columns=escape_csv_formula).to_csv(index=False, lineterminator="\n")
    write_text(path, text)
