"""Normalise the typography of an abstract, with a mapping back to the source offsets."""

import html
import re
from bisect import bisect_right
from dataclasses import dataclass

_HOMOGLYPHS = {
    " ": "\t\n\r\f\v\x85\u00a0\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u3000",
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212\u2500\u02d7\ufe63\uff0d\x96",
    "~": "\u223c\u02dc\u301c\uff5e",
    ".": "\u00b7\u2022\u2219\u22c5\u2027\u30fb\u0387\u02d9\uff0e",
    "(": "[{\uff08\u3010",
    ")": "]}\uff09\u3011",
    ",": "\uff0c\u201a",
    ";": "\uff1b\u037e",
    ":": "\uff1a\u2236",
    "=": "\uff1d\u2550\u2248",
    "%": "\uff05",
}
_ASCII_BY_HOMOGLYPH = {
    homoglyph: ascii_form
    for ascii_form, homoglyphs in _HOMOGLYPHS.items()
    for homoglyph in homoglyphs
}
_HOMOGLYPH = re.compile(f"[{re.escape(''.join(_ASCII_BY_HOMOGLYPH))}]")


def _build_mojibake_table() -> dict[str, str]:
    """Map each character's UTF-8, decoded once or twice in a wrong encoding, to the character."""
    table = {"\u00c2 ": " "}  # a no-break space whose second byte became a plain space
    for homoglyph in filter(
        lambda homoglyph: not homoglyph.isascii(),
        [*_ASCII_BY_HOMOGLYPH, *"\u2264\u2265\u00b1\u00d7"],
    ):
        for encoding in "latin-1", "cp1252", "mac-roman":
            mojibake = homoglyph.encode().decode(encoding, "replace")
            table[mojibake] = table[mojibake.encode().decode(encoding, "replace")] = homoglyph
    return table


_MOJIBAKE_TABLE = _build_mojibake_table()
_MOJIBAKE = "|".join(map(re.escape, sorted(_MOJIBAKE_TABLE, key=len, reverse=True)))
_MOJIBAKE_STARTS = "".join(sorted({form[0] for form in _MOJIBAKE_TABLE}))
# A middle dot lost in encoding, as in "0?61". Between two decimals, the mark was a dash.
_LOST_POINT = re.compile(r"(?<![\d.])(\d{1,2})[?\ufffd](\d{1,3})(?!\.?\d)")

_TAG_NAMES = (
    r"su[bp]|inf|[biup]|em|strong|italic|bold|sc|span|font|br|div|h[1-6]|sec|title"
    r"|(?:jats|mml):[a-z]{1,20}"
)
_TAG = rf"(?:<|&lt;)/?(?P<tag>{_TAG_NAMES})(?: [\w:-]{{1,30}}=[^<>]{{0,200}}?)? ?/?(?:>|&gt;)"
_ENTITY = r"&(?:amp;)?#?\w{1,12};"
_INVISIBLE = "\u00ad\u200b\u200c\u200d\u2060\ufeff"
_TEX_ESCAPE = r"\\(?=[%&])|\{\\?%\}"
_LIGATURE = "\ufb01"  # of "confidence" in text from a PDF
_WRAPPED_LINE = r"\s{2,}"
_MARKUP = re.compile(
    rf"(?=[<&\\{{{_INVISIBLE}{_LIGATURE}{_MOJIBAKE_STARTS}]|\s\s)"  # a lookahead, for speed
    rf"(?:{_WRAPPED_LINE}|{_TAG}|{_ENTITY}|{_TEX_ESCAPE}|[{_INVISIBLE}{_LIGATURE}]"
    rf"|(?-i:{_MOJIBAKE}))",
    re.IGNORECASE,
)
# Tags that may occur inside a word or a number; every other tag is replaced by a space.
_STYLE_TAGS = frozenset({"b", "i", "u", "em", "strong", "italic", "bold", "sc", "span", "font"})


@dataclass(frozen=True)
class CleanText:
    """Text with one form each of space, dash, point and bracket, and no tags or entities."""

    text: str
    _starts: list[int]  # offset in `text` of each segment
    _shifts: list[int]  # source offset minus `text` offset, for each segment

    def to_source_span(self, start: int, end: int) -> tuple[int, int]:
        """Return the span of the source that `text[start:end]` came from."""
        return self._to_source_offset(start), self._to_source_offset(end - 1) + 1

    def _to_source_offset(self, offset: int) -> int:
        return offset + self._shifts[bisect_right(self._starts, offset) - 1]


def clean_text(source: str) -> CleanText:
    """Remove markup, repair mojibake, and replace homoglyphs with ASCII characters."""
    chunks: list[str] = []
    starts, shifts = [0], [0]
    source_offset = text_offset = 0
    after_space = False
    for markup in _MARKUP.finditer(source):
        before, replacement = source[source_offset : markup.start()], _replace_markup(markup)
        if before:
            after_space = before[-1].isspace()
        has_adjacent_space = after_space or source[markup.end() : markup.end() + 1].isspace()
        if replacement.isspace() and has_adjacent_space:
            replacement = ""
        if replacement:
            after_space = replacement.isspace()
        chunks += before, replacement
        source_offset, text_offset = markup.end(), text_offset + len(before) + len(replacement)
        starts.append(text_offset)
        shifts.append(source_offset - text_offset)
    chunks.append(source[source_offset:])
    text = _HOMOGLYPH.sub(lambda homoglyph: _ASCII_BY_HOMOGLYPH[homoglyph[0]], "".join(chunks))
    if "?" in text or "\ufffd" in text:
        text = _LOST_POINT.sub(r"\1.\2", text)
    return CleanText(text, starts, shifts)


def _replace_markup(markup: re.Match[str]) -> str:
    markup_text = markup[0]
    if markup["tag"]:
        return "" if markup["tag"].lower() in _STYLE_TAGS else " "
    if markup_text in _MOJIBAKE_TABLE:
        return _MOJIBAKE_TABLE[markup_text]
    if markup_text.isspace():
        return " "
    if markup_text.startswith("&"):
        return html.unescape(html.unescape(markup_text.lower()))
    if markup_text == _LIGATURE:
        return "fi"
    return "%" if "%" in markup_text else ""
