"""Combine a toolchain and a case's pins into the lock request for a source build. No I/O."""

import datetime

from packaging.version import Version

from lab.build.recipe import CUDA_HEADERS
from lab.case.lock import LockRequest
from lab.case.model import Deviation, package_name
from lab.environment import cuda
from lab.environment.constraints import Constraints, Requirements
from lab.project.releases import FFI, PROJECT
from lab.project.toolchains import Toolchain

# Linking against the oldest glibc lets a build load on any base image. LLVM's static libraries need
# zlib's headers, and libbacktrace is built by make.
_ALWAYS = ("sysroot_linux-64=2.17", "ninja", "ccache", "make", "zlib")
# These packages are built from the source tree, even if a script's header pins them.
_FROM_SOURCE = (PROJECT, FFI)


def requirements_for(
    toolchain: Toolchain, constraints: Constraints, day: datetime.date
) -> Requirements:
    """Return the lock request for building and running TVM, with any deviations from the pins.

    `day` is the commit's date. Packages are resolved as of that date unless the case pins a date.
    """
    pins = constraints.pins
    versions, deviations = _versions(toolchain, constraints)
    day = pins.date or day
    is_newer_python = pins.python and Version(pins.python) < Version(versions["python"])
    if day < toolchain.since and is_newer_python and "python" in pins.tools:
        reason = f"No packages for Python {versions['python']} existed on that date."
        deviations.append(Deviation.of("date", day, toolchain.since, reason))
        day = toolchain.since
    toolkit = versions["cuda"] if pins.cuda or constraints.device == "gpu" else None
    if toolkit and versions["compiler"] != pins.compiler:
        versions["compiler"] = cuda.host_compiler(toolkit, versions["compiler"])
    conda = [
        f"gxx_impl_linux-64={versions['compiler']}",
        f"llvmdev={versions['llvm']}",
        f"cmake={versions['cmake']}",
        *(*_ALWAYS, *toolchain.tools, *pins.conda),
        *(_cuda_specs(toolkit, deviations) if toolkit else ()),
    ]
    packages = {package_name(spec): spec for spec in toolchain.packages}
    for spec in pins.packages:
        name = package_name(spec)
        if name not in _FROM_SOURCE:
            packages[name] = spec
        elif spec != name:
            deviations.append(
                Deviation.of(name, spec, "the tree's own", "TVM is built from source.")
            )
    if "torch" in packages:
        # Old torch imports pkg_resources without declaring it, since every environment of that time
        # had setuptools.
        packages.setdefault("setuptools", "setuptools")
    request = LockRequest(
        python=versions["python"],
        conda=tuple(conda),
        packages=tuple(sorted(packages.values())),
        date=day,
        cpu_torch=pins.torch_from is None and constraints.device == "cpu",
        cuda=toolkit,
        negotiable=constraints.negotiable,
        ceilings=toolchain.ceilings,
    )
    return Requirements(request, tuple(deviations), toolchain.name)


def _versions(
    toolchain: Toolchain, constraints: Constraints
) -> tuple[dict[str, str], list[Deviation]]:
    """Return the version of each tool, and a deviation for each pin that was replaced.

    A pin that is too old or too new for this TVM is replaced by the toolchain's version. Binding
    pins, such as the user's own, are kept and may fail the build.
    """
    versions, deviations = toolchain.versions, []
    least, too_new = dict(toolchain.minimums), dict(toolchain.too_new)
    pinned, binding = constraints.pins.tools, constraints.binding.tools
    for pin, wanted in pinned.items():
        reason = None
        if Version(wanted) < Version(least.get(pin, "0")):
            reason = f"This TVM needs {least[pin]} or later."
        elif pin in too_new and Version(versions[pin]) < Version(too_new[pin]) <= Version(wanted):
            reason = f"This TVM needs a version before {too_new[pin]}."
        if reason and pin not in binding:
            deviations.append(Deviation.of(pin, wanted, versions[pin], reason))
        else:
            versions[pin] = wanted
    return versions, deviations


def _cuda_specs(toolkit: str, deviations: list[Deviation]) -> tuple[str, ...]:
    """Return the conda specs for a CUDA build, and append a deviation if the toolkit is too old."""
    specs = cuda.toolkit_specs(toolkit)
    if "cuda-driver-dev" in specs:
        return (*specs, *CUDA_HEADERS)
    reason = "conda-forge has no CUDA headers or nvcc before 12."
    deviations.append(
        Deviation.of("cuda", toolkit, "its libraries, and a TVM without CUDA", reason)
    )
    return specs
