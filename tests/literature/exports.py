"""Made-up papers, and functions that format them as each database exports them."""

import csv
import io
import json
import textwrap
from dataclasses import dataclass
from html import escape


@dataclass(frozen=True)
class Paper:
    pmid: str
    abstract: str
    doi: str = ""
    title: str = "A made-up study"
    journal: str = "Journal of Made-up Oncology"
    year: int = 2015


def make_paper(number, hr="0.80", lower="0.64", upper="1.00", **changes):
    abstract = (
        "We followed a made-up cohort of naïve patients for five years and fitted a Cox model. "
        f"Deaths differed by group (HR {hr}; 95% CI {lower}–{upper}). More work is needed."
    )
    fields = {"pmid": str(number), "doi": f"10.5555/made.{number}", "abstract": abstract}
    return Paper(**fields | changes)


PAPERS = [
    make_paper(101),
    make_paper(102, "2.0", "1.0", "4.0"),
    make_paper(103, "1.50", "1.20", "1.88"),
]


def format_article(p, *, version=1, revised=2020, inside="", after=""):
    abstract = f"<Abstract><AbstractText>{escape(p.abstract)}</AbstractText></Abstract>"
    return f"""<PubmedArticle>
  <MedlineCitation Status="MEDLINE"><PMID Version="{version}">{p.pmid}</PMID>
    <DateRevised><Year>{revised}</Year><Month>01</Month><Day>02</Day></DateRevised>
    <Article><Journal><ISSN IssnType="Print">1234-567X</ISSN>
      <JournalIssue><PubDate><Year>{p.year}</Year></PubDate></JournalIssue>
      <Title>{p.journal}</Title></Journal>
      <ArticleTitle>{escape(p.title)}</ArticleTitle>{abstract * bool(p.abstract)}{inside}
    </Article>{after}
  </MedlineCitation>
  <PubmedData><ArticleIdList><ArticleId IdType="doi">{p.doi}</ArticleId></ArticleIdList>
    <ReferenceList><Reference><ArticleIdList><ArticleId IdType="doi">10.5555/cited</ArticleId>
    </ArticleIdList></Reference></ReferenceList></PubmedData>
</PubmedArticle>
"""


def format_article_set(*parts, deleted=()):
    pmids = "".join(f'<PMID Version="1">{pmid}</PMID>' for pmid in deleted)
    deletions = f"<DeleteCitation>{pmids}</DeleteCitation>\n" * bool(deleted)
    body = "".join(parts) + deletions
    return f'<?xml version="1.0"?>\n<PubmedArticleSet>\n{body}</PubmedArticleSet>\n'


def format_pubmed_xml(papers):
    return format_article_set(*map(format_article, papers))


def wrap_text(text, indent=""):
    return f"\n{indent}".join(textwrap.wrap(text, 60, break_on_hyphens=False))


def format_ris(papers):
    return "".join(
        f"TY  - JOUR\nAU  - Doe, J.\nTI  - {p.title}\nPY  - {p.year}\nT2  - {p.journal}\n"
        f"DO  - {p.doi}\nAB  - {wrap_text(p.abstract)}\nC2  - {p.pmid}\nDB  - Scopus\nER  - \n\n"
        for p in papers
    )


def format_medline(papers):
    return "".join(
        f"PMID- {p.pmid}\nLR  - 20200102\nDP  - {p.year} Mar\nTI  - {p.title}\n"
        f"AB  - {wrap_text(p.abstract, ' ' * 6)}\nFAU - Doe, Jo\nJT  - {p.journal}\n"
        f"AID - S123 [pii]\nAID - {p.doi} [doi]\nSO  - J Made Oncol. {p.year}.\n\n"
        for p in papers
    )


def format_abstract_text(papers):
    return "".join(
        f"{number}. {p.journal}. {p.year} Mar;1(2):3-4. doi: {p.doi}.\n\n{p.title}\n\nDoe J(1).\n\n"
        f"Author information:\n(1)Nowhere.\n\nComment in\n    J Made. 2016.\n\n"
        f"{wrap_text(p.abstract)}\n\n© Nobody.\n\nDOI: {p.doi}\n"
        f"PMID: {p.pmid} [Indexed for MEDLINE]\n\n"
        "Conflict of interest statement: None. 2015 was a quiet year.\n\n\n"
        for number, p in enumerate(papers, 1)
    )


def format_web_of_science(papers):
    records = "".join(
        f"PT J\nAU Doe, J\n   Roe, R\nTI {p.title}\nSO {p.journal}\n"
        f"AB {wrap_text(p.abstract, '   ')}\n"
        f"PY {p.year}\nDI {p.doi}\nPM {p.pmid}\nER\n\n"
        for p in papers
    )
    return f"FN Clarivate Analytics Web of Science\nVR 1.0\n{records}EF"


def format_web_of_science_tabs(papers):
    return "PT\tTI\tSO\tDE\tID\tAB\tPY\tDI\tPM\tUT\n" + "".join(
        f'J\t{p.title}\t{p.journal}\t"open quote\tKEYWORD\t{p.abstract}\t{p.year}\t{p.doi}\t'
        f"{p.pmid}\tWOS:1\t\n"
        for p in papers
    )


def format_bibtex(papers):
    return "".join(
        f"@ARTICLE{{Doe2015,\ntitle={{{{{p.title}}}}},\njournal={{{p.journal}}},\nyear={p.year},\n"
        f"doi={{{p.doi}}},\nabstract={{{escape_latex(p.abstract)}}},\npubmed_id={{{p.pmid}}},\n}}\n\n"
        for p in papers
    )


def escape_latex(text):
    return wrap_text(text.replace("%", "\\%").replace("–", "--"))


def format_delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


def list_cells(p):
    return [p.title, p.year, p.journal, p.doi, p.abstract, p.pmid]


def format_scopus_csv(papers, **dialect):
    header = ["Title", "Year", "Source title", "DOI", "Abstract", "PubMed ID"]
    return format_delimited([header, *map(list_cells, papers)], quoting=csv.QUOTE_ALL, **dialect)


EMBASE_HEADER = ["Title", "Publication Year", "Source title", "DOI", "Abstract", "Medline PMID"]


def format_embase_csv(papers):
    return '"SEARCH QUERY","cox:ab"\n-------\n\n' + format_delimited(
        [EMBASE_HEADER, *map(list_cells, papers)]
    )


def format_embase_fields(papers):
    return format_delimited(
        [name.upper(), cell]
        for p in papers
        for name, cell in zip(EMBASE_HEADER, list_cells(p), strict=True)
    )


def make_europe_pmc_entry(p):
    return {
        "id": p.pmid,
        "source": "MED",
        "pmid": p.pmid,
        "doi": p.doi,
        "title": p.title,
        "journalInfo": {"journal": {"title": p.journal}},
        "pubYear": str(p.year),
        "abstractText": p.abstract,
    }


def format_europe_pmc(papers):
    results = {"result": list(map(make_europe_pmc_entry, papers))}
    return json.dumps({"hitCount": len(papers), "resultList": results}, indent=2)


def format_json_lines(papers):
    return "".join(json.dumps(vars(p), ensure_ascii=False) + "\n" for p in papers)


WRITERS = {
    "pubmed.xml": format_pubmed_xml,
    "scopus.ris": format_ris,
    "pubmed.nbib": format_medline,
    "abstracts.txt": format_abstract_text,
    "savedrecs.txt": format_web_of_science,
    "tabs.txt": format_web_of_science_tabs,
    "scopus.bib": format_bibtex,
    "scopus.csv": format_scopus_csv,
    "semicolons.csv": lambda papers: format_scopus_csv(papers, delimiter=";"),
    "embase.csv": format_embase_csv,
    "fields.csv": format_embase_fields,
    "europepmc.json": format_europe_pmc,
    "own.jsonl": format_json_lines,
}


def write_file(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path
