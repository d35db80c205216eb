import json
import shutil
import traceback
from datetime import date
from pathlib import Path

import pytest

import bfcox
from bfcox import BfcoxError, InputError
from bfcox.literature.fetching import client
from tests.literature.fetching.services import API_KEY, MockServer

THREE_PAGES = {"europepmc": 2100, "pubmed": 450, "scopus": 60}
SECOND_PAGE = {"europepmc": 2, "pubmed": 3, "scopus": 2}  # the number of that request
parametrize_source = pytest.mark.parametrize("source", THREE_PAGES)


@pytest.fixture(autouse=True)
def sleep_durations(monkeypatch):
    """Run on a clock that only sleeping advances, and record each sleep."""
    durations = []
    monkeypatch.setattr(client, "sleep", durations.append)
    monkeypatch.setattr(client, "monotonic", lambda: sum(durations))
    return durations


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("SCOPUS_API_KEY", API_KEY)
    for name in "NCBI_API_KEY", "NCBI_EMAIL", "SCOPUS_INSTTOKEN":
        monkeypatch.delenv(name, raising=False)
    with MockServer() as services:
        yield services
        services.shutdown()


@pytest.fixture
def output(tmp_path):
    return tmp_path / "abstracts.jsonl"


@pytest.fixture
def fetch(server, output):
    return lambda source, **options: bfcox.fetch(output, source=source, url=server.url, **options)


def read_pmids(path):
    pmids = [json.loads(line)["pmid"] for line in path.read_text().splitlines()]
    return sorted(pmids, key=int)


def make_persistent_fault(first_request, fault):
    return dict.fromkeys(range(first_request, 100), fault)


def truncate_response(body):
    if isinstance(body, str):
        return 200, body[: len(body) // 2]
    (body.get("resultList", {}).get("result") or body["search-results"]["entry"]).pop()
    return 200, body


@parametrize_source
def test_every_page_is_fetched_and_can_be_mined(source, server, output, cli):
    server.set_record_count(count := THREE_PAGES[source])
    result = cli("fetch", "-o", output, "--source", source, "--url", server.url, "--json").json
    assert result["announced"] == result["records"] == result["abstracts"] == count
    assert list(output.parent.iterdir()) == [output]
    rows = bfcox.mine(output).rows
    assert [row.pmid for row in rows] == server.pmids
    assert {(row.hr, row.year, row.subfields) for row in rows} == {("0.80", 2015, ("oncology",))}


@parametrize_source
@pytest.mark.parametrize("count", [0, 25])
def test_no_hits_and_exactly_one_page(source, count, server, fetch, output):
    server.set_record_count(count)
    assert fetch(source).records == count
    assert read_pmids(output) == server.pmids


def test_a_repeated_cursor_ends_the_paging(server, fetch):
    server.set_record_count(2000)
    server.repeats_last_cursor = True
    assert (fetch("europepmc").records, len(server.requests)) == (2000, 2)


@parametrize_source
def test_limit(source, server, fetch, output):
    server.set_record_count(20_000)
    result = fetch(source, limit=30)
    assert (result.announced, len(read_pmids(output))) == (20_000, 30)
    assert len(server.requests) <= 2


def test_queries(server, fetch):
    assert fetch("scopus").query == server.requests[0]["query"]
    assert 'ABS(("hazard ratio" OR hr) AND cox)' in server.requests[0]["query"]
    assert "PUBYEAR > 1999 AND PUBYEAR < 2021" in server.requests[0]["query"]
    fetch("europepmc", query="a&pageSize=1 OR é", years="2015-")
    assert server.requests[1]["query"] == "(a&pageSize=1 OR é) AND PUB_YEAR:[2015 TO 3000]"
    assert fetch("pubmed", query="stroke").query == "stroke"
    with pytest.raises(InputError, match="LIMIT-TO"):
        fetch("scopus", query='LIMIT-TO(DOCTYPE,"ar")')


def test_a_pubmed_query_with_over_9999_hits_is_split_by_date(server, fetch, output):
    server.set_record_count(10_500)
    assert fetch("pubmed").announced == 10_500
    assert read_pmids(output) == server.pmids


def test_too_many_hits_on_one_day_are_a_failure(server, fetch, output):
    server.set_record_count(10_000)
    server.get_entry_date = lambda _: date(2010, 1, 1)
    with pytest.raises(BfcoxError, match=r"on 2010-01-01.*Narrow"):
        fetch("pubmed")
    assert not output.exists()


@pytest.mark.parametrize(("key", "requests_per_second"), [("", 3), (API_KEY, 10)])
def test_ncbis_usage_rules(key, requests_per_second, server, fetch, sleep_durations, monkeypatch):
    monkeypatch.setenv("NCBI_API_KEY", key)
    monkeypatch.setenv("NCBI_EMAIL", "me@example.org")
    server.set_record_count(450)
    fetch("pubmed")
    assert sleep_durations[1:] == pytest.approx([1 / requests_per_second] * 3)
    for params in server.requests:
        assert (params["method"], params["tool"], params["email"]) == (
            "POST",
            "bfcox",
            "me@example.org",
        )
        assert params.get("api_key", "") == key
        assert API_KEY not in params["path"]


TIMEOUT_MESSAGE = "Error: External viewer error: Empty Response. Bytes read: 0 Status: Timeout"
FAULTS = {
    "server error": lambda _: (503, "Busy"),
    "throttled": lambda _: (429, "Slow down"),
    "error in a 200": lambda _: (200, {"errCode": 500, "error": "Search backend failed"}),
    "page of HTML": lambda _: (200, "<html>Maintenance</html>"),
    "short page": truncate_response,
    "time-out in a 400": lambda _: (
        400,
        f"<eFetchResult><ERROR>{TIMEOUT_MESSAGE}</ERROR></eFetchResult>",
    ),
    "hang-up": lambda _: None,
    "cut body": lambda _: (200, "{", {"Content-Length": 99}),
}


@parametrize_source
@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_transient_fault_loses_no_record(source, fault, server, fetch, output):
    server.set_record_count(THREE_PAGES[source])
    server.faults = {SECOND_PAGE[source]: fault}
    fetch(source)
    assert read_pmids(output) == server.pmids


@parametrize_source
def test_a_persistent_fault_raises_and_the_next_run_resumes(source, server, fetch, output):
    server.set_record_count(THREE_PAGES[source])
    server.faults = make_persistent_fault(SECOND_PAGE[source], FAULTS["error in a 200"])
    with pytest.raises(BfcoxError, match=r"records so far are kept in .*abstracts\.partial\.jsonl"):
        fetch(source)
    assert not output.exists()
    partial = output.with_suffix(".partial.jsonl")
    stored_count = bfcox.mine(partial).records
    with partial.open("a") as file:
        file.write('{"records": [{"id": "half a li')
    server.faults, server.requests = {}, []
    assert fetch(source).resumed == stored_count > 0
    assert len(server.requests) <= 2
    assert read_pmids(output) == server.pmids


def test_backoff_is_exponential_and_respects_retry_after(server, fetch, sleep_durations):
    server.faults = make_persistent_fault(1, FAULTS["server error"])
    server.faults[2] = lambda _: (429, "", {"Retry-After": 30})
    with pytest.raises(BfcoxError, match="failed 6 times: HTTP 503 Busy"):
        fetch("europepmc")
    assert sleep_durations == [0, 1, 30, 4, 8, 16]


def test_an_exhausted_quota_is_not_retried(server, fetch):
    server.set_record_count(60)
    server.faults = {2: lambda _: (429, "", {"X-ELS-Status": "QUOTA_EXCEEDED - Quota Exceeded"})}
    with pytest.raises(BfcoxError, match=r"weekly quota.*25 records so far"):
        fetch("scopus")
    assert len(server.requests) == 2


@parametrize_source
def test_omitted_records_are_reported_as_missing(source, server, fetch, output, caplog):
    server.set_record_count(count := THREE_PAGES[source])
    server.omitted_pmids = {"4", str(count)}
    result = fetch(source)
    assert (result.announced, result.records, result.missing) == (count, count - 2, 2)
    assert result.missing_pmids == (("4", str(count)) if source == "pubmed" else ())
    assert set(server.pmids) - set(read_pmids(output)) == server.omitted_pmids
    assert "2 records short" in str(result)
    assert "2 records short" in caplog.text
    assert len(server.requests) <= 10


@pytest.mark.parametrize("source", ["europepmc", "scopus"])
def test_short_pages_with_a_cursor_are_not_retried(source, server, fetch, output):
    server.set_record_count(60)
    server.max_page_size = 20
    assert (fetch(source).missing, len(server.requests)) == (0, 3)
    assert read_pmids(output) == server.pmids


def test_pagination_that_ends_early_is_retried(server, fetch, output):
    server.set_record_count(2100)
    server.faults = {1: lambda body: (200, body | {"nextCursorMark": None})}
    assert fetch("europepmc").missing == 0
    assert read_pmids(output) == server.pmids


def test_pagination_stops_after_consecutive_empty_pages(server, fetch):
    def make_empty_page(body):
        cursor = f"A+/={1000 + len(server.requests)}"
        return 200, body | {"resultList": {"result": []}, "nextCursorMark": cursor}

    server.set_record_count(1500)
    server.faults = make_persistent_fault(2, make_empty_page)
    assert fetch("europepmc").missing == 500


def test_pubmed_lists_fewer_than_it_counts(server, fetch):
    def inflate_count(body):
        return 200, {"esearchresult": body["esearchresult"] | {"count": "11"}}

    server.set_record_count(10)
    server.faults = dict.fromkeys(range(1, 7), inflate_count)
    result = fetch("pubmed")
    assert (result.records, result.missing) == (10, 1)


@pytest.mark.parametrize("source", ["europepmc", "scopus"])
def test_records_with_the_same_doi_are_counted_by_accession(source, server, fetch, output):
    server.set_record_count(60)
    server.duplicates = {"2": "1", "40": "1"}
    result = fetch(source)
    assert (result.records, result.missing) == (60, 0)
    assert len(server.requests) <= 3
    assert bfcox.mine(output).estimates == 58


@pytest.mark.parametrize(
    "diagnostics",
    [
        {"errorlist": {"phrasesnotfound": ["strokke"], "fieldsnotfound": []}},
        {"errorlist": {"phrasesnotfound": [], "fieldsnotfound": ["strokke"]}},
        {"warninglist": {"phrasesignored": [], "quotedphrasesnotfound": ['"strokke risk"']}},
    ],
)
def test_a_query_that_pubmed_changes_is_rejected(diagnostics, server, fetch, output):
    server.set_record_count(10)
    search_result = diagnostics | {"querytranslation": '"cox"[All Fields]'}
    server.faults = {
        1: lambda body: (200, {"esearchresult": body["esearchresult"] | search_result})
    }
    with pytest.raises(InputError, match=r'strokke.*"cox"\[All Fields\]'):
        fetch("pubmed", query="strokke AND cox")
    assert (len(server.requests), list(output.parent.iterdir())) == (1, [])


def test_a_bad_request_is_not_retried(server, fetch):
    server.faults = {1: lambda _: (400, "<eFetchResult><ERROR>Invalid id</ERROR></eFetchResult>")}
    with pytest.raises(InputError, match="refuses the request"):
        fetch("pubmed")
    assert len(server.requests) == 1


@pytest.mark.parametrize("is_restarted", [False, True])
def test_a_scopus_download_stored_without_accessions_resumes(is_restarted, server, fetch, output):
    position = {"announced": 60, "listed": 25, "cursor": "A+/=25", "finished": False}
    records = [{"id": f"pmid:{n}", "pmid": str(n), "abstract": ""} for n in range(1, 26)]
    search = {"source": "scopus", "query": "made up", "limit": None}
    lines = [
        {"format_version": 1, "search": search, "records": []},
        {"records": records, "position": dict.fromkeys(position) if is_restarted else position},
    ]
    output.with_suffix(".partial.jsonl").write_text("".join(f"{json.dumps(n)}\n" for n in lines))
    server.set_record_count(60)
    assert fetch("scopus", query="made up").resumed == 25
    assert read_pmids(output) == server.pmids


def test_an_interrupted_download_resumes(server, fetch, output, monkeypatch, cli):
    def raise_interrupt_before_third_request(_):
        if len(server.requests) == 2:
            raise KeyboardInterrupt

    server.set_record_count(60)
    with monkeypatch.context() as patch:
        patch.setattr(client, "sleep", raise_interrupt_before_third_request)
        assert cli("fetch", "-o", output, "--source", "scopus", "--url", server.url).status == 130
    with pytest.raises(InputError, match="not an unfinished download of this search"):
        fetch("scopus", query="ABS(stroke)")
    assert fetch("scopus").resumed == 50
    assert read_pmids(output) == server.pmids


def test_a_partial_download_of_version_1_resumes(server, fetch, output):
    stored = Path(__file__).parents[2] / "stored/download_v1.partial.jsonl"
    shutil.copy(stored, output.with_suffix(".partial.jsonl"))
    server.set_record_count(3)
    assert fetch("pubmed", query="made up").resumed == 1
    assert [params["id"] for params in server.requests] == ["2,3"]


@pytest.mark.parametrize("source", ["pubmed", "scopus"])
@pytest.mark.parametrize("key", ["wrong-swordfish", "sword\nfish-swordfish"])
def test_keys_appear_in_no_error(source, key, fetch, monkeypatch, output):
    monkeypatch.setenv({"pubmed": "NCBI_API_KEY", "scopus": "SCOPUS_API_KEY"}[source], key)
    with pytest.raises(InputError, match=r"(?i)key") as caught:
        fetch(source)
    assert "swordfish" not in "".join(traceback.format_exception(caught.value))
    assert list(output.parent.iterdir()) == []


def test_a_key_follows_no_redirect_and_is_in_no_file(server, fetch, output):
    server.set_record_count(60)
    server.faults = {2: lambda _: (302, "", {"Location": f"{server.url}/scopus"})}
    with pytest.raises(InputError, match="HTTP 302"):
        fetch("scopus")
    assert len(server.requests) == 2
    assert API_KEY not in output.with_suffix(".partial.jsonl").read_text()


def test_scopus_needs_a_key(server, fetch, monkeypatch):
    monkeypatch.delenv("SCOPUS_API_KEY")
    with pytest.raises(InputError, match="SCOPUS_API_KEY"):
        fetch("scopus")
    assert server.requests == []


def test_a_real_europe_pmc_page_is_parsed(shared, server, fetch, output):
    page = (shared / "data/literature/exports/europepmc_search.json").read_text("utf-8")
    server.faults = {1: lambda _: (200, page)}
    result = fetch("europepmc", limit=3)
    assert (result.announced, result.records, result.abstracts) == (993_768, 3, 2)


def test_the_registry_is_paged_with_the_same_parameters(server, fetch, output):
    server.set_record_count(120)
    result = fetch("registry", query="stroke", years="2015-2020")
    assert (result.announced, result.records, result.missing) == (120, 120, 0)
    assert [params.get("pageToken") for params in server.requests] == [None, "A+/=50", "A+/=100"]
    assert {params["query.term"] for params in server.requests} == {
        "(stroke) AND AREA[ResultsFirstPostDate]RANGE[2015-01-01,2020-12-31]"
    }
    assert bfcox.mine(output).estimates == 120


def test_an_empty_page_of_the_registry_is_not_its_last(server, fetch):
    server.set_record_count(120)
    server.omitted_pmids = set(server.pmids[50:100])
    result = fetch("registry")
    assert (result.records, result.missing) == (70, 50)


def test_a_registry_download_resumes(server, fetch, output):
    server.set_record_count(120)
    server.faults = make_persistent_fault(2, truncate_response)
    with pytest.raises(BfcoxError, match="50 records so far"):
        fetch("registry")
    assert bfcox.mine(output.with_name("abstracts.partial.jsonl")).estimates == 50
    server.faults = {}
    result = fetch("registry")
    assert (result.resumed, result.records, result.missing) == (50, 120, 0)


def test_a_repeated_page_token_stops_the_download(server, fetch):
    server.set_record_count(120)
    server.faults = make_persistent_fault(2, lambda body: (200, body | {"nextPageToken": "A+/=50"}))
    with pytest.raises(BfcoxError, match="does not advance"):
        fetch("registry")
