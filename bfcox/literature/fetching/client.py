"""HTTP client with a rate limit, retries, a response size limit and redaction of API keys."""

import os
import re
from collections.abc import Callable
from time import monotonic, sleep
from typing import Any, cast

import requests

from bfcox.base.errors import BfcoxError, InputError

MAX_ATTEMPTS = 6  # with delays of 1, 2, 4, 8 and 16 seconds between them
REFETCH_ROUNDS = 2  # rounds of requests for records that valid responses omitted
MAX_WAIT_SECONDS = 120
MAX_RESPONSE_BYTES = 200_000_000
_TIMEOUT_SECONDS = (15, 120)  # (connect, read)
# NCBI reports a failure of its back end as HTTP 400, with a message that matches this.
_BACK_END_FAILED = re.compile(
    r"time[ds]?[ -]?out|back[ -]?end|external viewer|proxy_stream|temporar"
    r"|(?:failed|unable) to (?:open )?connect",
    re.IGNORECASE,
)


class RetryableResponseError(Exception):
    """A response that justifies a retry, after at least `retry_after` seconds.

    If every attempt fails, the client returns the last `fallback` that was set.
    """

    def __init__(self, reason: str, retry_after: float = 0, fallback: Any = None) -> None:
        super().__init__(reason)
        self.retry_after, self.fallback = retry_after, fallback

    @classmethod
    def from_unparsable_body(cls, body: bytes) -> RetryableResponseError:
        return cls(f"it responded with {body[:2000].decode(errors='replace')}")


class Client:
    def __init__(self, name: str, url: str, requests_per_second: float) -> None:
        self.name, self.url, self.requests_per_second = name, url.rstrip("/"), requests_per_second
        self._session = requests.Session()
        self._session.headers["User-Agent"] = "bfcox"
        self._api_keys: list[str] = []
        self._next_request_time = 0.0

    def close(self) -> None:
        self._session.close()

    def read_api_key(self, variable: str) -> str | None:
        """Read an API key from the environment `variable`, and redact it in later messages."""
        key = os.environ.get(variable, "").strip()
        if not key:
            return None
        if not re.fullmatch(r"[!-~]+", key):
            raise InputError(
                f"{variable} contains characters that are invalid in an API key. Set it again."
            )
        self._api_keys.append(key)
        return key

    def set_delay(self, seconds: float) -> None:
        """Send the next request no earlier than `seconds` from now."""
        self._next_request_time = monotonic() + seconds

    def send_request[Parsed](
        self, method: str, path: str, parse: Callable[[bytes], Parsed], **request: Any
    ) -> Parsed:
        """Send a request, and return the result of `parse` on the response body.

        Makes up to `MAX_ATTEMPTS` attempts with exponential backoff. `parse` raises
        `RetryableResponseError` to cause a retry.
        """
        fallback = None
        for attempt in range(MAX_ATTEMPTS):
            sleep(max(self._next_request_time - monotonic(), 0))
            delay = 1 / self.requests_per_second
            try:
                return parse(self._send_once(method, path, request))
            except RetryableResponseError as response_error:
                reason, delay = str(response_error), max(response_error.retry_after, 2**attempt)
                fallback = response_error.fallback or fallback
            except requests.RequestException as error:
                reason, delay = f"the connection failed ({type(error).__name__})", 2**attempt
            finally:
                self.set_delay(delay)
        if fallback is not None:
            return cast(Parsed, fallback)
        raise BfcoxError(
            f"{self.name} failed {MAX_ATTEMPTS} times: {self.format_response_text(reason)}."
        )

    def _send_once(self, method: str, path: str, request: dict[str, Any]) -> bytes:
        # A redirect is not followed, since that would send the API key to another host.
        with self._session.request(
            method,
            self.url + path,
            timeout=_TIMEOUT_SECONDS,
            allow_redirects=False,
            stream=True,
            **request,
        ) as response:
            body = bytearray()
            for chunk in response.iter_content(1 << 16):
                body += chunk
                if len(body) > MAX_RESPONSE_BYTES:
                    limit = MAX_RESPONSE_BYTES // 1_000_000
                    raise BfcoxError(f"A response of {self.name} is larger than {limit} MB.")
        if response.status_code != 200:
            raise self._make_status_error(response, body.decode(errors="replace"))
        return bytes(body)

    def _make_status_error(self, response: requests.Response, body: str) -> Exception:
        """Return the exception, retryable or not, for a status other than 200."""
        status = response.status_code
        summary = f"HTTP {status} {self.format_response_text(body)}".strip()
        retry_header = response.headers.get("Retry-After", "")
        retry_after = float(retry_header) if retry_header.isdecimal() else 0
        if "QUOTA_EXCEEDED" in response.headers.get("X-ELS-Status", ""):
            return BfcoxError(f"The weekly quota of this {self.name} key is exhausted.")
        if retry_after > MAX_WAIT_SECONDS:
            return BfcoxError(
                f"{self.name} requests a delay of {retry_after:,.0f} seconds ({summary})."
            )
        if (
            status in (408, 429)
            or status >= 500
            or (status == 400 and _BACK_END_FAILED.search(body))
        ):
            return RetryableResponseError(summary, retry_after)
        if status in (401, 403):
            return InputError(
                f"{self.name} denies access ({summary}). Check the key, and that this network or "
                "token is entitled to abstracts."
            )
        return InputError(f"{self.name} refuses the request ({summary}).")

    def format_response_text(self, text: str, max_length: int = 300) -> str:
        """Redact API keys, which some errors echo, and truncate `text` to one printable line."""
        for api_key in self._api_keys:
            text = text.replace(api_key, "[key]")
        return "".join(filter(str.isprintable, " ".join(text[:2000].split())))[:max_length]
