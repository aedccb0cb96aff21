"""Checkouts and submodules, judged by the files that a build would be given."""

import shutil
import tarfile

import pytest

from lab.errors import MachineError, NetworkError, Unbuildable
from lab.history.submodules import source_parts
from lab.history.tar import write_archive
from tests.support.tvm_repo import GitRepo, Link, TvmRepo

DLPACK = "3rdparty/dlpack/include/dlpack/dlpack.h"
PUBLIC = "https://example.invalid/dlpack"


def files_of(repo, ref):
    found = source_parts(repo, repo.resolve(str(ref)).hash, lambda path: "flash" not in path)
    with (repo.home / "tree.tar").open("wb") as file:
        write_archive(found, file)
    with tarfile.open(repo.home / "tree.tar") as archive:
        return {m.name: archive.extractfile(m).read().decode() for m in archive if m.isfile()}


def declare(tvm, url):
    tvm.commit({".gitmodules": f'[submodule "dlpack"]\npath = 3rdparty/dlpack\nurl = {url}\n'})


def test_edits_are_taken_and_the_clone_is_untouched(tvm, opened):
    tvm.git("submodule", "update", "--init", "3rdparty/dlpack")
    (tvm.path / "src/runtime/add.cc").write_text("edited")
    (tvm.path / "src/new.cc").write_text("new")
    (tvm.path / "src/staged.cc").write_text("staged")
    tvm.git("add", "src/staged.cc")
    (tvm.path / "README.md").unlink()
    (tvm.path / "ignored.pyc").write_text("ignored")
    (tvm.path / DLPACK).write_text("edited in a submodule")
    (tvm.path / "CMakeLists.txt").touch()  # What would make git refresh the index.
    before = tvm.digest()

    files = files_of(opened(tvm.path), tvm.path)

    assert tvm.digest() == before
    names = ["src/runtime/add.cc", "src/new.cc", "src/staged.cc", DLPACK]
    assert [files[name] for name in names] == ["edited", "new", "staged", "edited in a submodule"]
    assert not {"README.md", "ignored.pyc"} & files.keys()


def test_a_clean_checkout_is_its_head_and_equal_edits_are_one_commit(tvm, opened):
    repo = opened(tvm.path)
    assert repo.resolve(str(tvm.path)).hash == tvm.first
    (tvm.path / "src/new.cc").write_text("new")
    edited = repo.resolve(str(tvm.path))
    assert edited == opened(tvm.path).resolve(str(tvm.path))
    assert (edited.parents, edited.date) == ((tvm.first,), repo.commit(tvm.first).date)


def test_nested_submodules(tmp_path, opened):
    tvm = TvmRepo(tmp_path / "tvm", "2026")
    assert f"3rdparty/tvm-ffi/{DLPACK}" in files_of(opened(tvm.path.as_uri()), "main")


@pytest.mark.parametrize("checked_out", [True, False])
def test_the_clones_own_submodules_come_before_their_address(tvm, opened, tmp_path, checked_out):
    tvm.git("submodule", "update", "--init", "3rdparty/dlpack")
    if not checked_out:
        tvm.git("submodule", "deinit", "3rdparty/dlpack")
    shutil.rmtree(tmp_path / "tvm-dlpack")
    assert DLPACK in files_of(opened(tvm.path), "main")


def test_a_submodule_is_mirrored_once(tvm, opened, tmp_path):
    files_of(opened(tvm.path.as_uri()), "main")
    shutil.rmtree(tmp_path / "tvm-dlpack")
    tvm.grow(1)
    assert DLPACK in files_of(opened(tvm.path.as_uri()), "main")


@pytest.mark.parametrize("how", ["global insteadOf", "clone's insteadOf", "submodule url"])
def test_an_address_can_be_redirected(tvm, opened, tmp_path, git_config, how):
    lost = (tmp_path / "lost").as_uri()
    declare(tvm, lost)
    with pytest.raises(NetworkError, match="3rdparty/dlpack") as caught:
        files_of(opened(tvm.path), "main")
    assert "insteadOf" in caught.value.advice
    config = tvm.path / ".git/config" if how == "clone's insteadOf" else git_config
    real = tmp_path / "tvm-dlpack"
    setting = ("submodule.dlpack.url", real) if "url" in how else (f"url.{real}.insteadOf", lost)
    tvm.git("config", "--file", config, *setting)
    assert DLPACK in files_of(opened(tvm.path), "main")


@pytest.fixture
def nested_on_github(tmp_path):
    """A tree whose FFI names its own submodule by a public address, and a mirror of that."""
    tvm = TvmRepo(tmp_path / "tvm", "2026")
    ffi = GitRepo(tmp_path / "ffi")
    link = Link(tvm.git("-C", tmp_path / "tvm-tvm-ffi-dlpack", "rev-parse", "HEAD"))
    declared = f'[submodule "dlpack"]\npath = 3rdparty/dlpack\nurl = {PUBLIC}\n'
    pinned = ffi.commit({"3rdparty/dlpack": link, ".gitmodules": declared})
    modules = '[submodule "ffi"]\npath = 3rdparty/tvm-ffi\nurl = ../ffi\n'
    tvm.commit({"3rdparty/tvm-ffi": Link(pinned), ".gitmodules": modules})
    return tvm


@pytest.mark.parametrize("where", ["clone", "global"])
def test_a_redirect_reaches_a_nested_submodule_even_offline(
    nested_on_github, opened, tmp_path, git_config, where
):
    tvm = nested_on_github
    config = git_config if where == "global" else tvm.path / ".git/config"
    mirror = (tmp_path / "tvm-tvm-ffi-dlpack").as_uri()
    tvm.git("config", "--file", config, f"url.{mirror}.insteadOf", PUBLIC)
    assert f"3rdparty/tvm-ffi/{DLPACK}" in files_of(opened(tvm.path, offline=True), "main")


def test_a_stale_mirror_is_a_fault_of_the_machine_under_its_own_name(
    nested_on_github, opened, tmp_path, git_config
):
    stale = GitRepo(tmp_path / "stale")
    stale.commit({"README.md": "Long ago"})
    git_config.write_text(f'[url "{stale.path}"]\ninsteadOf = {PUBLIC}\n')
    with pytest.raises(MachineError, match=f"the mirror {stale.path} lacks"):
        files_of(opened(nested_on_github.path), "main")


def test_a_needed_submodule_pinned_to_a_lost_commit_is_unbuildable(tvm, opened):
    tvm.commit({"3rdparty/dlpack": Link("2" * 40)})
    with pytest.raises(Unbuildable, match="3rdparty/dlpack is pinned to 2222222222"):
        files_of(opened(tvm.path), "main")


def test_a_remote_tree_cannot_name_a_local_repository(tvm, opened, tmp_path, git_config):
    declare(tvm, tmp_path / "tvm-dlpack")
    url = "https://example.invalid/tvm"
    git_config.write_text(f'[url "{tvm.path}"]\ninsteadOf = {url}\n')
    with pytest.raises(Unbuildable, match="names a path on this machine"):
        files_of(opened(url), "main")
