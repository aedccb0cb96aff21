"""Git 3.0's defaults, which today's git can be told to take."""

import subprocess

import pytest

from lab.errors import InputError
from lab.history.git import Git
from lab.history.mirror import Mirror
from tests.support.tvm_repo import SCRIPT, TvmRepo

GIT_3 = """\
[safe]
bareRepository = explicit
[init]
defaultObjectFormat = sha256
defaultRefFormat = reftable
"""


@pytest.fixture(autouse=True)
def git_3(tmp_path, monkeypatch):
    (tmp_path / "git-3").write_text(GIT_3)
    variables = {"GIT_CONFIG_GLOBAL": str(tmp_path / "git-3"), "GIT_DEFAULT_HASH": "sha256"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return variables


@pytest.fixture
def tvm(tmp_path, monkeypatch, git_3):
    with monkeypatch.context() as as_cloned:
        as_cloned.delenv("GIT_DEFAULT_HASH")
        return TvmRepo(tmp_path / "tvm")


def test_a_bare_clone_is_read_and_mirrored(tvm, tmp_path):
    tvm.git("clone", "--quiet", "--bare", tvm.path, tmp_path / "bare.git")
    mirror = Mirror(tmp_path / "home", str(tmp_path / "bare.git"))
    mirror.update()
    assert Git(tmp_path / "bare.git").commit_named("main") == mirror.find("main") == tvm.head


def test_a_mirror_that_was_made_with_sha256_is_made_again(tvm, tmp_path):
    mirror = Mirror(tmp_path / "home", str(tvm.path))
    subprocess.run(["git", "init", "--quiet", "--bare", mirror.git.folder], check=True)
    mirror.update()
    assert mirror.find("main") == tvm.head


def test_a_repository_with_sha256_is_refused_without_blaming_the_network(tmp_path):
    other = Git(tmp_path)
    other("init", "--quiet")
    who = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    other(*who, "commit", "--allow-empty", "-m", "First")
    with pytest.raises(InputError, match="SHA-256"):
        Mirror(tmp_path / "home", tmp_path.as_uri()).update()


@pytest.mark.docker
def test_a_source_build_runs(lab, tvm, git_3):
    ended = lab.using(**git_3)(
        "run", lab.script(SCRIPT), "--repo", tvm.path.as_uri(), "--tvm", "main", "--json"
    )
    assert ended.json.get("verdict") == "passed", ended.stderr
    assert ended.json["environment"]["tvm"]["commit"] == tvm.head
