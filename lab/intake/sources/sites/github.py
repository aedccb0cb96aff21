"""Fetches issues, pull requests and commit details from GitHub."""

import datetime
import os
import re
from typing import Any

from lab.intake.remote import MAX_PAGES, Sites, as_thread, connect, get, url_path_on_site
from lab.settings import Settings


def uploads(sites: Sites) -> str:
    """Return a regular expression that matches the URLs of files uploaded to GitHub."""
    return rf"{re.escape(sites.github)}/(?:user-attachments|\w[\w.-]*/\w[\w.-]*)/files/\d+/[^/]+"


def fetch(source: str, settings: Settings, sites: Sites) -> str | None:
    """Return a GitHub issue or pull request, with its author's comments, as one text.

    `source` is a URL or the number of an apache/tvm issue. For anything else, return None.
    """
    number = re.fullmatch(r"#?(\d+)", source)
    path = f"/apache/tvm/issues/{number[1]}" if number else url_path_on_site(source, sites.github)
    named = re.match(r"/([\w.-]+/[\w.-]+)/(?:issues|pull)/(\d+)(?:/|$)", path)
    if named is None:
        return None
    wanted, headers = f"issue {named[2]} of {named[1]}", _headers()
    with connect(settings, wanted) as session:
        address = f"{sites.github_api}/repos/{named[1]}/issues/{named[2]}"
        issue = get(session, address, wanted, headers).json()
        posts = [issue["body"] or ""]
        # An issue that was transferred is redirected, but its comments are only at the new address.
        page = f"{issue['comments_url']}?per_page=100" if issue["comments"] else ""
        for _ in range(MAX_PAGES):
            # The token is sent with each request, so a link to any other host is not followed.
            if not page.startswith(f"{sites.github_api}/"):
                break
            response = get(session, page, wanted, headers)
            posts += [x["body"] or "" for x in response.json() if _login(x) == _login(issue)]
            page = response.links.get("next", {}).get("url", "")
        return as_thread(issue["title"], issue["html_url"], issue["created_at"], posts)


def find_commit(commit: str, settings: Settings, sites: Sites) -> tuple[str, datetime.date]:
    """Ask GitHub for the full hash of a TVM commit and its commit date in UTC."""
    with connect(settings, f"commit {commit}") as session:
        address = f"{sites.github_api}/repos/apache/tvm/commits/{commit}"
        found = get(session, address, f"commit {commit}", _headers()).json()
        when = datetime.datetime.fromisoformat(found["commit"]["committer"]["date"])
        return found["sha"], when.astimezone(datetime.UTC).date()


def _login(post: dict[str, Any]) -> str | None:
    return post["user"]["login"] if post["user"] else None  # GitHub gives null for a deleted user.


def _headers() -> dict[str, str]:
    headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
    if token := (os.environ.get("GH_TOKEN") or os.environ.get("GITHUB_TOKEN") or "").strip():
        headers["Authorization"] = f"Bearer {token}"
    return headers
