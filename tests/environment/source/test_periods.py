"""A real build of each period's tree, on that period's toolchain."""

import pytest

from tests.support.tvm_repo import SCRIPT, TvmRepo

pytestmark = pytest.mark.slow
# What each period has beyond the library that SCRIPT calls.
BINDINGS = {
    "2019": "import topi\nassert topi.answer() == 42\n",
    "2025": "assert tvm._ffi.core.answer() == 42\n",
    "2026": "import tvm_ffi\nassert tvm_ffi.core.answer() == 42\n",
}
# Finds the toolkit where TVM's own CMake does, and links the driver as TVM does.
CUDA_CMAKE = """
target_include_directories(tvm PRIVATE ${USE_CUDA}/include)
foreach(name cuda cudart nvrtc)
  find_library(${name}_library ${name}
    PATHS ${USE_CUDA}/lib64 ${USE_CUDA}/lib64/stubs NO_DEFAULT_PATH)
  target_link_libraries(tvm ${${name}_library})
endforeach()
"""
CUDA_SOURCE = """\
#include <cuda.h>
#include <cuda_runtime.h>
#include <nvrtc.h>
extern "C" int TVMCudaVersion() {
  int major, minor;
  cuInit(0);
  nvrtcVersion(&major, &minor);
  return cudaGetErrorString(cudaSuccess) ? major * 10 + minor : 0;
}
"""


def passes(lab, runtime, tvm, script, *flags):
    arguments = ("--repo", tvm.path, "--tvm", "main", "--runtime", runtime, "--json", *flags)
    result = lab("run", lab.script(script), *arguments, timeout=3000).json
    assert result["verdict"] == "passed", (result["reason"], result["outcome"])
    return result["environment"]


@pytest.mark.parametrize("period", BINDINGS)
def test_a_tree_of_the_period_builds_and_imports(period, lab, runtime, tmp_path):
    tvm = TvmRepo(tmp_path / "tvm", period)
    assert passes(lab, runtime, tvm, SCRIPT + BINDINGS[period])["toolchain"] == period


@pytest.mark.parametrize(("day", "row"), [("2022-10-01", "2022"), ("2024-03-01", "2023")])
def test_the_rows_between_link_their_llvm(day, row, lab, runtime, tvm):
    tvm.set_day(day)
    cmake = (tvm.path / "CMakeLists.txt").read_text().replace("STANDARD 14", "STANDARD 17")
    tvm.commit({"CMakeLists.txt": cmake})
    assert passes(lab, runtime, tvm, SCRIPT)["toolchain"] == row


def test_a_cuda_pin_builds_with_cuda_and_imports_with_no_driver(lab, runtime, tvm):
    cmake = (tvm.path / "CMakeLists.txt").read_text() + CUDA_CMAKE
    tvm.commit({"CMakeLists.txt": cmake, "src/runtime/cuda.cc": CUDA_SOURCE})
    script = SCRIPT + "assert tvm.LIB.TVMCudaVersion() == 124\n"
    assert passes(lab, runtime, tvm, script, "--cuda", "12.4")["cuda"].startswith("12.4")


# As TVM does from 2026-06-16, it takes NVRTC unless a variable says otherwise.
COMPILES_KERNELS = """\
import ctypes, os, subprocess

KERNEL = "#include <cuda_fp16.h>\\n__global__ void twice(half* x) { *x = __hadd(*x, *x); }"

def by_default():
    if os.environ.get("TVM_CUDA_COMPILE_MODE", "nvrtc") == "nvrtc":
        import cuda.bindings
    open("kernel.cu", "w").write(KERNEL)
    subprocess.check_call(["nvcc", "--cubin", "-arch=sm_80", "kernel.cu"])
    return open("kernel.cubin", "rb").read()

def as_until_2021(library):
    include = "--include-path=%s/include" % os.environ["CUDA_PATH"]
    options = (ctypes.c_char_p * 2)(b"-arch=compute_80", include.encode())
    program = ctypes.c_void_p()
    library.nvrtcCreateProgram(ctypes.byref(program), KERNEL.encode(), None, 0, None, None)
    return library.nvrtcCompileProgram(program, 2, options)
"""


@pytest.mark.parametrize(
    "check", ["kernels.by_default()[:4] == b'\\x7fELF'", "kernels.as_until_2021(tvm.LIB) == 0"]
)
def test_a_half_precision_kernel_compiles_with_no_card(lab, tvm, check):
    cmake = (tvm.path / "CMakeLists.txt").read_text() + CUDA_CMAKE
    files = {"src/runtime/cuda.cc": CUDA_SOURCE, "python/tvm/kernels.py": COMPILES_KERNELS}
    tvm.commit({"CMakeLists.txt": cmake, **files})
    script = f"import tvm\nfrom tvm import kernels\nassert {check}\n"
    passes(lab, "local", tvm, script, "--cuda", "12.4")
