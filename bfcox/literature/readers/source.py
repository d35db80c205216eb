"""One input file, plain or compressed by gzip or Zstandard, read in bounded chunks."""

import io
from collections.abc import Callable, Iterator
from compression import zstd
from functools import cached_property
from pathlib import Path
from typing import Any

from isal import igzip, isal_zlib

from bfcox.base.errors import InputError
from bfcox.io.text import decode_chunks
from bfcox.literature.readers.items import MAX_UNSTREAMED_BYTES, check_size

_CHUNK_BYTES = 1 << 18
_SIGNATURES = {"gzip": b"\x1f\x8b", "zstd": b"\x28\xb5\x2f\xfd"}
_OPENERS: dict[str | None, Callable[..., Any]] = {"gzip": igzip.open, "zstd": zstd.open, None: open}


class Source:
    """An input file. Each method reads it again from the start."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        self.encoding = encoding
        self.suffix = Path(path.name.lower().removesuffix(".gz").removesuffix(".zst")).suffix
        self.is_truncated = False  # known once a compressed file has been read to its end
        with path.open("rb") as file:
            header = file.read(4)
        self.compression = next(
            (name for name, signature in _SIGNATURES.items() if header.startswith(signature)), None
        )

    def make_fallback_id(self, number: int) -> str:
        """Return the id for record `number` of this file, if the record has no identifier."""
        return f"{self.path.name}#{number}"

    @cached_property
    def first_bytes(self) -> bytes:
        return next(self.iter_byte_chunks(), b"")

    @cached_property
    def head(self) -> str:
        """The start of the text, long enough to detect the format."""
        head = ""
        for chunk in self.iter_text_chunks():
            head += chunk
            if len(head) >= _CHUNK_BYTES:
                break
        return head

    def read_text(self, limit: int = MAX_UNSTREAMED_BYTES) -> str:
        chunks, size = [], 0
        for chunk in self.iter_text_chunks():
            chunks.append(chunk)
            size += len(chunk)
            check_size(size, "the file", limit)
        return "".join(chunks)

    def iter_lines(self) -> Iterator[str]:
        """Yield the lines. Each ends in a line feed, except a last line that has none."""
        partial_line = ""
        for chunk in self.iter_text_chunks():
            *lines, partial_line = (partial_line + chunk).split("\n")
            check_size(len(partial_line), "a line")
            for line in lines:
                yield line.removeprefix("\ufeff") + "\n"  # a BOM from concatenated files
        if partial_line:
            yield partial_line

    def iter_text_chunks(self) -> Iterator[str]:
        """Yield the decoded text in chunks, with every line ending translated to a line feed."""
        newline_decoder = io.IncrementalNewlineDecoder(None, translate=True)
        for chunk in decode_chunks(self.iter_byte_chunks(), self.encoding):
            yield newline_decoder.decode(chunk)
        yield newline_decoder.decode("", final=True)

    def iter_byte_chunks(self) -> Iterator[bytes]:
        with _OPENERS[self.compression](self.path, "rb") as file:
            try:
                while chunk := file.read1(_CHUNK_BYTES):
                    yield chunk
            except EOFError:
                self.is_truncated = True
            except (igzip.BadGzipFile, isal_zlib.error, zstd.ZstdError) as error:  # type: ignore[misc]
                raise InputError(
                    f"the {self.compression} data are corrupt ({error}); get the file again"
                ) from None
