"""The URLs of the sites that reports come from, and HTTP helpers for fetching from them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

import requests

from lab import progress
from lab.errors import InputError, NetworkError
from lab.net import http
from lab.settings import Settings

FILE_ADVICE = "Or save the report's text to a file, and import that."
# Lab waits for a rate limit of up to this many seconds. A longer one is reported to the user.
_LONGEST_WAIT = 30
MAX_PAGES = 30


@dataclass(frozen=True)
class Sites:
    """The base URLs of GitHub, GitHub's API and the TVM forum, from which reports are fetched."""

    github: str = "https://github.com"
    github_api: str = "https://api.github.com"
    forum: str = "https://discuss.tvm.apache.org"


def url_path_on_site(source: str, *sites: str) -> str:
    """Return the path of the URL `source` if its host is one of `sites`, or else an empty string.

    The URL may omit its scheme and may start with `www.`.
    """
    address = urlsplit(source if "://" in source else f"https://{source}")
    is_there = address.netloc.removeprefix("www.") in (urlsplit(x).netloc for x in sites)
    return address.path if is_there else ""


def as_thread(title: str, address: str, created: str, posts: list[str]) -> str:
    """Format a thread as one text: title, URL and date headers, then the numbered posts."""
    numbered = [f"#{number}\n\n{post}\n" for number, post in enumerate(posts, start=1)]
    return "\n".join([f"Title: {title}", f"URL: {address}", f"Date: {created[:10]}", *numbered])


@contextmanager
def connect(settings: Settings, wanted: str) -> Iterator[requests.Session]:
    """Open an HTTP session, and turn a malformed API response into a `NetworkError`.

    `wanted` describes what is being fetched, for error messages.
    """
    with http.connect(
        settings, wanted, f"Check the network and the proxy. {FILE_ADVICE}"
    ) as session:
        try:
            yield session
        except (requests.JSONDecodeError, LookupError, TypeError):
            raise NetworkError(
                f"The response for {wanted} is not in the format of the site's API.",
                f"A proxy may have answered instead of the site. {FILE_ADVICE}",
            ) from None


def get(
    session: requests.Session, address: str, wanted: str, headers: dict[str, str] | None = None
) -> requests.Response:
    """Send a GET request, retrying once after a short rate limit, and raise if it fails.

    `wanted` describes what is being fetched, for error messages.
    """
    response = session.get(address, headers=headers)
    wait = _rate_limit_wait(response)
    if wait is not None and wait <= _LONGEST_WAIT:
        with progress.step(f"Waiting {wait} s for the site's rate limit"):
            time.sleep(wait)
        response = session.get(address, headers=headers)
        wait = _rate_limit_wait(response)
    if wait is not None:
        token = "Set GITHUB_TOKEN for a higher limit, or try" if headers else "Try"
        raise NetworkError(
            f"Could not fetch {wanted}: the site's rate limit is used up.",
            f"{token} again in {wait // 60 + 1} min. {FILE_ADVICE}",
        )
    if response.status_code == 401 and headers:
        raise InputError("GitHub refuses the token.", "Renew or unset GH_TOKEN and GITHUB_TOKEN.")
    if response.status_code in (403, 404, 410, 422):
        raise InputError(
            f"There is no public {wanted} (HTTP {response.status_code}).",
            f"Check the number. {FILE_ADVICE}",
        )
    response.raise_for_status()
    return response


def _rate_limit_wait(response: requests.Response) -> int | None:
    """Return the seconds to wait if the response is a rate-limit error, or else None."""
    if response.status_code not in (403, 429):
        return None
    if (after := response.headers.get("Retry-After", "")).isdecimal():
        return int(after)
    reset = response.headers.get("X-RateLimit-Reset", "")
    if response.headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
        return max(int(reset) - int(time.time()), 0) + 1
    # GitHub asks clients to wait a minute when the response gives no time.
    return 60 if response.status_code == 429 or "rate limit" in response.text else None
