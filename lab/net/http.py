"""Make HTTP requests with the user's proxy and CA settings, and convert errors to lab's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

from lab import __version__
from lab.errors import NetworkError, root_cause
from lab.net.sources import sources
from lab.settings import Settings

# The read timeout is long, since a caching mirror may send nothing until it has the whole file.
TIMEOUT = (10, 180)
_MIRROR_ADVICE = "Check the network, and the proxy and mirror settings that `lab doctor` shows."
# All sessions share these connections, since opening one takes longer than most downloads.
_CONNECTIONS = HTTPAdapter(
    max_retries=urllib3.Retry(
        total=2,
        backoff_factor=0.5,
        status_forcelist=(500, 502, 503, 504),
        raise_on_status=False,
        respect_retry_after_header=False,
    )
)


class _Session(requests.Session):
    def request(self, *args: Any, **options: Any) -> requests.Response:
        # These are set on each request, since environment variables override a session's settings.
        found = sources()
        options.setdefault("verify", found.certificates or True)
        if found.proxy:
            options.setdefault("proxies", {"http": found.proxy, "https": found.proxy})
        options["timeout"] = options.get("timeout") or TIMEOUT
        return super().request(*args, **options)


@contextmanager
def connect(
    settings: Settings, wanted: str, advice: str = _MIRROR_ADVICE
) -> Iterator[requests.Session]:
    """Open an HTTP session, and convert any request error inside the block to a NetworkError.

    `wanted` describes what is being fetched, for use in error messages.
    """
    settings.require_online(f"does not have {wanted}")
    session = _Session()  # It is not closed, since that would close the shared connections.
    session.headers["User-Agent"] = f"tvm-lab/{__version__}"
    for scheme in ("http://", "https://"):
        session.mount(scheme, _CONNECTIONS)
    try:
        yield session
    except requests.RequestException as error:
        if isinstance(error, requests.exceptions.SSLError):
            advice = "If your network has its own CA, name its bundle in SSL_CERT_FILE."
        raise NetworkError(f"Could not fetch {wanted}{_why(error)}", advice) from None


def _why(error: requests.RequestException) -> str:
    host = urlsplit(str(error.request.url)).hostname if error.request is not None else None
    where = f" from {host}" if host else ""
    if error.response is not None:
        return f"{where}: HTTP {error.response.status_code} {error.response.reason}."
    return f"{where}: {root_cause(error)}"
