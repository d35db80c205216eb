"""Find, download and build BridgeStan's C++ source, which its Python package lacks."""

import gzip
import hashlib
import os
import re
import tarfile
import tempfile
import zlib
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import IO

lazy import requests

from bfcox.base.errors import EstimationError
from bfcox.sampling.stan import platforms as systems
from bfcox.sampling.stan.install import acquire_file_lock, get_cache_directory, print_status
from bfcox.sampling.stan.toolchain import Program, build_program, find_toolchain

RELEASES_URL = "https://github.com/roualdes/bridgestan/releases/download"
MAX_ARCHIVE_BYTES = 500 * 10**6
MAX_UNPACKED_BYTES = 4000 * 10**6
MAX_SOURCE_BYTES = 10 * 10**6
_TIMEOUT_SECONDS = 60
# All that a build needs. The archive's copy of Stan is left out, since CmdStan's is used.
_SOURCE_FILE = re.compile(r"Makefile|LICENSE-CODE|src/(\w[\w-]*/)*\w[\w-]*\.(cpp|hpp|h)", re.ASCII)
_MAIN_FILE = "src/bridgestan.cpp"

Files = Mapping[str, bytes]


def find_source() -> Path | None:
    """The directory in BRIDGESTAN, else the cached download if it exists, else None."""
    if configured_path := os.environ.get("BRIDGESTAN"):
        if not (Path(configured_path) / _MAIN_FILE).is_file():
            raise EstimationError(
                f"BRIDGESTAN is set to {configured_path}, which does not hold BridgeStan's source. "
                "Correct it, or unset it."
            )
        return Path(configured_path).resolve()
    return _get_source_directory() if _get_source_directory().is_dir() else None


def ensure_source() -> Path:
    """The source directory. If there is none, download the Python package's version."""
    if source := find_source():
        return source
    directory = _get_source_directory()
    with acquire_file_lock(directory):
        if not directory.is_dir():
            _write_directory(directory, _download_release(metadata.version("bridgestan")))
    return directory


def build_library(program: Program, source: Path) -> Path:
    """Build `program` as a shared library, cached until the source or the CmdStan changes."""
    toolchain = find_toolchain()
    paths = [source / "Makefile", source / "make" / "local", *sorted(source.glob("src/**/*.[ch]*"))]
    files = {
        path.relative_to(source).as_posix(): path.read_bytes() for path in paths if path.is_file()
    }
    # make compares timestamps and would reuse objects of another source or compiler: use a copy.
    inputs = [str(toolchain.cmdstan), toolchain.version, files]
    build_directory = (
        get_cache_directory() / "programs" / hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
    )
    # With the CmdStan's own Stan, both backends evaluate the same code.
    cmdstan = systems.format_make_path(toolchain.cmdstan, build_directory)
    settings = [
        f"STAN={cmdstan}/stan/",
        f"STANC={cmdstan}/bin/stanc{systems.get_executable_suffix()}",
    ]
    if (toolchain.cmdstan / "make" / "local").exists():
        settings += ["-f", f"{cmdstan}/make/local", "-f", "Makefile"]
    with acquire_file_lock(build_directory):  # all libraries share an object file in it
        if not build_directory.is_dir():
            _write_directory(build_directory, files)
        try:
            return build_program(program, toolchain, build_directory, "_model.so", settings)
        except EstimationError as error:
            raise EstimationError(
                f"No BridgeStan library could be built. {format_fallback_advice(source)} {error}"
            ) from error


def format_fallback_advice(source: Path) -> str:
    """Advice for an error message: how to fall back from `source` to CmdStan."""
    step = "Unset BRIDGESTAN" if os.environ.get("BRIDGESTAN") else f"Delete {source}"
    return f"{step} to use CmdStan instead."


def _get_source_directory() -> Path:
    return get_cache_directory() / f"bridgestan-{metadata.version('bridgestan')}"


def _download_release(version: str) -> Files:
    releases = os.environ.get("BFCOX_BRIDGESTAN_URL") or RELEASES_URL
    url = f"{releases.rstrip('/')}/v{version}/bridgestan-{version}.tar.gz"
    print_status(f"Downloading the source of BridgeStan {version}. This happens once.")
    try:
        with (
            requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response,
            tempfile.TemporaryFile(prefix="bfcox-") as archive,
        ):
            if not response.ok:
                raise ValueError(f"the server returned status {response.status_code}")
            for chunk in response.iter_content(1 << 16):
                archive.write(chunk)
                _check_size("the archive", archive.tell(), MAX_ARCHIVE_BYTES)
            archive.seek(0)
            files = _extract_source_files(archive, f"bridgestan-{version}/")
        _check_version(files, version)
    except requests.RequestException as error:
        cause = f"the connection failed ({type(error).__name__})"
    except gzip.BadGzipFile, zlib.error, tarfile.TarError, EOFError:
        cause = "the response is not a complete archive"
    except ValueError as error:
        cause = str(error)
    else:
        return files
    redacted_url = re.sub(r"//[^/]*@", "//", url)  # a mirror's URL may contain a password
    raise EstimationError(
        f"BridgeStan's source could not be downloaded from {redacted_url}: {cause}. Try again, or"
        " unpack that file yourself and set BRIDGESTAN to its directory."
    )


def _extract_source_files(archive: IO[bytes], root_prefix: str) -> Files:
    """Read regular files matching _SOURCE_FILE only, which excludes links and path traversal."""
    files, total = {}, 0
    with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as members:
        for member in members:
            _check_size("the unpacked archive", member.offset + member.size, MAX_UNPACKED_BYTES)
            name = member.name.removeprefix(root_prefix)
            is_source = member.name.startswith(root_prefix) and _SOURCE_FILE.fullmatch(name)
            if is_source and member.isfile() and (content := members.extractfile(member)):
                total += member.size
                _check_size("the source", total, MAX_SOURCE_BYTES)
                files[name] = content.read()
        while stream.read(1 << 20):  # gzip checks its checksum at the end
            _check_size("the unpacked archive", stream.tell(), MAX_UNPACKED_BYTES)
    return files


def _check_size(description: str, size: int, limit: int) -> None:
    if size > limit:
        raise ValueError(f"{description} is larger than the limit of {limit // 10**6:,} MB")


def _check_version(files: Files, version: str) -> None:
    header = files.get("src/version.hpp", b"")
    header_version = b".".join(
        re.findall(rb"#define BRIDGESTAN_(?:MAJOR|MINOR|PATCH) (\d+)", header)
    )
    if header_version.decode() != version or not {"Makefile", _MAIN_FILE} <= files.keys():
        raise ValueError(f"the archive does not hold the source of version {version}")


def _write_directory(directory: Path, files: Files) -> None:
    """Create `directory` with `files` atomically."""
    with tempfile.TemporaryDirectory(prefix=".bfcox-", dir=directory.parent) as temporary_directory:
        staging_directory = Path(temporary_directory, "draft")
        for name, content in files.items():
            (staging_directory / name).parent.mkdir(parents=True, exist_ok=True)
            (staging_directory / name).write_bytes(content)
        staging_directory.rename(directory)
