"""A loopback server that mocks Europe PMC, the E-utilities, Scopus and ClinicalTrials.gov."""

import json
import threading
from datetime import date, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.literature.exports import format_pubmed_xml, make_europe_pmc_entry, make_paper
from tests.literature.studies import make_study

API_KEY = "made-up-key-123"


def get_entry_date(pmid):
    return date(2000, 1, 1) + timedelta(int(pmid) // 3)


class MockServer(HTTPServer):
    """`faults` maps a request's number, from 1, to a function that replaces its response."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pmids, self.requests, self.faults = [], [], {}
        self.get_entry_date, self.omitted_pmids, self.repeats_last_cursor = (
            get_entry_date,
            set(),
            False,
        )
        self.max_page_size, self.duplicates = (
            1000,
            {},
        )  # a copy has the PMID and DOI of another record
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def set_record_count(self, count):
        self.pmids = [str(number) for number in range(1, count + 1)]

    def build_response(self, path, params, headers):
        route = {
            "/search": self.handle_europe_pmc,
            "/studies": self.handle_registry,
            "/scopus": self.handle_scopus,
            "/esearch.fcgi": self.handle_esearch,
            "/efetch.fcgi": self.handle_efetch,
        }[path]
        return route(params, headers)

    def get_page(self, cursor, size):
        start = 0 if cursor == "*" else int(cursor.removeprefix("A+/="))
        pmids = self.pmids[start : start + min(size, self.max_page_size)]
        papers = {
            accession: make_paper(self.duplicates.get(accession, accession))
            for accession in pmids
            if accession not in self.omitted_pmids
        }
        return papers, f"A+/={start + len(pmids)}"

    def handle_europe_pmc(self, params, _):
        if int(params["pageSize"]) > 1000 or params["resultType"] != "core":
            return 200, {"errCode": 404, "errMsg": "Invalid page size or result type"}
        papers, next_cursor = self.get_page(params["cursorMark"], int(params["pageSize"]))
        results = {
            "result": [
                make_europe_pmc_entry(record) | {"id": accession}
                for accession, record in papers.items()
            ]
        }
        response = {"hitCount": len(self.pmids), "resultList": results}
        is_last = next_cursor == f"A+/={len(self.pmids)}"
        if self.repeats_last_cursor or not is_last:
            response["nextCursorMark"] = params["cursorMark"] if is_last else next_cursor
        return 200, response

    def handle_scopus(self, params, headers):
        if (key := headers["X-ELS-APIKey"]) != API_KEY:
            return 401, {"service-error": {"status": {"statusText": f"Invalid API Key {key}"}}}
        if (
            int(params["count"]) > 25
            or params["view"] != "COMPLETE"
            or "LIMIT-TO" in params["query"]
        ):
            return 400, {"service-error": {"status": {"statusCode": "INVALID_INPUT"}}}
        papers, next_cursor = self.get_page(params["cursor"], int(params["count"]))
        entries = [
            {
                "eid": f"2-s2.0-{number}",
                "dc:title": record.title,
                "dc:description": record.abstract,
                "prism:publicationName": record.journal,
                "prism:coverDate": f"{record.year}-03-01",
                "prism:doi": record.doi,
                "pubmed-id": record.pmid,
            }
            for number, record in papers.items()
        ]
        results = {
            "opensearch:totalResults": str(len(self.pmids)),
            "cursor": {"@current": params["cursor"], "@next": next_cursor},
            "entry": entries or [{"@_fa": "true", "error": "Result set was empty"}],
        }
        return 200, {"search-results": results}

    def handle_registry(self, params, _):
        papers, next_cursor = self.get_page(params.get("pageToken", "*"), int(params["pageSize"]))
        response = {"studies": list(map(make_study, papers))}
        if params.get("countTotal") == "true" and "pageToken" not in params:
            response["totalCount"] = len(self.pmids)
        if next_cursor != f"A+/={len(self.pmids)}":
            response["nextPageToken"] = next_cursor
        return 200, response

    def handle_esearch(self, params, _):
        if params.get("api_key", API_KEY) != API_KEY:
            return 400, {"error": "API key invalid", "api-key": params["api_key"]}
        pmids = self.pmids
        if "mindate" in params:
            first, last = (
                datetime.strptime(params[end], "%Y/%m/%d").date() for end in ("mindate", "maxdate")
            )
            pmids = [pmid for pmid in pmids if first <= self.get_entry_date(pmid) <= last]
        listed = pmids[: min(int(params["retmax"]), 9999)]
        return 200, {"esearchresult": {"count": str(len(pmids)), "idlist": listed}}

    def handle_efetch(self, params, _):
        pmids = [pmid for pmid in params["id"].split(",") if pmid not in self.omitted_pmids]
        return 200, format_pubmed_xml(map(make_paper, pmids))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.handle_form(urlsplit(self.path).query)

    def do_POST(self):
        self.handle_form(self.rfile.read(int(self.headers["Content-Length"])).decode())

    def handle_form(self, form):
        params = dict(parse_qsl(form))
        self.server.requests.append({"method": self.command, "path": self.path, **params})
        response = self.server.build_response(urlsplit(self.path).path, params, self.headers)
        if fault := self.server.faults.get(len(self.server.requests)):
            response = fault(response[1])
        if response is None:
            return  # close the connection without a response
        status, body, headers = (*response, {})[:3]
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(data)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
