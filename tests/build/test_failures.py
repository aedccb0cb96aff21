import pytest

from lab.build import failures
from lab.build.compile import jobs_for
from lab.errors import is_disk_full
from lab.runtime.protocol import Capacity

COMPILER = """\
lab: tree is warm
../src/stale.cc:1:1: error: only in the first attempt
lab: tree is new
[3/9] Building CXX object CMakeFiles/tvm.dir/src/ir/error.cc.o
../src/a.cc:4:2: warning: error: in a warning
FAILED: CMakeFiles/tvm.dir/src/b.cc.o
/lab/volumes/tree/work/tvm/src/b.cc:7:3: \x1b[31merror: \x1b[0m'x' was not declared
../src/b.cc:9:3: error: the second
"""
CMAKE = """\
CMake Error at cmake/modules/CUDA.cmake:29 (message):
  Cannot find CUDA, USE_CUDA=ON
Call Stack (most recent call first):
"""
LINKER = """\
FAILED: libtvm.so
ld: cannot find -lxml2: No such file or directory
collect2: error: ld returned 1 exit status
"""


@pytest.mark.parametrize(
    ("log", "wanted"),
    [
        (COMPILER, "src/b.cc:7:3: error: 'x' was not declared"),
        (
            CMAKE,
            "CMake Error at cmake/modules/CUDA.cmake:29 (message): Cannot find CUDA, USE_CUDA=ON",
        ),
        (LINKER, "ld: cannot find -lxml2: No such file or directory"),
        (
            "FAILED: core\ntvm/ffi/base.pxi:6:4: Syntax error\n",
            "tvm/ffi/base.pxi:6:4: Syntax error",
        ),
        ("something\nunheard of\n", "unheard of"),
    ],
)
def test_first_error(log, wanted):
    assert failures.first_error(log) == wanted
    assert not failures.ran_out_of_memory(log) and not is_disk_full(log)


@pytest.mark.parametrize(("cpus", "gigabytes", "jobs"), [(64, 16, 8), (2, 64, 2), (8, 1, 1)])
def test_jobs_fit_the_memory(cpus, gigabytes, jobs):
    assert jobs_for(Capacity(cpus, gigabytes << 30)) == jobs
