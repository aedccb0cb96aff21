import socket

import pytest

from lab.errors import InputError, NetworkError
from lab.history import mirror
from lab.project.repository import UPSTREAM, address_for
from tests.support.tvm_repo import CPP_BUG


@pytest.fixture(params=["path", "url"])
def address(request, tvm):
    return tvm.path if request.param == "path" else tvm.path.as_uri()


def test_hashes_tags_branches_and_git_syntax(tvm, opened, address):
    old, middle, new = tvm.grow(3)
    tvm.git("branch", "feature/x", middle)
    tvm.git("-c", "user.name=a", "-c", "user.email=a@b", "tag", "-m", "Nightly", "nightly", old)
    wanted = {old: old, old[:9].upper(): old, "nightly": old, "feature/x": middle}
    wanted |= {"main": new, "HEAD": new, "main~2": old, "HEAD^": middle}
    wanted[f"0.9.dev0+g{middle[:9]}"] = middle
    assert {ref: opened(address).resolve(ref).hash for ref in wanted} == wanted


def test_a_release_is_its_tag_and_not_the_branch_of_that_name(tvm, opened, address):
    commits = tvm.grow(5)
    for tag, commit in zip(["v0.6", "v0.9.0", "v0.10.0", "v0.25.0.rc0"], commits, strict=False):
        tvm.git("tag", tag, commit)
    tvm.git("branch", "v0.9.0", commits[4])
    refs = ["0.6.0", "0.9", "v0.9.0", "latest", "0.25.0rc0"]
    found = [commits.index(opened(address).resolve(ref).hash) for ref in refs]
    assert found == [0, 1, 1, 2, 3]


def test_a_new_commit_on_a_branch_is_seen_unless_offline(tvm, opened):
    url = tvm.path.as_uri()
    assert opened(url).resolve("main").hash == tvm.first
    new = tvm.commit(CPP_BUG)
    assert opened(url, offline=True).resolve("main").hash == tvm.first
    with pytest.raises(NetworkError, match="offline"):
        opened(url, offline=True).resolve(new)
    assert opened(url).resolve("main").hash == new


def test_a_known_hash_needs_no_source(tvm, opened):
    url = tvm.path.as_uri()
    opened(url).resolve("main")
    tvm.path.rename(tvm.path.with_name("moved"))
    assert opened(url).resolve(tvm.first[:10]).subject == "Start"


def test_a_date_is_main_at_the_end_of_that_day(tvm, opened):
    tvm.set_day("2021-11-05T23:58")
    last, after_midnight = tvm.grow(2)
    days = ["2021-11-04", "2021-11-05", "2021-11-06"]
    assert [opened(tvm.path).resolve(day).hash for day in days] == [tvm.first, last, after_midnight]
    with pytest.raises(InputError, match="no commit for 1969-01-01"):
        opened(tvm.path).resolve("1969-01-01")


def test_a_pull_request_is_fetched(tvm, opened):
    proposed = tvm.commit(CPP_BUG)
    tvm.git("update-ref", "refs/pull/7/head", proposed)
    tvm.git("reset", "--hard", tvm.first)
    repo = opened(tvm.path.as_uri())
    assert repo.resolve("pr/7").hash == proposed
    with pytest.raises(InputError, match="no pull request 8"):
        repo.resolve("pr/8")


def test_a_commit_on_no_branch_is_fetched_by_its_hash(tvm, opened, address):
    dropped = tvm.commit(CPP_BUG)
    tvm.git("reset", "--hard", tvm.first)
    assert opened(address).resolve(dropped).hash == dropped
    with pytest.raises(InputError, match="has no commit"):
        opened(address).resolve("a" * 40)


def test_a_shallow_clone_says_so_and_works_once_deepened(tvm, opened, tmp_path):
    tvm.grow(3)
    tvm.git("clone", "--depth=1", tvm.path.as_uri(), tmp_path / "shallow")
    assert opened(tmp_path / "shallow").resolve("main").hash == tvm.head
    with pytest.raises(InputError) as caught:
        opened(tmp_path / "shallow").resolve(tvm.first)
    assert "--unshallow" in caught.value.advice
    tvm.git("-C", tmp_path / "shallow", "fetch", "--unshallow")
    assert len(opened(tmp_path / "shallow").changes(None, tvm.head)) == 1
    repo = opened(tmp_path / "shallow")
    assert len(repo.changes(repo.resolve(tvm.first).hash, tvm.head)) == 3


def test_a_misspelt_branch_gets_a_suggestion(tvm, opened, address):
    with pytest.raises(InputError) as caught:
        opened(address).resolve("mian")
    assert "Did you mean main?" in caught.value.advice


@pytest.mark.parametrize("ref", ["--output=x", "-h", "", "a\nb", "2021-13-45", "./nothing"])
def test_bad_refs_are_refused(tvm, opened, ref):
    with pytest.raises(InputError):
        opened(tvm.path).resolve(ref)


@pytest.mark.parametrize("ref", ["^main", "main..main", "main:README.md", "main --all"])
def test_what_is_not_one_commit_is_not_found(tvm, opened, address, ref):
    with pytest.raises(InputError, match="has no commit"):
        opened(address).resolve(ref)


def test_bad_addresses_are_refused(tvm, opened, tmp_path):
    for address in ("--upload-pack=false", tmp_path / "nothing", tvm.path / "src"):
        with pytest.raises(InputError):
            opened(address)


@pytest.mark.parametrize("silent", [False, True], ids=["closed", "silent"])
def test_upstream_out_of_reach_names_the_repo_flag(opened, git_config, monkeypatch, silent):
    monkeypatch.setattr(mirror, "CONNECT_TIMEOUT_SECONDS", 1)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if silent:
            server.listen()
        url = f"http://ada:secret@127.0.0.1:{server.getsockname()[1]}/tvm"
        git_config.write_text(f'[url "{url}"]\ninsteadOf = {UPSTREAM}\n')
        with pytest.raises(NetworkError, match="out of reach") as caught:
            opened(UPSTREAM).resolve("main")
    assert "--repo" in caught.value.advice
    assert "secret" not in caught.value.message


def test_locks_that_a_killed_fetch_left_are_cleared(tvm, opened):
    repo = opened(tvm.path)
    repo.resolve("main")
    (repo.mirror.git.folder / "refs/heads/main.lock").touch()
    new = tvm.commit(CPP_BUG)
    assert opened(tvm.path).resolve("main").hash == new


def test_a_checkout_among_the_refs_is_the_repository(tvm):
    assert address_for("https://example.org/fork", "main", str(tvm.path)) == str(tvm.path)
    assert address_for(None, "main") == UPSTREAM
