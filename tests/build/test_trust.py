import pytest

from lab.build.trust import private_scope
from lab.project.repository import UPSTREAM, Repository
from tests.support.tvm_repo import CPP_BUG, CPP_FIX, GitRepo


@pytest.fixture
def scope(tmp_path):
    def of(address, commit):
        repository = Repository(tmp_path / "home", str(address))
        repository.fetch()
        return private_scope(repository, repository.resolve(commit).hash)

    return of


@pytest.fixture
def clone(tvm, tmp_path):
    """Of `tvm`, with its main as origin/main and one commit of the user's on top."""
    made = GitRepo(tmp_path / "clone")
    made.git("remote", "add", "origin", tvm.path)
    made.git("pull", "--quiet", "origin", "main")
    made.commit(CPP_BUG)
    made.git("tag", "v9.9")
    return made


@pytest.mark.parametrize(
    ("origin", "published"),
    [
        (UPSTREAM, True),
        ("git@github.com:apache/incubator-tvm.git", True),
        (None, True),
        ("https://github.com/stranger/tvm", False),
        ("https://example.org/github.com/apache/tvm", False),
        (f"{UPSTREAM}-fork", False),
    ],
)
def test_a_clone_publishes_what_it_has_from_upstream_and_nothing_of_its_own(
    scope, tvm, clone, origin, published
):
    clone.git("remote", "set-url", "origin", origin or tvm.path)
    assert (scope(clone.path, tvm.first) is None) == published
    assert scope(clone.path, "main") == str(clone.path)


def test_the_commits_of_a_branch_share_one_private_scope(scope, tvm):
    tvm.git("switch", "--quiet", "-c", "feature")
    commits = [tvm.commit(CPP_BUG), tvm.commit(CPP_FIX)]
    assert {scope(tvm.path, commit) for commit in commits} == {str(tvm.path)}
    assert scope(tvm.path, "main") is None


def test_a_pull_request_among_a_clones_remote_branches_is_private(scope, clone):
    clone.git("remote", "set-url", "origin", UPSTREAM)
    clone.git("update-ref", "refs/remotes/origin/pr/7", clone.head)
    assert scope(clone.path, clone.head) is not None


def test_a_fork_publishes_only_what_upstream_is_known_to_have(
    scope, tvm, clone, tmp_path, monkeypatch
):
    fork = "https://github.com/stranger/tvm"
    places = {fork: clone.path, UPSTREAM: tvm.path}
    config = tmp_path / "gitconfig"
    config.write_text("".join(f'[url "{to}"]\ninsteadOf = {url}\n' for url, to in places.items()))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    assert scope(fork, tvm.first) == fork
    assert scope(UPSTREAM, tvm.first) is None
    assert (scope(fork, tvm.first), scope(fork, "main")) == (None, fork)

    config.write_text(f'[url "{clone.path}"]\ninsteadOf = {UPSTREAM}\n')
    assert scope(clone.path, "main") is None
