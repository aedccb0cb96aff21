"""Apply diffs and merge files with git, without touching any checkout."""

import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lab.errors import ConflictError, InputError
from lab.history.checkout import commit_edits
from lab.history.git import Git, GitError
from lab.history.mirror import Mirror

# The new content of each file that changes, or None for a file that is deleted.
Edits = Mapping[str, bytes | None]


@dataclass(frozen=True)
class DiffFile:
    """A unified diff, and how its file names map to paths in a repository."""

    name: str  # for messages
    text: str
    strip: int = 1  # how many leading folders of each file name to drop
    folder: str = ""  # the folder to put in front of what is left

    def paths(self) -> list[str]:
        """Return every path that the diff reads or writes, including both sides of a rename."""
        with _scratch_repository() as git:
            try:
                # Git lists only the new name of a renamed file, so the diff is also read reversed.
                listings = [self._apply(git, "--numstat", "-z", *more) for more in ([], ["-R"])]
            except GitError as error:
                raise InputError(
                    f"{self.name} is not a patch that git can read: {error.message}",
                    "Save the output of `git diff` or `git format-patch`, and do not edit it.",
                ) from None
        rows = (row for listing in listings for row in listing.split("\0")[:-1])
        return sorted({row.split("\t", 2)[2] for row in rows})

    def apply_to_files(
        self, paths: Sequence[str], read: Callable[[str], bytes | None], target: str
    ) -> Edits:
        """Apply the part of the diff that concerns `paths` to the files that `read` returns.

        `target` names what is being patched. Raise ConflictError if the diff does not apply.
        """
        with _scratch_repository() as git:
            before = {path: read(path) for path in paths}
            for path, content in before.items():
                if content is not None:
                    (git.folder / path).parent.mkdir(parents=True, exist_ok=True)
                    (git.folder / path).write_bytes(content)
            if paths:
                literal = (re.sub(r"[*?[\\]", r"\\\g<0>", path) for path in paths)
                self._apply_or_explain(git, target, [f"--include={x}" for x in literal])
            files = {path: git.folder / path for path in paths}
            # Reading through a link that the diff made could bring any file of the user's along.
            for path in (path for path, file in files.items() if file.is_symlink()):
                raise InputError(f"{self.name} makes {path} a link.", "Put a copy there instead.")
            after = {path: x.read_bytes() if x.is_file() else None for path, x in files.items()}
        return {path: content for path, content in after.items() if content != before[path]}

    def apply_to_commit(self, mirror: Mirror, commit: str, target: str) -> str:
        """Return a new commit in lab's mirror that is `commit` with the diff applied."""
        with tempfile.TemporaryDirectory() as scratch, mirror.writing() as git:
            index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            git("read-tree", commit, variables=index)
            self._apply_or_explain(git, target, ["--cached"], index)
            tree = git("write-tree", variables=index).strip()
            return commit_edits(git, tree, commit, f"A patch on {commit[:10]}")

    def _apply(self, git: Git, *options: str, variables: Mapping[str, str] | None = None) -> str:
        folder = [f"--directory={self.folder}"] if self.folder else []
        command = ("apply", "--whitespace=nowarn", f"-p{self.strip}", *folder, *options)
        return git(*command, stdin=self.text, variables=variables)

    def _apply_or_explain(
        self, git: Git, target: str, options: list[str], variables: Mapping[str, str] | None = None
    ) -> None:
        try:
            self._apply(git, *options, variables=variables)
            return
        except GitError as error:
            problem = self._name_the_hunk(error.message)
        try:
            self._apply(git, *options, "--check", "-R", variables=variables)
            advice = "That TVM has this change already. Give an older one."
        except GitError:
            advice = "Rebase the patch, or give the TVM that it was made for."
        raise ConflictError(f"{self.name} does not apply to {target}: {problem}.", advice)

    def _name_the_hunk(self, error: str) -> str:
        """Turn git's "patch failed: FILE:LINE" into a sentence with that hunk's header."""
        if not (failed := re.match(r"patch failed: (.*):(\d+)$", error)):
            return error
        own = self.text[max(self.text.find(failed[1].removeprefix(self.folder)), 0) :]
        header = re.search(rf"^@@ -{failed[2]}\b[^@]*@@", own, re.MULTILINE)
        return f"the hunk {header[0] if header else f'at line {failed[2]}'} of {failed[1]} fails"


def merge_change(current: bytes, before: bytes, after: bytes) -> tuple[bytes, bool]:
    """Make the change from `before` to `after` in `current`, letting `after` win any conflict.

    Return the result, and whether there was no conflict.
    """
    if current in (before, after):
        return after, True
    with tempfile.TemporaryDirectory() as scratch:
        files = {"current": current, "before": before, "after": after}
        for name, content in files.items():
            Path(scratch, name).write_bytes(content)
        git = Git(Path(scratch))
        is_clean = git.ask("merge-file", "--stdout", *files) is not None
        git.ask("merge-file", "--theirs", *files)
        return Path(scratch, "current").read_bytes(), is_clean


@contextmanager
def _scratch_repository() -> Iterator[Git]:
    with tempfile.TemporaryDirectory() as scratch:
        git = Git(Path(scratch))
        git("init", "--quiet", "--template=")
        git("config", "core.autocrlf", "false")
        yield git
