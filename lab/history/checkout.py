"""Record a checkout's uncommitted edits as a commit in lab's mirror. The checkout is only read."""

import tempfile
from pathlib import Path

from lab.errors import InputError
from lab.history.git import Git
from lab.history.mirror import Mirror


def snapshot(home: Path, checkout: Path) -> str:
    """Return the hash of a commit that has exactly the checkout's current files.

    This is HEAD if the checkout is clean, and otherwise a child of HEAD that is created in lab's
    mirror. New files are included unless git ignores them. The same edits always give the same
    commit.
    """
    source, mirror = Git(checkout), Mirror(home, str(checkout))
    head = source.commit_named("HEAD")
    if head is None or not (mirror.has(head) or mirror.fetch_commit(head)):
        raise InputError(f"{checkout} has no commit checked out.", "Check one out, or commit.")
    edited = _edited_paths(source)
    if not edited:
        return head
    submodules = {
        path: snapshot(home, checkout / path)
        for path in edited
        if (checkout / path / ".git").exists()
    }
    with mirror.writing() as git:
        tree = _write_tree(git, checkout, head, edited, submodules)
        if tree == git("rev-parse", f"{head}^{{tree}}").strip():
            return head
        return commit_edits(git, tree, head, f"Uncommitted edits on {head[:10]}")


def _edited_paths(source: Git) -> list[str]:
    status = source(
        *("status", "--porcelain", "-z", "--no-renames"),
        *("--untracked-files=all", "--ignore-submodules=none"),
    )
    # A name that ends in a slash is an unrelated clone inside the checkout, which is not part of
    # TVM.
    return [line[3:] for line in status.split("\0") if line and not line.endswith("/")]


def _write_tree(
    git: Git, checkout: Path, head: str, edited: list[str], submodules: dict[str, str]
) -> str:
    """Store HEAD's tree plus the checkout's edits in the mirror, and return the tree's hash."""
    with tempfile.TemporaryDirectory() as scratch:
        variables = {
            "GIT_DIR": str(git.folder),
            "GIT_WORK_TREE": str(checkout),
            "GIT_INDEX_FILE": f"{scratch}/index",
        }
        files = "".join(f"{path}\0" for path in edited if path not in submodules)
        links = "".join(f"160000 {commit}\t{path}\0" for path, commit in submodules.items())
        staging = Git(checkout)
        staging("read-tree", head, variables=variables)
        update = ("update-index", "--add", "--remove", "--replace", "-z")
        staging(*update, "--stdin", stdin=files, variables=variables)
        staging(*update, "--index-info", stdin=links, variables=variables)
        return staging("write-tree", variables=variables).strip()


def commit_edits(git: Git, tree: str, head: str, subject: str) -> str:
    """Commit `tree` as a child of `head`, and return a hash that is the same on every machine."""
    # The commit takes HEAD's date, so that the edits get the same toolchain and packages as HEAD.
    date = git("log", "-1", "--format=%cI", head).strip()
    variables = {
        f"GIT_{who}_{what}": value
        for who in ("AUTHOR", "COMMITTER")
        for what, value in (("NAME", "lab"), ("EMAIL", "lab@localhost"), ("DATE", date))
    }
    arguments = ("commit-tree", "--no-gpg-sign", "-p", head, "-m", subject, tree)
    commit = git(*arguments, variables=variables).strip()
    git("update-ref", f"refs/lab/edits/{commit}", commit)
    return commit
