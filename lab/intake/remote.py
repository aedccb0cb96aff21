"""The addresses of the sites that reports come from, and how to ask any of them."""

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

SAVE_IT = "Or save the report's text to a file, and import that."
# A short limit is waited out; a longer one is the user's to decide about.
_LONGEST_WAIT = 30
MAX_PAGES = 30


@dataclass(frozen=True)
class Sites:
    github: str = "https://github.com"
    github_api: str = "https://api.github.com"
    forum: str = "https://discuss.tvm.apache.org"


def path_on(source: str, *sites: str) -> str:
    """The path of an address as people type it, if it is on one of `sites`."""
    address = urlsplit(source if "://" in source else f"https://{source}")
    is_there = address.netloc.removeprefix("www.") in (urlsplit(x).netloc for x in sites)
    return address.path if is_there else ""


def as_thread(title: str, address: str, created: str, posts: list[str]) -> str:
    numbered = [f"#{number}\n\n{post}\n" for number, post in enumerate(posts, start=1)]
    return "\n".join([f"Title: {title}", f"URL: {address}", f"Date: {created[:10]}", *numbered])


@contextmanager
def connect(settings: Settings, wanted: str) -> Iterator[requests.Session]:
    with http.connect(settings, wanted, f"Check the network and the proxy. {SAVE_IT}") as session:
        try:
            yield session
        except (requests.JSONDecodeError, LookupError, TypeError):
            raise NetworkError(
                f"The answer for {wanted} is not what the site's API documents.",
                f"A proxy may have answered in its place. {SAVE_IT}",
            ) from None


def get(
    session: requests.Session, address: str, wanted: str, headers: dict[str, str] | None = None
) -> requests.Response:
    response = session.get(address, headers=headers)
    wait = _rate_limit(response)
    if wait is not None and wait <= _LONGEST_WAIT:
        with progress.step(f"Waiting {wait} s for the site's rate limit"):
            time.sleep(wait)
        response = session.get(address, headers=headers)
        wait = _rate_limit(response)
    if wait is not None:
        token = "Set GITHUB_TOKEN for a higher limit, or try" if headers else "Try"
        raise NetworkError(
            f"Could not fetch {wanted}: the site's rate limit is used up.",
            f"{token} again in {wait // 60 + 1} min. {SAVE_IT}",
        )
    if response.status_code == 401 and headers:
        raise InputError("GitHub refuses the token.", "Renew or unset GH_TOKEN and GITHUB_TOKEN.")
    if response.status_code in (403, 404, 410, 422):
        raise InputError(
            f"There is no public {wanted} (HTTP {response.status_code}).",
            f"Check the number. {SAVE_IT}",
        )
    response.raise_for_status()
    return response


def _rate_limit(response: requests.Response) -> int | None:
    """The seconds to wait, if this answer is a refusal for asking too often."""
    if response.status_code not in (403, 429):
        return None
    if (after := response.headers.get("Retry-After", "")).isdecimal():
        return int(after)
    reset = response.headers.get("X-RateLimit-Reset", "")
    if response.headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
        return max(int(reset) - int(time.time()), 0) + 1
    # GitHub asks for a minute where it names no time.
    return 60 if response.status_code == 429 or "rate limit" in response.text else None
