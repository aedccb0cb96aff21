"""The clients, against a local server that answers as GitHub's and Discourse's docs say."""

import datetime
import io
import json
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

from lab.case.load import load_case
from lab.errors import InputError, NetworkError
from lab.intake.importer import import_report
from lab.intake.remote import Sites
from lab.intake.sources.read import read_source
from lab.settings import Settings

ISSUE = "/api/repos/apache/tvm/issues/7"
SCRIPT = '```python\nimport tvm\nopen("data.bin")\n```'


class Site(ThreadingHTTPServer):
    """`answers` maps a path to its (status, headers, body) answers; the last one repeats."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.sites = Sites(f"{self.url}/hub", f"{self.url}/api", self.url)
        self.answers, self.asked = {}, []

    def serve(self, path, body, status=200, headers=None):
        self.answers.setdefault(path, []).append((status, headers or {}, body))

    def serve_issue(self, body="text", comments=0, path=ISSUE):
        issue = {"title": "It breaks", "body": body, "comments": comments, "user": {"login": "me"}}
        issue |= {"html_url": f"{self.url}/hub/apache/tvm/issues/7"}
        issue |= {"comments_url": f"{self.url}{path}/comments"}
        self.serve(path, issue | {"created_at": "2025-02-03T04:05:06Z"})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((unquote(self.path), self.headers.get("Authorization")))
        queue = self.server.answers.get(unquote(self.path), [(404, {}, {"message": "Not Found"})])
        status, headers, body = queue.pop(0) if len(queue) > 1 else queue[0]
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("GH_TOKEN", raising=False)
    monkeypatch.setenv("GITHUB_TOKEN", "made-up")
    with Site() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path / "home")


def comment(login, body):
    return {"user": {"login": login} if login else None, "body": body}


def test_an_issue_with_pages_of_comments_a_commit_and_an_attachment(site, settings, tmp_path):
    upload = "/hub/user-attachments/files/1/data.zip"
    body = f"TVM commit: abc1234\r\n{SCRIPT}\r\n[data.zip]({site.url}{upload})\r\n{site.url}/x.zip"
    site.serve_issue(body, comments=3)
    link = {"Link": f'<{site.url}/api/page2>; rel="next", <{site.url}/api/page2>; rel="last"'}
    others = [comment("other", "Python: 3.8"), comment(None, "gone")]
    site.serve(f"{ISSUE}/comments?per_page=100", others, headers=link)
    site.serve("/api/page2", [comment("me", "LLVM: 17")])
    commit = {
        "sha": "abc1234" + "0" * 33,
        "commit": {"committer": {"date": "2025-01-01T00:00:00Z"}},
    }
    site.serve("/api/repos/apache/tvm/commits/abc1234", commit)
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
        zipped.writestr("data.bin", "numbers")
    site.serve(upload, b"", 302, {"Location": "/storage"})
    site.serve("/storage", archive.getvalue())

    case = load_case(import_report("7", settings, site.sites, output=tmp_path / "case").folder)

    pins = case.spec.pins
    assert (pins.tvm, pins.date) == (commit["sha"], datetime.date(2025, 2, 3))
    assert (pins.llvm, pins.python, case.spec.title) == ("17", None, "It breaks")
    assert case.read("data.bin") == b"numbers"
    assert "/x.zip" not in dict(site.asked)
    for path, token in site.asked:
        assert token == ("Bearer made-up" if path.startswith("/api/") else None)


def test_a_lost_attachment_or_commit_is_a_warning(site, settings, tmp_path):
    site.serve_issue(f"TVM commit: abc1234\n{SCRIPT}\n{site.url}/hub/apache/tvm/files/1/data.bin")
    draft = import_report("#7", settings, site.sites, output=tmp_path / "case").draft
    assert ["HTTP 404" in warning for warning in draft.warnings] == [True, True]
    assert "data.bin" in draft.missing


def test_a_next_page_outside_the_api_is_not_followed(site, settings):
    site.serve_issue(comments=1)
    link = {"Link": f'<{site.url}/elsewhere>; rel="next"'}
    site.serve(f"{ISSUE}/comments?per_page=100", [], headers=link)
    read_source("7", settings, site.sites)
    assert "/elsewhere" not in dict(site.asked)


def test_a_moved_repository_is_followed(site, settings):
    site.serve("/api/repos/dmlc/tvm/issues/7", {}, 301, {"Location": ISSUE})
    site.serve_issue(body=None)
    address = f"{site.url}/dmlc/tvm/issues/7#issuecomment-1"
    assert "Title: It breaks" in read_source(address, settings, site.sites)


def test_a_transferred_issue_has_its_comments_at_the_new_address(site, settings, tmp_path):
    moved = "/api/repos/apache/tvm-ffi/issues/2"
    site.serve(ISSUE, {}, 301, {"Location": moved})
    site.serve_issue(comments=1, path=moved)
    site.serve(f"{moved}/comments?per_page=100", [comment("me", "LLVM: 17")])
    draft = import_report("7", settings, site.sites, output=tmp_path / "case").draft
    assert draft.pins["llvm"].value == "17"


@pytest.mark.parametrize("hidden", [0, 1])
def test_a_hidden_post_comes_without_its_text(site, settings, tmp_path, hidden):
    texts = [SCRIPT, "Python: 3.8", "LLVM: 11"]
    posts = [{"id": n, "username": "me", "hidden": False, "raw": x} for n, x in enumerate(texts)]
    posts[hidden] = {"id": hidden, "username": "me", "hidden": True}
    topic = {"title": "Help", "slug": "help", "created_at": "2021-11-05T01:02:03.000Z"}
    stream = {"posts": posts, "stream": [0, 1, 2]}
    site.serve("/t/5.json?include_raw=true", topic | {"post_stream": stream})
    arguments = f"{site.url}/t/5", settings, site.sites, (), tmp_path / "case"
    if hidden == 0:
        with pytest.raises(InputError, match=r"opening post .* is hidden"):
            import_report(*arguments)
    else:
        assert import_report(*arguments).draft.pins["llvm"].value == "11"


@pytest.mark.parametrize(("status", "headers"), [(403, {"Retry-After": 0}), (502, {})])
def test_a_short_limit_or_a_passing_fault_is_waited_out(site, settings, status, headers):
    site.serve(ISSUE, {"message": "secondary rate limit"}, status, headers)
    site.serve_issue()
    assert "It breaks" in read_source("7", settings, site.sites)


def test_a_spent_rate_limit_says_how_long(site, settings):
    headers = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 630}
    site.serve(ISSUE, {"message": "API rate limit exceeded"}, 403, headers)
    with pytest.raises(NetworkError, match="rate limit") as raised:
        read_source("7", settings, site.sites)
    assert "GITHUB_TOKEN" in raised.value.advice
    assert "11 min" in raised.value.advice
    assert len(site.asked) == 1


@pytest.mark.parametrize(
    ("status", "body", "error", "said"),
    [
        (404, {"message": "Not Found"}, InputError, "no public issue 7"),
        (410, {"message": "This issue was deleted"}, InputError, "no public issue 7"),
        (401, {"message": "Bad credentials"}, InputError, "refuses the token"),
        (500, {}, NetworkError, "HTTP 500"),
        (200, b"<html>Sign in to the proxy</html>", NetworkError, "not in the format of the site"),
        (200, [], NetworkError, "not in the format of the site"),
    ],
)
def test_errors(site, settings, status, body, error, said):
    site.serve(ISSUE, body, status)
    with pytest.raises(error, match=said):
        read_source("7", settings, site.sites)


def test_a_long_forum_topic_with_an_upload(site, settings, tmp_path):
    posts = [{"id": 100 + n, "username": "other", "raw": "Python: 3.8"} for n in range(45)]
    posts[0] |= {
        "username": "me",
        "raw": f"{SCRIPT}\n[data.bin|attachment](upload://aB1.bin) (1 KB)",
    }
    posts[44] |= {"username": "me", "raw": "LLVM: 11"}
    stream = {"posts": posts[:20], "stream": [post["id"] for post in posts]}
    topic = {"title": "Help", "slug": "help", "created_at": "2021-11-05T01:02:03.000Z"}
    site.serve("/t/55.json?include_raw=true", {"errors": ["slow down"]}, 429, {"Retry-After": 0})
    site.serve("/t/55.json?include_raw=true", topic | {"post_stream": stream})
    for chunk in (posts[20:40], posts[40:]):
        query = "".join(f"&post_ids[]={post['id']}" for post in chunk)
        site.serve(f"/t/55/posts.json?include_raw=true{query}", {"post_stream": {"posts": chunk}})
    site.serve("/uploads/short-url/aB1.bin", b"numbers")

    result = import_report(f"{site.url}/t/help/55/3", settings, site.sites, output=tmp_path / "c")

    case = load_case(result.folder)
    assert (case.spec.pins.llvm, case.spec.pins.python) == ("11", None)
    assert case.read("data.bin") == b"numbers"
    assert not any(token for _, token in site.asked)


def test_a_private_topic_and_another_kind_of_address(site, settings):
    site.serve("/t/9.json?include_raw=true", {"errors": ["not permitted"]}, 403)
    with pytest.raises(InputError, match="no public topic 9"):
        read_source(f"{site.url}/t/9", settings, site.sites)
    with pytest.raises(InputError, match="neither"):
        read_source(f"{site.url}/blog/9", settings, site.sites)


def test_offline_asks_nothing(site, tmp_path):
    with pytest.raises(NetworkError, match="offline"):
        read_source("7", Settings(home=tmp_path, offline=True), site.sites)
    assert site.asked == []
