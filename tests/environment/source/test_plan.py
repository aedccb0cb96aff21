import datetime

import pytest

from lab.case.lock import LockRequest
from lab.case.model import Pins
from lab.environment import cuda
from lab.environment.constraints import Constraints
from lab.environment.resolve import resolve
from lab.environment.source.plan import requirements_for
from lab.project.toolchains import Toolchain

DAY = datetime.date(2024, 3, 1)
TOOLCHAIN = Toolchain(
    *("2023", "3.10", "14", "15", "3.31", "12.4", datetime.date(2023, 9, 27)),
    minimums=(("python", "3.8"), ("compiler", "7"), ("llvm", "6"), ("cmake", "3.18")),
    tools=(),
    packages=("numpy", "scipy"),
)


def plan(binding=True, device="cpu", **pinned):
    pins = Pins(**pinned)
    return requirements_for(TOOLCHAIN, Constraints(pins, pins if binding else Pins(), device), DAY)


def test_pins_replace_the_toolchains_own():
    planned = plan(python="3.9", llvm="10.0", compiler="9.3", cmake="3.20", packages=["numpy<2"])
    request = planned.request
    assert (request.python, request.packages, request.date) == ("3.9", ("numpy<2", "scipy"), DAY)
    assert {"llvmdev=10.0", "gxx_impl_linux-64=9.3", "cmake=3.20"} <= set(request.conda)
    assert planned.deviations == ()


def test_a_pin_that_another_tvm_cannot_meet_gives_way_and_says_so():
    old = {"python": "3.7", "date": datetime.date(2020, 9, 9)}
    assert plan(**old).request.python == "3.7"
    soft = plan(binding=False, **old)
    assert (soft.request.python, soft.request.date) == ("3.10", TOOLCHAIN.since)
    assert [deviation.pin for deviation in soft.deviations] == ["python", "date"]


def test_a_gpu_case_gets_the_periods_cuda_and_a_compiler_that_nvcc_accepts():
    conda = set(plan(device="gpu").request.conda)
    assert {"cuda-version=12.4", "cuda-nvrtc-dev", "gxx_impl_linux-64=13"} <= conda


def test_cuda_without_headers_is_a_deviation():
    assert [deviation.pin for deviation in plan(cuda="11.1").deviations] == ["cuda"]


def test_tvm_is_never_also_installed_from_the_index():
    planned = plan(packages=["apache-tvm", "apache-tvm-ffi==0.1.12"])
    assert planned.request.packages == ("numpy", "scipy")
    assert [deviation.pin for deviation in planned.deviations] == ["apache-tvm-ffi"]


def resolved(settings, python, day, *packages, **more):
    request = LockRequest(python=python, conda=(), packages=packages, date=day, **more)
    return resolve(settings, request, lambda specs: ())


def test_a_dependency_with_no_wheel_yet_does_not_bring_an_older_torch(settings):
    lock = resolved(settings, "3.7", datetime.date(2020, 9, 9), "torch")
    assert lock.version_of("torch") == "1.6.0"
    assert [deviation.pin for deviation in lock.deviations] == ["future"]


@pytest.mark.parametrize(
    ("spec", "version", "major"), [("torch", "2.0.1", 11), ("torch==2.1.0", "2.1.0", 12)]
)
def test_torch_matches_the_toolkit_or_says_that_it_cannot(settings, spec, version, major):
    day = datetime.date(2023, 12, 1)
    lock = resolved(settings, "3.10", day, spec, cpu_torch=False, cuda="11.8")
    assert (lock.version_of("torch"), cuda.torch_major(lock)) == (version, major)
    assert [deviation.pin for deviation in lock.deviations] == ["torch"]
