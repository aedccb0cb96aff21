"""Locks, which record the exact package files that pins resolved to, and their file format.

A lock stores names and hashes but no URLs.
"""

import datetime
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

from packaging.requirements import Requirement
from pydantic import Field, ValidationError

from lab import state
from lab.case import fields
from lab.case.fields import Model
from lab.case.load import explain
from lab.case.model import Deviation
from lab.errors import InputError

FileName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.+!-]*$")]


class Artifact(Model):
    """One package file from the Python index or, if `subdir` is set, from conda-forge."""

    name: FileName
    version: FileName
    filename: FileName
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    size: int = 0
    subdir: Literal["linux-64", "noarch"] | None = None


class LockRequest(Model):
    """All the inputs from which a lock is resolved.

    A stored lock is reused only for a request that `Lock.fits` accepts.
    """

    python: fields.Version
    conda: tuple[fields.CondaSpec, ...]  # the toolchain's packages other than Python
    packages: tuple[fields.Package, ...]
    date: datetime.date
    tvm_wheel: fields.ReleaseName | None = None
    cpu_torch: bool = True
    cuda: fields.Version | None = None
    # The names in `packages` whose pinned versions may be replaced if they cannot be met. Each
    # replacement is recorded as a deviation.
    negotiable: tuple[str, ...] = ()
    # Upper bounds that exclude package versions which this TVM cannot use. A ceiling does not cause
    # its package to be installed.
    ceilings: tuple[fields.Package, ...] = fields.optional_field(())


class Lock(Model):
    """The exact toolchain, package and TVM files that a `LockRequest` resolved to."""

    request: LockRequest
    base: fields.Image | None = None  # name@digest, once `lab lock` has seen the digest
    toolchain_specs: tuple[fields.CondaSpec, ...]
    toolchain: tuple[Artifact, ...]
    packages: tuple[Artifact, ...]
    tvm: tuple[Artifact, ...] = ()  # the wheel and its apache-tvm-ffi; empty for a source build
    deviations: tuple[Deviation, ...] = ()

    @property
    def compiler(self) -> str | None:
        """The version of g++."""
        return self.version_of("gxx_impl_linux-64")

    def pins_base(self, image: str) -> bool:
        """Return whether this lock records a digest for the base image named `image`."""
        return self.base is not None and self.base.startswith(f"{image}@")

    def fits(self, request: LockRequest) -> bool:
        """Return whether this lock can be reused for `request`.

        It can if it was resolved from the same request, or from a request that only lacks some
        ceilings which the locked versions satisfy anyway.
        """
        if self.request == request:
            return True
        # Locks written by lab 0.1 pin synr in `packages`, whereas requests limit it with a ceiling.
        packages = tuple("synr" if p.startswith("synr==") else p for p in self.request.packages)
        same = {
            "packages": packages if packages == request.packages else self.request.packages,
            "negotiable": self.request.negotiable or request.negotiable,
            "ceilings": request.ceilings,
        }
        is_looser = set(self.request.ceilings) <= set(request.ceilings)
        return (
            is_looser
            and self.request.replace(**same) == request
            and all(map(self.meets, request.ceilings))
        )

    def meets(self, ceiling: str) -> bool:
        """Return whether the locked version of a package satisfies `ceiling`, or none is locked."""
        wanted = Requirement(ceiling)
        own = (file.version for file in self.packages if file.name == wanted.name)
        return all(wanted.specifier.contains(version, prereleases=True) for version in own)

    def version_of(self, name: str) -> str | None:
        everything = (*self.tvm, *self.packages, *self.toolchain)
        return next((file.version for file in everything if file.name == name), None)


def read_locks(path: Path) -> list[Lock]:
    """Return the locks in a case's lock file, or an empty list if the file does not exist."""
    if not path.exists():
        return []
    document = state.read_json(path)
    problem = "it is not a lock file"
    if document and isinstance(document.get("locks"), list):
        try:
            return [Lock.model_validate(lock) for lock in document["locks"]]
        except ValidationError as error:
            location, message = explain(error)
            problem = f"{'.'.join(map(str, location))}: {message}"
    raise InputError(
        f"{path} is damaged: {problem}.", "Restore it, or delete it and run `lab lock`."
    )


def write_locks(path: Path, locks: Iterable[Lock]) -> None:
    """Write a lock file as JSON with one package per line, so that diffs are easy to read."""

    def member(name: str, value: object) -> str:
        if name in ("toolchain", "packages", "tvm") and isinstance(value, list) and value:
            return f'  "{name}": [\n' + ",\n".join(f"   {json.dumps(v)}" for v in value) + "\n  ]"
        return f'  "{name}": {json.dumps(value)}'

    documents = (lock.model_dump(mode="json", exclude_none=True) for lock in locks)
    bodies = (",\n".join(member(*item) for item in document.items()) for document in documents)
    listed = ",\n".join(f" {{\n{body}\n }}" for body in bodies)
    state.write_atomic(path, f'{{"format": {state.FORMAT}, "locks": [\n{listed}\n]}}\n')
