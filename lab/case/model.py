"""The schema of `case.toml`, and the `Case` that results from loading one."""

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
from lab.case.fields import Device, Model, Origin, OutcomeKind, Verdict, optional_field

DEFAULT_VARIANT = "default"


def package_name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


class Pins(Model):
    """The versions and build options that a case or the user asks for.

    Anything that is not pinned resolves to the version that was current on `date`.
    """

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
    conda: tuple[fields.CondaSpec, ...] = Field((), description="Extra conda-forge packages.")
    torch_from: Literal["pypi"] | None = Field(
        None, description="Install torch from PyPI even when a CPU-only build would be enough."
    )

    @property
    def tools(self) -> dict[str, str]:
        """Return the version of each pinned tool, keyed by the name of its pin."""
        python = None if self.python == "3" else self.python  # In a report, "3" means any Python.
        versions = {"python": python, "compiler": self.compiler, "llvm": self.llvm}
        versions |= {"cmake": self.cmake, "cuda": self.cuda}
        return {name: version for name, version in versions.items() if version}

    def overlaid(self, overrides: "Pins") -> "Pins":
        """Return these pins with every pin that is set in `overrides` taking precedence.

        Packages and CMake options are merged by name, and the conda lists are joined.
        """
        changes = {name: value for name, value in overrides if value}
        packages = {package_name(spec): spec for spec in (*self.packages, *overrides.packages)}
        changes["packages"] = tuple(packages.values())
        changes["conda"] = tuple(dict.fromkeys((*self.conda, *overrides.conda)))
        changes["cmake_options"] = {**self.cmake_options, **overrides.cmake_options}
        return self.replace(**changes)


class Signature(Model):
    """A description of the reported failure, which runs are matched against.

    A run reproduces the failure only if it matches every field that is set.
    """

    kind: OutcomeKind | None = None
    type: fields.TypeNames | None = Field(
        None, description="The exception's class or the signal's name, or a list of either."
    )
    message: fields.Pattern | None = Field(
        None, description="A regular expression to search for in the error message."
    )
    output: fields.Pattern | None = Field(
        None, description="A regular expression to search for in everything the run printed."
    )
    frames: tuple[str, ...] = Field(
        (), description="Functions that must be on the stack, outermost first."
    )
    statement: str | None = Field(None, description="The script's statement that fails.")
    callers: tuple[str, ...] = optional_field(
        (), "The script's statements that lead to the failing one."
    )
    test: str | None = optional_field(None, "The test that fails, as in Class::test_name[1].")
    origin: Origin | None = optional_field(
        None, "Where the failure occurs, if it is not an uncaught one in the main thread."
    )
    guess: bool = Field(
        False, description="The signature was inferred from a report, and no run has matched it."
    )

    @property
    def types(self) -> tuple[str, ...]:
        """Return the exception or signal names that `type` allows, without module prefixes."""
        names = (self.type,) if isinstance(self.type, str) else self.type or ()
        return tuple(name.rpartition(".")[2] for name in names)

    def matches_test(self, test: str | None) -> bool:
        """Return whether the test ID `test` is covered by the signature's `test` field.

        A function's name covers all its parametrisations, and a class's name all its tests.
        """
        wanted = re.sub(r"^[^:\[]*\.py::", "", self.test or "")
        return bool(re.search(rf"(^|::){re.escape(wanted)}($|\[|::| )", test or ""))

    @model_validator(mode="after")
    def _is_specific_enough(self) -> Self:
        if not any(value for name, value in self if name != "guess"):
            raise ValueError("it is empty and would match anything; give a type or a message")
        if self.kind == "ok" and not self.output:
            raise ValueError("kind `ok` needs `output`, or every pass would be the failure")
        return self


class Reported(Model):
    """What a bug report says of its script's run. A case with no signature is compared with it."""

    output: tuple[str, ...] = Field((), description="Lines that are shown as the script's output.")
    values: tuple[str, ...] = Field((), description="Results that the reporter's sentences give.")
    expected: tuple[str, ...] = Field((), description="Lines and values that would be right.")
    text: tuple[str, ...] = Field((), description="The lines in which an error may be quoted.")
    alarm: str | None = Field(None, description="What the script prints only if it sees the bug.")
    has_checks: bool = Field(False, description="The script checks its own result.")
    is_random: bool = Field(False, description="The script's inputs differ from run to run.")


class Deviation(Model):
    """A recorded difference between a pin and what was used instead, with the reason."""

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
    """The TVM, date and environment in which the case last reproduced its failure."""

    tvm: str
    date: datetime.date
    where: str


class Attachment(Model):
    """An extra file that the script needs. The case is skipped while the file is missing."""

    file: fields.CasePath
    source: str = Field(description="Where to get the file.")


class RunLimits(Model):
    """The time and memory that one run of the script may use."""

    timeout: float | None = Field(None, gt=0, allow_inf_nan=False, description="In seconds.")
    memory: fields.Memory | None = None


class Variant(Model):
    """A named alternative inside a case, such as another script or other pins.

    Fields that a variant leaves out are inherited from the case.
    """

    description: str | None = None
    script: fields.CasePath | None = None
    test: fields.Word | None = optional_field(None)
    arguments: tuple[fields.Word, ...] | None = optional_field(None)
    env: dict[fields.VariableName, fields.Word] = optional_field({})
    device: Device | None = None
    expect: Verdict | None = None
    applies_from: fields.ReleaseName | None = Field(
        None,
        description="Makes the variant a port to newer TVM, which lab selects automatically for "
        "this release and later ones.",
    )
    stand_in: bool = Field(
        False, description="The variant only approximates the report, so cannot confirm it."
    )
    without_needs: bool = optional_field(
        False, "Run this variant instead of the case while a file under `needs` is missing."
    )
    pins: Pins = Field(default_factory=Pins)
    signature: Signature | None = None
    needs: tuple[Attachment, ...] | None = None
    deviations: tuple[Deviation, ...] = ()


class CaseFile(Model):
    """The content of `case.toml`."""

    format: Literal[1] = 1
    title: str
    report: str | None = Field(None, description="The URL of the bug report.")
    description: str | None = None
    script: fields.CasePath = "repro.py"
    model: Literal["model.onnx"] | None = optional_field(
        None, "An ONNX model for lab's own script to compile, run and compare with onnxruntime."
    )
    test: fields.Word | None = optional_field(None, "Run only this test of the script.")
    arguments: tuple[fields.Word, ...] = optional_field((), "The script's command-line arguments.")
    env: dict[fields.VariableName, fields.Word] = optional_field(
        {}, "Environment variables for the script."
    )
    needs_env: tuple[fields.VariableName, ...] = optional_field(
        (), "Variables that must be given with --env, since their values are private."
    )
    device: Device = "cpu"
    expect: Verdict | None = Field(
        None,
        description="The verdict expected with the case's own pins. The default is `reproduced` "
        "if the case has a signature.",
    )
    pins: Pins = Field(default_factory=Pins)
    limits: RunLimits = Field(default_factory=RunLimits)
    signature: Signature | None = None
    reported: Reported | None = optional_field(None)
    fix: Fix | None = None
    confirmed: Confirmation | None = None
    needs: tuple[Attachment, ...] = ()
    deviations: tuple[Deviation, ...] = ()
    variants: dict[fields.Name, Variant] = {}

    @model_validator(mode="after")
    def _default_is_reserved(self) -> Self:
        if DEFAULT_VARIANT in self.variants:
            raise ValueError(
                f"a variant cannot be named `{DEFAULT_VARIANT}`, which means the case itself"
            )
        return self


@dataclass(frozen=True)
class Case:
    """A script together with its files, pins and signature, loaded and ready to run.

    A bare script or an ONNX model is also loaded as a case, although it has no case folder.
    """

    name: str
    path: Path  # its folder, or the script or model that it was made from
    spec: CaseFile
    # The files that are copied into each run, by relative path. Storing the content as bytes lets a
    # case be sent to another machine, or exist only in memory.
    files: dict[str, Path | bytes] = field(default_factory=dict)
    bundled: bool = False
    links: dict[str, str] = field(default_factory=dict)  # symlink -> target inside the case
    folders: Sequence[str] = ()  # empty folders to create in each run
    flags: tuple[str, ...] = ()  # the command-line options that extended the case, without secrets
    private_env: tuple[str, ...] = ()  # the variables in `spec.env` whose values must stay secret

    @property
    def home(self) -> Path:
        """Return the folder on the user's disk that the script was written to run in."""
        return self.path if self.path.is_dir() else self.path.parent

    @property
    def size(self) -> int:
        return sum(
            len(x) if isinstance(x, bytes) else x.stat().st_size for x in self.files.values()
        )

    @property
    def hashes(self) -> dict[str, str]:
        return {name: hashlib.sha256(self.read(name)).hexdigest() for name in self.files}

    def is_left_behind(self, name: str) -> bool:
        """Return whether the path `name` exists on the user's disk but is not part of the case."""
        if any(Path(included).is_relative_to(name) for included in (*self.files, *self.folders)):
            return False
        return any(os.path.exists(os.path.join(root, name)) for root in (self.home, "."))

    def read(self, name: str) -> bytes:
        content = self.files[name]
        return content if isinstance(content, bytes) else content.read_bytes()
