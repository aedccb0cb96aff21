"""Keep a bare copy of a git repository in lab's home folder. Lab reads and writes only the copy."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab import state
from lab.errors import FREE_SPACE, InputError, LabError, MachineError, NetworkError, is_disk_full
from lab.history.git import Git, GitError
from lab.text import redact

# Without this timeout, a host that drops packets would block git for minutes.
CONNECT_TIMEOUT_SECONDS = 20
# The ref that stores the source repository's HEAD. If it were called HEAD, git would confuse it
# with the mirror's own HEAD.
HEAD = "refs/lab/head"


def is_local(address: str) -> bool:
    """Return whether git treats `address` as a path: it has no colon before its first slash."""
    return not re.match(r"[^/]+:", address)


class Mirror:
    """Lab's own bare copy of the repository at `address`, which is a URL or a local path."""

    def __init__(self, home: Path, address: str) -> None:
        if not address or address.startswith("-") or re.search(r"[\0\n]", address):
            raise InputError(
                f"{redact(address)!r} is not the address of a repository.",
                "Give a URL or the path of a clone.",
            )
        self.local = is_local(address)
        self.address = str(Path(address).expanduser().resolve()) if self.local else address
        self.name = redact(self.address)
        identity = self.name.rstrip("/").removesuffix(".git").rstrip("/")
        label = re.sub(r"[^\w-]", "_", identity.rsplit("/", 1)[-1])[:40]
        self._home = home.absolute()
        self.git = Git(self._home / "git" / f"{label}-{state.digest(identity)}.git")

    def has(self, commit: str) -> bool:
        """Return whether the mirror has `commit` and all its objects.

        An interrupted fetch can leave a commit with some of its objects missing.
        """
        if not self.git.folder.exists():
            return False
        whole = ("rev-list", "--objects", "--quiet", f"{commit}^{{commit}}", "--not", "--all")
        return self.git.ask(*whole) is not None

    def find(self, name: str) -> str | None:
        """Return the commit that `name` refers to, or None if it is missing or incomplete."""
        commit = self.git.commit_named(name) if self.git.folder.exists() else None
        return commit if commit and self.has(commit) else None

    def update(self) -> None:
        """Bring every branch and tag up to date."""
        refspecs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
        if self.local:
            refspecs.append("+refs/remotes/*:refs/remotes/*")
        if self._source_has_ref("HEAD"):
            refspecs.append(f"+HEAD:{HEAD}")
        self._fetch("--prune", "--", self.address, *refspecs)

    def fetch_pull(self, number: int) -> None:
        ref = f"refs/pull/{number}/head"
        if not self._source_has_ref(ref):
            raise InputError(
                f"{self.name} has no pull request {number}.",
                "Check the number. A clone has no pull requests: give --repo the URL instead.",
            )
        self._fetch("--", self.address, f"+{ref}:{ref}")

    def fetch_commit(self, commit: str) -> bool:
        """Fetch a commit by its hash, even if no branch or tag contains it.

        Return False if the source repository does not have the commit.
        """
        try:
            self._fetch("--", self.address, f"{commit}:refs/lab/kept/{commit}")
        except MachineError as error:
            if re.search("not our ref|unadvertised object|couldn't find remote ref", error.message):
                return False
            raise
        return self.has(commit)

    @contextmanager
    def writing(self) -> Iterator[Git]:
        """Lock the mirror against other lab processes, create it if needed, and yield its `Git`."""
        folder = self.git.folder
        folder.parent.mkdir(parents=True, exist_ok=True)
        with state.locked(self._home, f"git-{folder.stem}", f"fetching {self.name}"):
            if folder.exists() and "sha256" in (folder / "config").read_text():
                # Older lab releases used git's default hash, and a SHA-256 mirror cannot fetch
                # TVM's SHA-1 history.
                shutil.rmtree(folder)
            if not folder.exists():
                self._create()
            # Any git lock file that exists here was left by a lab process that was killed.
            for stale in [*folder.glob("*.lock"), *folder.glob("refs/**/*.lock")]:
                stale.unlink(missing_ok=True)
            yield self.git
            state.mark_used(folder)

    def _create(self) -> None:
        """Create the mirror with SHA-1 hashes and file-based refs, whatever git's defaults are."""
        draft = self.git.folder.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        init = ("init", "--quiet", "--bare", "--template=", "--object-format=sha1", str(draft))
        Git(draft.parent)(*init, variables={"GIT_DEFAULT_REF_FORMAT": "files"})
        draft.rename(self.git.folder)

    def _source_has_ref(self, ref: str) -> bool:
        """Return whether the source repository has `ref`, according to `git ls-remote`."""
        with self.writing() as git:
            try:
                listed = git("ls-remote", "--", self.address, ref, timeout=CONNECT_TIMEOUT_SECONDS)
            except GitError as error:
                raise self._explain_error(error) from None
        return ref in listed.split()

    def _fetch(self, *args: str) -> None:
        with self.writing() as git:
            options = ["--quiet", "--no-tags", "--no-recurse-submodules", "--update-shallow"]
            if (git.folder / "shallow").exists():
                options.append("--unshallow")  # The source may have been deepened since.
            try:
                git("fetch", *options, *args)
            except GitError as error:
                raise self._explain_error(error) from None

    def _explain_error(self, error: GitError) -> LabError:
        """Convert a failure to read the source repository into an error with advice."""
        if "mismatched algorithms" in error.message:
            return InputError(
                f"{self.name} names its commits by SHA-256, and TVM's history has SHA-1.",
                "Give --repo a clone of TVM, or make it with `git init --object-format=sha1`.",
            )
        if is_disk_full(error):
            return MachineError(f"The disk filled up while copying {self.name}.", f"{FREE_SPACE}.")
        if self.local:
            return GitError(
                f"Cannot read the clone at {self.name}: {error}",
                "Check it with `git fsck`. A partial clone (--filter) lacks files that lab needs.",
            )
        return NetworkError(
            f"{self.name} is out of reach: {error}",
            "Check the network and the proxy, or pass --repo with a local clone or a mirror. "
            "With --offline, lab uses what it has fetched before.",
        )
