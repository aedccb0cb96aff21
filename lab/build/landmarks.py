"""The commits that everyone prefers, so that different bisects and archives share builds."""

from lab.project.repository import Repository


def depth(repository: Repository, commit: str) -> int:
    """Its place on its first-parent line, from 1. `prebuild --every N` takes the multiples of N."""
    return int(repository.mirror.git("rev-list", "--count", "--first-parent", commit, "--"))
