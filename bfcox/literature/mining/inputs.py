"""Expand file names, directories and glob patterns into the list of files to mine."""

import glob
import re
from collections.abc import Iterable
from pathlib import Path

from bfcox.base.errors import InputError
from bfcox.base.files import PathLike

_PUBMED_NAME = re.compile(r"(?:pubmed|medline)\d\dn\d{4}\.xml")
_AUXILIARY_FILE_NAME = re.compile(r"\..*|readme.*|.*\.md5|.*_stats\.html", re.IGNORECASE)


def list_files(inputs: Iterable[PathLike]) -> list[Path]:
    """Return distinct absolute paths in input order, with PubMed's numbered files sorted."""
    expanded = (file for name in inputs for file in _expand_path(name))
    files = list(dict.fromkeys(file.absolute() for file in expanded))
    numbered = sorted((file for file in files if _PUBMED_NAME.match(file.name)), key=_get_file_name)
    in_order = iter(numbered)
    return [next(in_order) if _PUBMED_NAME.match(file.name) else file for file in files]


def _get_file_name(file: Path) -> str:
    return file.name


def _expand_path(name: PathLike) -> list[Path]:
    path = Path(name).expanduser()
    if path.is_file():
        return [path]
    if path.exists() and not path.is_dir():
        raise InputError(f"{name} is not a regular file. Save it as one first.")
    candidates = path.iterdir() if path.is_dir() else map(Path, glob.glob(str(path)))  # noqa: PTH207
    files = sorted(
        f for f in candidates if f.is_file() and not _AUXILIARY_FILE_NAME.fullmatch(f.name)
    )
    if not files:
        raise InputError(
            f"The folder {name} holds no files." if path.is_dir() else f"No file {name}."
        )
    return files
