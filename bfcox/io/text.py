"""Strict decoding of any input's bytes to text."""

import codecs
from collections.abc import Iterable, Iterator

lazy import webencodings

from bfcox.base.errors import InputError
from bfcox.base.files import MAX_FILE_BYTES, PathLike, require_file

_ENCODING_ADVICE = (
    "name the file's encoding: `--encoding windows-1252` is Excel's in Western Europe and the"
    " Americas"
)


def read_text(path: PathLike, limit: int = MAX_FILE_BYTES) -> str:
    """Read a plan, log, prior file or Stan program of at most `limit` bytes."""
    data = require_file(path, limit).read_bytes()
    try:
        return "".join(decode_chunks([data], advice="save the file as UTF-8"))
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}.") from None


def decode_chunks(
    chunks: Iterable[bytes], encoding: str | None = None, advice: str = _ENCODING_ADVICE
) -> Iterator[str]:
    """Decode `chunks` by their byte-order mark, or else as `encoding` (UTF-8 by default).

    `advice` ends the error message for an invalid byte.
    """
    codec = find_codec(encoding or "utf-8")
    line = 1
    try:
        text_chunks, _ = webencodings.iter_decode(
            chunks, webencodings.Encoding(codec.name, codec), errors="strict"
        )
        for text_chunk in text_chunks:
            line += text_chunk.count("\n")
            yield text_chunk
    except UnicodeDecodeError as error:
        line += error.object[: error.start].count(b"\n")
        raise InputError(
            f"line {line} is not text in {encoding or 'UTF-8'}. If a byte there is damaged, correct"
            f" it. Otherwise {advice}"
        ) from None
    except UnicodeError as error:  # UTF-16 without a byte-order mark
        raise InputError(f"{error}; try `--encoding utf-16-le`") from None


def find_codec(encoding: str) -> codecs.CodecInfo:
    try:
        "".encode(encoding)  # raises for codecs that are not text encodings
    except LookupError, ValueError:
        raise InputError(
            f"--encoding takes a name such as utf-8 or windows-1250, not '{encoding}'"
        ) from None
    return codecs.lookup(encoding)
