"""Getting and building BridgeStan's source, with a made-up release on a loopback server."""

import io
import shutil
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib import metadata
from pathlib import Path

import pytest

import bfcox
from bfcox.sampling.stan import bridgestan_source
from bfcox.sampling.stan.bridgestan_source import build_library, find_source

VERSION = metadata.version("bridgestan")
ARCHIVE_ROOT = f"bridgestan-{VERSION}"
PROGRAM = Path(__file__).with_name("normal.stan")
needs_make = pytest.mark.skipif(not shutil.which("make"), reason="needs make")


def make_source_files(version=VERSION):
    """A stub source tree. Its library is a copy of the source, built through an object file."""
    numbers = zip(("MAJOR", "MINOR", "PATCH"), version.split("."), strict=True)
    return {
        "Makefile": "%_model.so: src/bridgestan.o\n\tcp $< $@\n"
        "src/bridgestan.o:\n\tcp src/bridgestan.cpp $@\n",
        "src/bridgestan.cpp": "first",
        "src/version.hpp": "".join(f"#define BRIDGESTAN_{name} {n}\n" for name, n in numbers),
    }


def build_archive(files, extra=()):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name if name.startswith("/") else f"{ARCHIVE_ROOT}/{name}")
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
        for member in extra:
            tar.addfile(member)
    return packed.getvalue()


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def release(tmp_path, monkeypatch):
    """The archive that the server serves, with an empty cache and a stub CmdStan."""
    file = tmp_path / "served" / f"v{VERSION}" / f"{ARCHIVE_ROOT}.tar.gz"
    file.parent.mkdir(parents=True)
    file.write_bytes(build_archive(make_source_files()))
    (tmp_path / "cmdstan").mkdir()
    (tmp_path / "cmdstan" / "makefile").write_text("CMDSTAN_VERSION := 2.39.0\n")
    handler = partial(QuietHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv(
            "BFCOX_BRIDGESTAN_URL", f"http://me:secret@127.0.0.1:{server.server_port}/"
        )
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("BFCOX_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("CMDSTAN", str(tmp_path / "cmdstan"))
        for name in ("BRIDGESTAN", "BFCOX_OWN_CMDSTAN"):
            monkeypatch.delenv(name, raising=False)
        yield file
        server.shutdown()


def install_source():
    return Path(bfcox.setup_stan(bridgestan=True, no_compile=True).bridgestan)


def read_directory(directory):
    files = (path for path in directory.rglob("*") if not path.is_dir())
    return {path.relative_to(directory).as_posix(): path.read_text() for path in files}


def test_the_source_of_the_installed_version_is_downloaded_once(release, cli, monkeypatch):
    assert bfcox.setup_stan(no_compile=True).bridgestan is None
    result = cli("setup-stan", "--bridgestan", "--no-compile")
    assert result.status == 0 and str(find_source()) in result.out
    release.unlink()
    assert read_directory(install_source()) == make_source_files()
    monkeypatch.setattr(metadata, "version", lambda name: "99.0.0")
    assert find_source() is None


def test_a_source_of_the_users_is_not_replaced(release, tmp_path, monkeypatch):
    user_source = install_source().rename(tmp_path / "own")
    release.unlink()
    monkeypatch.setenv("BRIDGESTAN", str(user_source))
    assert install_source() == user_source


def test_nothing_but_source_files_is_unpacked(release, tmp_path):
    excluded_paths = [
        "../../out.h",
        "src/../../../out.h",
        f"{tmp_path}/out.h",
        r"src/..\out.h",
        "stan/a.h",
    ]
    links = []
    for name, kind in {
        "a.h": tarfile.SYMTYPE,
        "b.h": tarfile.LNKTYPE,
        "c.h": tarfile.FIFOTYPE,
    }.items():
        links.append(link := tarfile.TarInfo(f"{ARCHIVE_ROOT}/src/{name}"))
        link.type, link.linkname = kind, str(release)
    release.write_bytes(
        build_archive(make_source_files() | dict.fromkeys(excluded_paths, "stray"), links)
    )
    assert read_directory(install_source()) == make_source_files()
    assert not list(tmp_path.rglob("*out.h"))


COMPLETE_ARCHIVE = build_archive(make_source_files())


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (None, "returned status 404"),
        (b"<html>Sign in</html>", "not a complete archive"),
        (b"", "not a complete archive"),
        (COMPLETE_ARCHIVE[:-20], "not a complete archive"),
        (COMPLETE_ARCHIVE[:-8] + bytes(8), "not a complete archive"),
        (build_archive(make_source_files("1.0.0")), f"source of version {VERSION}"),
        (
            build_archive({"src/version.hpp": make_source_files()["src/version.hpp"]}),
            "source of version",
        ),
    ],
    ids=["missing", "page", "empty", "cut", "checksum", "version", "incomplete"],
)
def test_a_bad_response_is_reported_and_leaves_no_files(release, response, cause):
    if response is None:
        release.unlink()
    else:
        release.write_bytes(response)
    with pytest.raises(bfcox.EstimationError, match=cause) as raised:
        install_source()
    assert find_source() is None and "secret" not in str(raised.value)
    release.write_bytes(COMPLETE_ARCHIVE)
    assert read_directory(install_source()) == make_source_files()


@pytest.mark.parametrize("limit", ["MAX_ARCHIVE_BYTES", "MAX_UNPACKED_BYTES", "MAX_SOURCE_BYTES"])
def test_an_archive_over_a_limit_is_rejected(monkeypatch, limit):
    monkeypatch.setattr(bridgestan_source, limit, 100)
    with pytest.raises(bfcox.EstimationError, match="larger than the limit"):
        install_source()


def test_a_broken_connection_is_named(monkeypatch):
    monkeypatch.setattr(QuietHandler, "do_GET", lambda handler: None)
    with pytest.raises(bfcox.EstimationError, match="the connection failed"):
        install_source()


@needs_make
def test_only_a_changed_source_builds_the_library_again(capsys):
    source = install_source()
    assert build_library(PROGRAM, source) == build_library(PROGRAM, source)
    assert build_library(PROGRAM, source).read_text() == "first"
    assert capsys.readouterr().err.count("Compiling") == 1
    assert read_directory(source) == make_source_files()
    (source / "src" / "bridgestan.cpp").write_text("second")
    assert build_library(PROGRAM, source).read_text() == "second"


@needs_make
def test_a_source_that_does_not_build_says_how_to_do_without_it():
    source = install_source()
    (source / "Makefile").write_text("$(error too new)")
    with pytest.raises(bfcox.EstimationError, match=r"(?s)Delete .* to use CmdStan.*too new"):
        build_library(PROGRAM, source)
