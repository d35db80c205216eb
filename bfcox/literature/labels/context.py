"""The text around a triple, from which its labels are derived."""

from typing import NamedTuple

from bfcox.literature.extraction.cleaning import clean_text
from bfcox.literature.extraction.notation import SENTENCE_END
from bfcox.literature.extraction.ratios import Triple

WINDOW_LENGTH = 600  # characters of the source, on each side


class Context(NamedTuple):
    """Cleaned text. `before`, `within` and `after` make up the triple's sentence."""

    previous: str  # the preceding sentence
    before: str
    within: str
    after: str

    @classmethod
    def from_triple(cls, abstract: str, triple: Triple) -> Context:
        start, end = triple.span
        # The triple's first character is included, to detect a sentence that starts with it.
        prefix = clean_text(abstract[max(start - WINDOW_LENGTH, 0) : start + 1]).text
        sentence_starts = [0, 0, *(match.end() - 1 for match in SENTENCE_END.finditer(prefix))]
        suffix = clean_text(abstract[end : end + WINDOW_LENGTH]).text
        return cls(
            previous=prefix[sentence_starts[-2] : sentence_starts[-1]],
            before=prefix[sentence_starts[-1] : -1],
            within=clean_text(triple.text).text,
            after=SENTENCE_END.split(suffix, maxsplit=1)[0],
        )
