"""On-disk cache of per-file scans, from which an interrupted run resumes."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
lazy from importlib.metadata import version

from bfcox.base.files import write_atomically
from bfcox.literature.mining.scanning import Scan, ScanSpec


class Checkpoints:
    """Stores scans under a hash of the file's path, size and mtime, the spec and the release."""

    def __init__(self, directory: Path, spec: ScanSpec, release: str = "") -> None:
        self._directory = directory
        self._settings = (spec, release)
        self._paths: dict[Path, Path] = {}

    def has_scan(self, file: Path) -> bool:
        return self._get_path(file).is_file()

    def save_scan(self, file: Path, packed: bytes) -> None:
        with write_atomically(self._get_path(file)) as temporary_path:
            temporary_path.write_bytes(packed)

    def load_scan(self, file: Path) -> Scan:
        return Scan.from_bytes(self._get_path(file).read_bytes())

    def _get_path(self, file: Path) -> Path:
        if file not in self._paths:  # stat once, before the file is read
            status = file.stat()
            identity = ascii((file, status.st_size, status.st_mtime_ns, self._settings))
            name = hashlib.sha256(identity.encode()).hexdigest()[:32]
            self._paths[file] = self._directory / f"{name}.scan"
        return self._paths[file]


@contextmanager
def open_checkpoints(spec: ScanSpec, output: Path | None) -> Iterator[Checkpoints]:
    """Store scans in OUTPUT.parts, which is removed if the block succeeds.

    Without `output`, use a temporary directory, which is always removed.
    """
    if output is None:
        with tempfile.TemporaryDirectory(prefix="bfcox-") as temporary_directory:
            yield Checkpoints(Path(temporary_directory), spec)
        return
    directory = output.with_name(f"{output.name}.parts")
    yield Checkpoints(directory, spec, version("bfcox"))
    with suppress(OSError):
        for scan_path in directory.glob("*.scan"):
            scan_path.unlink()
        directory.rmdir()
