"""Loads one of TVM's own test files from git history as a case."""

from dataclasses import replace

from lab import progress
from lab.case.model import Case
from lab.case.script import case_in_tree
from lab.case.tests import in_tvm_tests, with_test
from lab.errors import InputError
from lab.project.repository import Repository
from lab.settings import Settings


def case_from_history(target: Case, settings: Settings, ref: str) -> Case:
    """Return a case with the test file that `target` names, as it is in the TVM commit `ref`.

    The test stays the same whichever TVM then runs it.
    """
    repository = Repository.for_refs(settings, ref)
    commit, name = repository.resolve(ref).hash, in_tvm_tests(target.path) or ""

    def read(path: str) -> bytes | None:
        text = repository.read(commit, path)
        return None if text is None else f"{text}\n".encode()

    if read(name) is None:
        raise InputError(
            f"{name} is neither on this disk nor in TVM {ref}.",
            "Check the path, or name a TVM that has it with --test-from.",
        )
    progress.notice(f"{name} is taken from TVM {commit[:10]}.")
    case = with_test(case_in_tree(target.path, name, read), target.spec.test)
    return replace(case, flags=("--test-from", commit))
