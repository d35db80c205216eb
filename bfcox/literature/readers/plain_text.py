"""Read text without labels: one paper, or a numbered list of papers."""

import logging
import re
from collections.abc import Iterator

from bfcox.literature.readers.items import MAX_RECORD_BYTES, Item
from bfcox.literature.readers.source import Source
from bfcox.literature.records import make_record

_NUMBER = re.compile(r"(?i)(?:\A|\n\n)\s*+(?:record #?(\d{1,6})\b|[<\[]?(\d{1,6})[.):>\]]\s)")
_RATIO = re.compile(r"(?:\bHR\b|[Hh]azard ratio).{0,40}?\d[.·]\d")
_ARTICLE_HEADING = re.compile(r"(?im)^[\d. ]*(?:introduction|discussion|references) *$")


def read_plain_text(source: Source) -> Iterator[Item]:
    text = source.read_text(MAX_RECORD_BYTES)
    is_article = bool(_ARTICLE_HEADING.search(text))
    starts = [] if is_article else _find_list_offsets(text)
    if len(starts) > 1:
        for record_number, (start, end) in enumerate(
            zip(starts, [*starts[1:], None], strict=True), 1
        ):
            yield make_record(source.make_fallback_id(record_number), text=text[start:end].strip())
        return
    ratio_line_count = sum(bool(_RATIO.search(line)) for line in text.split("\n"))
    if ratio_line_count > 1 and not is_article:
        logging.getLogger("bfcox").warning(
            f"{source.path} is read as one paper, though {ratio_line_count} of its lines"
            " give a hazard ratio. If it holds several papers, open each with 'Abstract:'."
        )
    yield make_record(source.path.name, text=text)


def _find_list_offsets(text: str) -> list[int]:
    """Return the offsets of the paragraphs numbered 1, 2, ...; empty unless 1 is at offset 0."""
    starts: list[int] = []
    for match in _NUMBER.finditer(text):
        if int(match[1] or match[2]) == len(starts) + 1:
            starts.append(match.start())
    return starts if starts[:1] == [0] else []
