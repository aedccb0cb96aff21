"""Plan the environment of a TVM that is installed from a release wheel."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from lab.case.lock import Lock, LockRequest
from lab.case.model import Deviation, Fix, Pins, package_name
from lab.environment import cuda
from lab.environment.constraints import Constraints, Requirements
from lab.environment.overlay import Overlay
from lab.environment.spec import EnvironmentSpec
from lab.errors import ConflictError
from lab.project import quirks
from lab.project.releases import PROJECT, Wheel, wheel_table

# Linking against the oldest glibc lets the libraries that TVM exports load on any base image.
_SYSROOT = "sysroot_linux-64=2.17"


@dataclass(frozen=True)
class WheelTvm:
    """A TVM release installed from its wheel. `SourceTvm` is the counterpart for commits."""

    is_wheel = True
    wheel: Wheel
    deviations: tuple[Deviation, ...] = ()
    # The Python code of another commit that has the same native files as the wheel.
    overlay: Overlay | None = None

    @property
    def ref(self) -> str:
        return (self.overlay and self.overlay.commit) or str(self.version)

    @property
    def version(self) -> Version:
        return self.wheel.version

    @property
    def date(self) -> datetime.date:
        return self.wheel.uploaded

    def is_same(self, ref: str) -> bool:
        """Return whether `ref`, a case's pin, names this release."""
        try:
            return Version(ref) == self.version and self.overlay is None
        except InvalidVersion:
            return False

    def has_fix(self, fix: Fix) -> bool:
        return fix.release is not None and Version(fix.release) <= self.version

    def requirements(self, constraints: Constraints) -> Requirements:
        """Return the lock request for this wheel under the given pins, with any deviations."""
        pins, defaults = constraints.pins, wheel_table()
        python, deviations = self._python(constraints)
        toolkit = pins.cuda or (defaults["cuda"] if constraints.device == "gpu" else None)
        compiler = defaults["compiler"]
        packages = [spec for spec in pins.packages if package_name(spec) != PROJECT]
        if toolkit:
            compiler = cuda.host_compiler(toolkit, compiler)
            packages.append(f"{cuda.WHEEL_RUNTIME}=={defaults['cuda'].partition('.')[0]}.*")
        conda = [f"gxx_impl_linux-64={pins.compiler or compiler}", _SYSROOT, *pins.conda]
        request = LockRequest(
            python=python,
            conda=(*conda, *(cuda.toolkit_specs(toolkit) if toolkit else ())),
            packages=tuple(sorted(packages)),
            date=pins.date or self.wheel.uploaded,
            tvm_wheel=str(self.version),
            cpu_torch=pins.torch_from is None and constraints.device == "cpu",
            cuda=toolkit,
            negotiable=constraints.negotiable,
        )
        return Requirements(request, (*deviations, *self._ignored_pins(pins)))

    def spec(self, base: str, lock: Lock, pins: Pins) -> EnvironmentSpec:
        names = [
            "torch" if f.name == "pytorch" else f.name for f in (*lock.packages, *lock.toolchain)
        ]
        variables = quirks.wheel_variables(names)
        return EnvironmentSpec(base, lock, self.wheel, variables=variables, overlay=self.overlay)

    def _python(self, constraints: Constraints) -> tuple[str, list[Deviation]]:
        """Return the Python version to use, with a deviation if the wheel rejects the pin."""
        wanted, default = constraints.pins.python, wheel_table()["python"]
        needs = self.wheel.requires_python
        if wanted in (None, "3") or SpecifierSet(needs).contains(str(wanted)):
            return default if wanted in (None, "3") else wanted, []
        reason = f"TVM {self.version} needs Python {needs}."
        if constraints.binding.python:
            raise ConflictError(
                f"Python is pinned to {wanted}, but {reason}", "Change one of them."
            )
        return default, [Deviation.of("python", wanted, default, reason)]

    def _ignored_pins(self, pins: Pins) -> Iterator[Deviation]:
        """Yield a deviation for each pin that a prebuilt wheel cannot follow, such as LLVM's."""
        options = " ".join(f"{name}={value}" for name, value in pins.cmake_options.items())
        named = next((spec for spec in pins.packages if package_name(spec) == PROJECT), PROJECT)
        asked = {
            "llvm": pins.llvm,
            "llvm_link": pins.llvm_link,
            "cmake": pins.cmake,
            "cmake_options": options,
        }
        reason = "A wheel is already built; give a commit as --tvm to build TVM with it."
        for pin, wanted in asked.items():
            if wanted:
                yield Deviation.of(pin, wanted, "the wheel's own", reason)
        if not SpecifierSet(named[len(PROJECT) :].rpartition("]")[2]).contains(self.version, True):
            yield Deviation.of(PROJECT, named, self.version, "--tvm chooses TVM.")
