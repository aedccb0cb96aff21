"""What `case.toml` holds, and a case as lab sees it once it is loaded."""

import datetime
import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from pydantic import Field, model_validator

from lab.case import fields
from lab.case.fields import Device, Model, Origin, OutcomeKind, Verdict, added

DEFAULT_VARIANT = "default"


def package_name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


class Pins(Model):
    """What the environment must hold. Whatever is left open resolves as of `date`."""

    tvm: fields.Ref | None = None
    date: datetime.date | None = None
    base: fields.Image | None = None
    python: fields.Version | None = None
    compiler: fields.Version | None = Field(None, description="The version of g++.")
    llvm: fields.Version | None = None
    llvm_link: Literal["shared", "static", "static-hidden"] | None = None
    cmake: fields.Version | None = None
    cmake_options: dict[fields.CMakeName, fields.CMakeValue] = {}
    cuda: fields.Version | None = None
    packages: tuple[fields.Package, ...] = ()
    conda: tuple[fields.CondaSpec, ...] = Field((), description="More conda-forge packages.")
    torch_from: Literal["pypi"] | None = Field(
        None, description="Take PyPI's own torch even where a CPU build would do."
    )

    @property
    def tools(self) -> dict[str, str]:
        """The versions of the tools that are pinned, by the name of each pin."""
        python = None if self.python == "3" else self.python  # Reports say so, and mean any.
        versions = {"python": python, "compiler": self.compiler, "llvm": self.llvm}
        versions |= {"cmake": self.cmake, "cuda": self.cuda}
        return {name: version for name, version in versions.items() if version}

    def overlaid(self, over: "Pins") -> "Pins":
        """These pins, with those that `over` sets. Packages and options merge by name."""
        changes = {name: value for name, value in over if value}
        packages = {package_name(spec): spec for spec in (*self.packages, *over.packages)}
        changes["packages"] = tuple(packages.values())
        changes["conda"] = tuple(dict.fromkeys((*self.conda, *over.conda)))
        changes["cmake_options"] = {**self.cmake_options, **over.cmake_options}
        return self.replace(**changes)


class Signature(Model):
    """The reported failure. Every part that is present must match."""

    kind: OutcomeKind | None = None
    type: fields.TypeNames | None = Field(
        None, description="The exception's class or the signal's name, or a list of either."
    )
    message: fields.Pattern | None = Field(None, description="Searched in the message.")
    output: fields.Pattern | None = Field(None, description="Searched in all that was printed.")
    frames: tuple[str, ...] = Field((), description="Function names, outermost first.")
    statement: str | None = Field(None, description="The script's statement that fails.")
    callers: tuple[str, ...] = added((), "Statements of the script that lead to that one.")
    test: str | None = added(None, "The test that fails, as in Class::test_name[1].")
    origin: Origin | None = added(None, "Where it fails, if the main thread never sees it.")
    guess: bool = Field(False, description="Read from a report, and not yet seen to match.")

    @property
    def types(self) -> tuple[str, ...]:
        """The names that `type` allows, without their modules."""
        names = (self.type,) if isinstance(self.type, str) else self.type or ()
        return tuple(name.rpartition(".")[2] for name in names)

    def names_test(self, test: str | None) -> bool:
        """A name stands for all of its parameters, and a class for all of its tests."""
        wanted = re.sub(r"^[^:\[]*\.py::", "", self.test or "")
        return bool(re.search(rf"(^|::){re.escape(wanted)}($|\[|::| )", test or ""))

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not any(value for name, value in self if name != "guess"):
            raise ValueError("it is empty and would match anything; give a type or a message")
        if self.kind == "ok" and not self.output:
            raise ValueError("kind `ok` needs `output`, or every pass would be the failure")
        return self


class Deviation(Model):
    """A pin that could not be met, and what stands in for it."""

    pin: str
    wanted: str
    used: str
    reason: str

    @classmethod
    def of(cls, pin: str, wanted: object, used: object, reason: str) -> Self:
        return cls(pin=pin, wanted=str(wanted), used=str(used), reason=reason)

    def __str__(self) -> str:
        return f"{self.pin}: {self.used} instead of {self.wanted}. {self.reason}"


class Fix(Model):
    """The first release or commit known to have the fix."""

    release: fields.ReleaseName | None = None
    commit: fields.CommitHash | None = None
    link: str | None = None


class Confirmation(Model):
    """Where the case was last seen to reproduce."""

    tvm: str
    date: datetime.date
    where: str


class Attachment(Model):
    """A file that the script needs. Without it the case is skipped."""

    file: fields.CasePath
    source: str = Field(description="Where to get it.")


class RunLimits(Model):
    timeout: float | None = Field(None, gt=0, allow_inf_nan=False, description="Seconds.")
    memory: fields.Memory | None = None


class Variant(Model):
    """Another script or other pins. What it leaves out, it takes from the case."""

    description: str | None = None
    script: fields.CasePath | None = None
    test: fields.Word | None = added(None)
    arguments: tuple[fields.Word, ...] | None = added(None)
    env: dict[fields.VariableName, fields.Word] = added({})
    device: Device | None = None
    expect: Verdict | None = None
    applies_from: fields.ReleaseName | None = Field(
        None, description="Makes this a port, chosen by itself from this version of TVM on."
    )
    stand_in: bool = Field(False, description="It only resembles the report, and confirms nothing.")
    without_needs: bool = added(
        False, "It runs in the case's place while a needed file is missing."
    )
    pins: Pins = Field(default_factory=Pins)
    signature: Signature | None = None
    needs: tuple[Attachment, ...] | None = None
    deviations: tuple[Deviation, ...] = ()


class CaseFile(Model):
    """The content of `case.toml`."""

    format: Literal[1] = 1
    title: str
    report: str | None = Field(None, description="The address of the report.")
    description: str | None = None
    script: fields.CasePath = "repro.py"
    model: Literal["model.onnx"] | None = added(
        None, "Makes the case a model, which lab's own script compiles, runs and compares."
    )
    test: fields.Word | None = added(None, "The one test of the script to run.")
    arguments: tuple[fields.Word, ...] = added((), "The script's command line.")
    env: dict[fields.VariableName, fields.Word] = added({}, "Variables to set for the script.")
    needs_env: tuple[fields.VariableName, ...] = added(
        (), "Variables that must be given with --env, since their values are private."
    )
    device: Device = "cpu"
    expect: Verdict | None = Field(
        None, description="The verdict at the case's own pins; `reproduced` if it has a signature."
    )
    pins: Pins = Field(default_factory=Pins)
    limits: RunLimits = Field(default_factory=RunLimits)
    signature: Signature | None = None
    fix: Fix | None = None
    confirmed: Confirmation | None = None
    needs: tuple[Attachment, ...] = ()
    deviations: tuple[Deviation, ...] = ()
    variants: dict[fields.Name, Variant] = {}

    @model_validator(mode="after")
    def _default_is_reserved(self) -> Self:
        if DEFAULT_VARIANT in self.variants:
            raise ValueError(f"a variant cannot be named `{DEFAULT_VARIANT}`: that is the case")
        return self


@dataclass(frozen=True)
class Case:
    """A loaded case. A bare script or a model is one too, with no folder."""

    name: str
    path: Path  # its folder, or the script or model that it was made from
    spec: CaseFile
    # What a run gets a copy of, by name. Bytes let a case travel, or exist only in memory.
    files: dict[str, Path | bytes] = field(default_factory=dict)
    bundled: bool = False
    links: dict[str, str] = field(default_factory=dict)  # name: where it points, within the case
    folders: Sequence[str] = ()  # the empty ones
    flags: tuple[str, ...] = ()  # the words of the command line that added to it, less secrets
    private_env: tuple[str, ...] = ()  # the variables in `spec.env` whose values others may not see

    @property
    def home(self) -> Path:
        """The folder on the user's disk that its script was written to run in."""
        return self.path if self.path.is_dir() else self.path.parent

    @property
    def size(self) -> int:
        return sum(
            len(x) if isinstance(x, bytes) else x.stat().st_size for x in self.files.values()
        )

    @property
    def hashes(self) -> dict[str, str]:
        return {name: hashlib.sha256(self.read(name)).hexdigest() for name in self.files}

    def left_behind(self, name: str) -> bool:
        """Whether the user has this file, and a run does not."""
        if any(Path(held).is_relative_to(name) for held in (*self.files, *self.folders)):
            return False
        return any(os.path.exists(os.path.join(root, name)) for root in (self.home, "."))

    def read(self, name: str) -> bytes:
        content = self.files[name]
        return content if isinstance(content, bytes) else content.read_bytes()
