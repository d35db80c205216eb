"""Read EndNote's XML, which Zotero and Mendeley also write.

Each record is parsed separately, so a malformed one affects no other, and the parser gets no DTD.
"""

import re
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.parsers import expat

from bfcox.literature.readers.items import MISSING_CLOSING_TAG, Item, ParseFailure, check_size
from bfcox.literature.readers.ris_fields import Fields, parse_ris_fields
from bfcox.literature.readers.source import Source

_RIS_TAGS = {
    "abstract": "AB",
    "titles/title": "TI",
    "periodical/full-title": "JF",
    "titles/secondary-title": "T2",
    "periodical/abbr-1": "J2",
    "titles/alt-title": "JA",
    "isbn": "SN",
    "dates/year": "PY",
    "dates/pub-dates/date": "DA",
    "electronic-resource-num": "DO",
    "accession-num": "AN",
    "custom2": "C2",
    "custom3": "C3",
    "custom5": "C5",
    "work-type": "M3",
    "notes": "N1",
    "urls//url": "UR",
    "remote-database-name": "DB",
    "remote-database-provider": "DP",
}


def read_endnote_xml(source: Source) -> Iterator[Item]:
    segments = re.split(r"(?=<record[\s>])", source.read_text())[1:]
    for record_number, segment in enumerate(segments, 1):
        check_size(len(segment))
        xml, closing, _ = segment.partition("</record>")
        try:
            record = ElementTree.fromstring(xml + closing)
        except ElementTree.ParseError as error:
            yield ParseFailure(
                f"record {record_number}", f"invalid XML: {expat.ErrorString(error.code)}"
            )
            continue
        fields = {
            tag: ["".join(element.itertext()).strip() for element in record.iterfind(path)]
            for path, tag in _RIS_TAGS.items()
        }
        yield parse_ris_fields(Fields(fields), source.make_fallback_id(record_number))
    if "</records>" not in segments[-1]:
        yield ParseFailure("the end", MISSING_CLOSING_TAG)
