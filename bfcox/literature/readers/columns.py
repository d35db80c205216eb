"""Map the column names of tables, JSON objects and BibTeX entries to the fields of a record."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from bfcox.io.names import make_name_key
from bfcox.literature.records import Record, make_record

# Normalised column names, in order of priority. Two-letter names are Web of Science's.
_COLUMN_NAMES = {
    "text": "abstract abstracts abstracttext abstractnote ab dcdescription text fulltext summary",
    "id": "id recordid studyid",
    "accession": "eid ut utuniquewosid uniqueid pui accessionnumber centralid key",
    "title": "title articletitle documenttitle primarytitle titleprimary itemtitle ti dctitle"
    " displayname",
    "pmid": "pmid pubmedid medlinepmid pm idspmid pubmed",
    "doi": "doi di prismdoi idsdoi itemdoi digitalobjectidentifier",
    "links": "url urls link links doilink pubmedlink extra note notes eprint uniqueidentifier",
    "journal": "journal sourcetitle journaltitle journalname publicationtitle journalbook so"
    " prismpublicationname periodicalfull periodical primarylocationsourcedisplayname"
    " hostvenuedisplayname secondarytitle containertitle pubtitle venue",
    "abbreviation": "abbreviation abbreviatedsourcetitle abbrevsourcetitle journalabbreviation"
    " journalisoabbreviation journaliso shortjournal periodicalabbrev ji j9",
    "issn": "issn issns eissn sn ei prismissn prismeissn issnisbn issnl primarylocationsourceissnl"
    " primarylocationsourceissn",
    "year": "year publicationyear pubyear yearofpublication publishedyear py date publicationdate"
    " dateofpublication prismcoverdate pubdate published datepublished pubdatefreeform",
    "types": "publicationtypes publicationtype documenttype dt subtypedescription",
    "subjects": "subjects",
    "registrations": "registrations registryid nctid nctnumber clinicaltrialnumbers",
    "retracted": "retracted isretracted",
    "replaced_by": "replacedby",
    "replaces": "replaces",
}
_JOIN_SEPARATORS = {"issn": "; ", "types": "; ", "links": "\n"}  # these join all their columns
# "Source" is the journal in some exports, and the database in others.
_DATABASES = ("scopus", "pubmed", "medline", "med", "pmc", "embase", "europepmc", "webofscience")


def list_column_names(text_column: str | None = None) -> list[str]:
    return [*" ".join(_COLUMN_NAMES.values()).split(), "source", text_column or "abstract"]


class ExportColumns:
    """The column indices of each record field in one header, in order of priority."""

    def __init__(self, header: Sequence[str], text_column: str | None = None) -> None:
        names = list(map(make_name_key, header))
        aliases_by_field = {field: aliases.split() for field, aliases in _COLUMN_NAMES.items()}
        if text_column:
            aliases_by_field["text"] = [make_name_key(text_column)]
        if "ut" in names:
            del aliases_by_field["id"]  # Web of Science's ID holds keywords
        if not set(names).intersection(aliases_by_field["journal"]):
            aliases_by_field["journal"] = ["source"]
        self.indices = {
            field: indices
            for field, aliases in aliases_by_field.items()
            if (indices := [names.index(name) for name in aliases if name in names])
        }

    def parse_row(self, cells: Sequence[str], fallback_id: str) -> Record:
        fields = {}
        for field, indices in self.indices.items():
            values = [
                cells[index] for index in indices if index < len(cells) and cells[index].strip()
            ]
            fields[field] = (
                _JOIN_SEPARATORS[field].join(values)
                if field in _JOIN_SEPARATORS
                else "".join(values[:1])
            )
        if make_name_key(fields.get("journal", "")) in _DATABASES:
            del fields["journal"]
        return make_record(fallback_id, **fields, revision=None)


def parse_mapping(
    fields: Mapping[str, str], fallback_id: str, text_column: str | None = None
) -> Record:
    return _get_cached_columns(tuple(fields), text_column).parse_row(
        list(fields.values()), fallback_id
    )


_get_cached_columns = lru_cache(maxsize=256)(ExportColumns)
