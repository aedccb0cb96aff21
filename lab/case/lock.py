"""Pins resolved to exact files with their hashes. A lock holds no address."""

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
    """One file of the Python index or, with a `subdir`, of conda-forge."""

    name: FileName
    version: FileName
    filename: FileName
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    size: int = 0
    subdir: Literal["linux-64", "noarch"] | None = None


class LockRequest(Model):
    """Everything that decides a lock. A stored lock is used only if it `fits`."""

    python: fields.Version
    conda: tuple[fields.CondaSpec, ...]  # the rest of the toolchain
    packages: tuple[fields.Package, ...]
    date: datetime.date
    tvm_wheel: fields.ReleaseName | None = None
    cpu_torch: bool = True
    cuda: fields.Version | None = None
    # Names in `packages` whose versions may give way, as deviations, if they cannot be met.
    negotiable: tuple[str, ...] = ()
    # Bounds on packages that this TVM cannot take. They install nothing.
    ceilings: tuple[fields.Package, ...] = fields.added(())


class Lock(Model):
    request: LockRequest
    base: fields.Image | None = None  # name@digest, once `lab lock` has seen the digest
    toolchain_specs: tuple[fields.CondaSpec, ...]
    toolchain: tuple[Artifact, ...]
    packages: tuple[Artifact, ...]
    tvm: tuple[Artifact, ...] = ()  # the wheel and its apache-tvm-ffi; empty for a source build
    deviations: tuple[Deviation, ...] = ()

    def pins_base(self, image: str) -> bool:
        """The digest holds for as long as the case names the same image."""
        return self.base is not None and self.base.startswith(f"{image}@")

    def fits(self, request: LockRequest) -> bool:
        """It was made for this request, or for one that differs only in bounds that it meets."""
        if self.request == request:
            return True
        # Release 0.1 had the tree's synr among the packages, where it is now a ceiling.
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
        wanted = Requirement(ceiling)
        own = (file.version for file in self.packages if file.name == wanted.name)
        return all(wanted.specifier.contains(version, prereleases=True) for version in own)

    def version_of(self, name: str) -> str | None:
        everything = (*self.tvm, *self.packages, *self.toolchain)
        return next((file.version for file in everything if file.name == name), None)


def read_locks(path: Path) -> list[Lock]:
    """The locks in a case's lock file; none if there is no such file."""
    if not path.exists():
        return []
    document = state.read_json(path)
    problem = "it is not a lock file"
    if document and isinstance(document.get("locks"), list):
        try:
            return [Lock.model_validate(lock) for lock in document["locks"]]
        except ValidationError as error:
            place, wording = explain(error)
            problem = f"{'.'.join(map(str, place))}: {wording}"
    raise InputError(
        f"{path} is damaged: {problem}.", "Restore it, or delete it and run `lab lock`."
    )


def write_locks(path: Path, locks: Iterable[Lock]) -> None:
    """One file to a line, so that a change of lock reads well in a diff."""

    def member(name: str, value: object) -> str:
        if name in ("toolchain", "packages", "tvm") and isinstance(value, list) and value:
            return f'  "{name}": [\n' + ",\n".join(f"   {json.dumps(v)}" for v in value) + "\n  ]"
        return f'  "{name}": {json.dumps(value)}'

    documents = (lock.model_dump(mode="json", exclude_none=True) for lock in locks)
    bodies = (",\n".join(member(*item) for item in document.items()) for document in documents)
    listed = ",\n".join(f" {{\n{body}\n }}" for body in bodies)
    state.write_atomic(path, f'{{"format": {state.FORMAT}, "locks": [\n{listed}\n]}}\n')
