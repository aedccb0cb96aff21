"""Run git commands. No other module starts git."""

import contextlib
import os
import re
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from lab.errors import MachineError
from lab.text import decode_output, redact

_SETTINGS = (
    # Garbage collection must not delete commits that were fetched by hash or made from a checkout's
    # edits.
    "gc.auto=0",
    "maintenance.auto=false",
    # These features are disabled because they could run a program or write inside a user's clone.
    "core.fsmonitor=false",
    f"core.hooksPath={os.devnull}",
    "protocol.ext.allow=never",
    "log.showSignature=false",
    # A transfer that stalls for a minute has failed.
    "http.lowSpeedLimit=100",
    "http.lowSpeedTime=60",
)
_VARIABLES = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",  # Otherwise `git status` rewrites the index that it reads.
    "GIT_NO_LAZY_FETCH": "1",
    "LC_ALL": "C",
}
# These variables are removed: when a git hook starts lab, they refer to the hook's repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")


class GitError(MachineError):
    kind = "git"


@dataclass(frozen=True)
class Git:
    """Runs git commands in one folder.

    Callers must put untrusted arguments after `--end-of-options` or `--`, so that git cannot take
    them for options.
    """

    folder: Path

    def __call__(
        self,
        *args: str,
        stdin: str = "",
        variables: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> str:
        """Run a git command and return its output. Raise GitError if it fails or times out."""
        with self.start(*args, variables=variables) as process:
            try:
                out, err = process.communicate(os.fsencode(stdin), timeout)
            except subprocess.TimeoutExpired:
                raise GitError(f"no answer within {timeout:g} s") from None
        if process.returncode:
            raise GitError(_error_line(err) or f"git {args[0]} exited with {process.returncode}")
        return os.fsdecode(out)

    def ask(self, *args: str) -> str | None:
        """Run a git command and return its stripped output, or None if the command fails.

        Use this for queries where failure means that the thing asked for does not exist.
        """
        with self.start(*args) as process:
            out, _ = process.communicate()
        return None if process.returncode else os.fsdecode(out).strip()

    def commit_named(self, name: str) -> str | None:
        """Return the full hash of the commit that `name` refers to, or None if there is none."""
        # This takes two steps, because appending `^{commit}` would change the meaning of `:/text`.
        found = self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", name)
        if found is None or found.startswith("^"):
            return None
        return self.ask("rev-parse", "--verify", "--quiet", f"{found}^{{commit}}")

    @contextlib.contextmanager
    def blobs(self) -> Iterator[Callable[[str], bytes | None]]:
        """Yield a function that reads blobs by name, all through a single git process.

        The function returns None for a blob that is missing or truncated.
        """
        with self.start("cat-file", "--batch") as reader:

            def read(name: str) -> bytes | None:
                assert reader.stdin and reader.stdout
                reader.stdin.write(os.fsencode(f"{name}\n"))
                reader.stdin.flush()
                if not (size := reader.stdout.readline().rpartition(b" ")[2].strip()).isdigit():
                    return None
                content = reader.stdout.read(int(size) + 1)[:-1]
                return content if len(content) == int(size) else None

            yield read

    @contextlib.contextmanager
    def start(
        self, *args: str, variables: Mapping[str, str] | None = None
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Start git with lab's settings, yield the process, and stop it when the block ends."""
        inherited = {
            name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES
        }
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        if (self.folder / "HEAD").is_file() and (self.folder / "objects").is_dir():
            # From version 3.0, git uses a bare repository only if it is named explicitly.
            settings.append("--git-dir=.")
        try:
            process = subprocess.Popen(
                ["git", "-C", str(self.folder), *settings, *args],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**inherited, **_VARIABLES, **(variables or {})},
                start_new_session=True,
            )
        except FileNotFoundError:
            raise MachineError("git is not installed.", "Install git 2.31 or later.") from None
        with process:
            try:
                yield process
            finally:
                if process.poll() is None:
                    # The whole process group is signalled, because git's transport is a child
                    # process that would otherwise outlive git.
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGTERM)


def _error_line(stderr: bytes) -> str:
    """Return the most relevant line of git's error output, with credentials redacted."""
    lines = redact(decode_output(stderr)).strip().splitlines()
    errors = [line for line in lines if line.startswith(("fatal:", "error:", "ssh:"))]
    return re.sub(r"^(fatal|error): ", "", (errors or lines or [""])[0])
