"""The files of a tiny project that is shaped like TVM in each of four periods.

None of it is TVM's code. It has the traits that a build must cope with: submodules, native
libraries linked to LLVM, and Python packages that load them.
"""

from textwrap import dedent

# A day in each period, which decides the toolchain.
DAYS = {"2019": "2019-04-10", "2021": "2021-11-03", "2025": "2025-05-20", "2026": "2026-08-10"}
VERSIONS = {"2019": "0.6.dev0", "2021": "0.8.dev0", "2025": "0.21.dev0", "2026": "0.27.dev0"}
_STANDARD = {"2019": 11, "2021": 14, "2025": 17, "2026": 20}

ADD = """\
#include <tvm/runtime/api.h>

int TVMAdd(int a, int b, int* sum) {
  *sum = a + b;
  return 0;
}
"""
FRONTEND = """\
def convert(shape):
    return list(shape)
"""


def unit(index, revision=0, heavy=False):
    """One of the many source files. A heavy one takes g++ some seconds, as TVM's do."""
    if not heavy:
        return f"#include <tvm/ir/expr.h>\nint Pass{index}() {{ return kIr + {revision}; }}\n"
    return dedent(f"""\
        #include <tvm/ir/expr.h>
        #include <regex>
        int Pass{index}(const char* text) {{
          return std::regex_match(text, std::regex("a+")) + kIr + {revision};
        }}
        """)


def header(revision=0):
    """Included by every unit."""
    return f"#pragma once\nconstexpr int kIr = {revision};\n"


def generated_version(fallback):
    """A libinfo.py that prefers the version that a build writes."""
    return dedent(f"""\
        try:
            from ._version import version as __version__
        except ImportError:
            __version__ = "{fallback}"
        """)


def submodules(period):
    """Each submodule's files by its path. A nested dictionary is a submodule of that one."""
    dlpack = {"include/dlpack/dlpack.h": "#pragma once\n#define DLPACK_VERSION 1\n"}
    if period == "2026":
        return {"3rdparty/tvm-ffi": {**_FFI, "3rdparty/dlpack": dlpack}}
    found = {"3rdparty/dlpack": dlpack}
    if period == "2019":
        found["3rdparty/HalideIR"] = {"src/ir.cpp": "int HalideIr() { return 1; }\n"}
    return found


def files(period, units=2, heavy=False):
    return {
        ".gitignore": "build/\n*.pyc\n",
        "README.md": "A stand-in for TVM.\n",
        "docs/index.rst": "Manual\n",
        "CMakeLists.txt": _cmake(period),
        "cmake/config.cmake": "set(USE_LLVM OFF)\nset(USE_CUDA OFF)\nset(USE_SORT ON)\n",
        "include/tvm/ir/expr.h": header(),
        "include/tvm/runtime/api.h": _API,
        "src/runtime/add.cc": ADD,
        "src/target/llvm.cc": _LLVM,
        **{f"src/pass/pass_{i}.cc": unit(i, heavy=heavy) for i in range(units)},
        "python/tvm/__init__.py": _package(period),
        "python/tvm/libinfo.py": f'__version__ = "{VERSIONS[period]}"\n',
        "python/tvm/relay/__init__.py": "from . import frontend\n",
        "python/tvm/relay/frontend.py": FRONTEND,
        **_EXTRA[period],
    }


_API = """\
#pragma once
#include <dlpack/dlpack.h>
#define TVM_DLL extern "C" __attribute__((visibility("default")))
TVM_DLL int TVMAdd(int a, int b, int* sum);
"""
_LLVM = """\
#include <llvm-c/Core.h>
#include <llvm/ADT/Twine.h>
#include <llvm/Config/llvm-config.h>
#include <tvm/runtime/api.h>

TVM_DLL const char* TVMLLVMVersion() {
  LLVMContextDispose(LLVMContextCreate());
  // A std::string from LLVM links only if both sides agree on the C++ library's ABI.
  static const std::string version = llvm::Twine(LLVM_VERSION_STRING).str();
  return version.c_str();
}
TVM_DLL const char* TVMOptions() { return OPTIONS; }
"""


def _cmake(period):
    text = dedent(f"""\
        cmake_minimum_required(VERSION {"3.2" if period < "2025" else "3.18"})
        project(tvm C CXX)
        if(EXISTS ${{CMAKE_BINARY_DIR}}/config.cmake)
          include(${{CMAKE_BINARY_DIR}}/config.cmake)
        endif()
        option(HIDE_PRIVATE_SYMBOLS "Hide what is not exported" OFF)
        set(CMAKE_CXX_STANDARD {_STANDARD[period]})
        foreach(question includedir libdir libs system-libs)
          execute_process(COMMAND ${{USE_LLVM}} --${{question}} OUTPUT_VARIABLE answer)
          string(STRIP "${{answer}}" answer)
          separate_arguments(llvm_${{question}} UNIX_COMMAND "${{answer}}")
        endforeach()
        link_directories(${{llvm_libdir}})
        include_directories(include ${{llvm_includedir}})
        include_directories(3rdparty/dlpack/include 3rdparty/tvm-ffi/3rdparty/dlpack/include)
        set_source_files_properties(src/target/llvm.cc PROPERTIES COMPILE_DEFINITIONS
          "OPTIONS=\\"sort=${{USE_SORT}} cuda=${{USE_CUDA}} type=${{CMAKE_BUILD_TYPE}}\\"")
        file(GLOB sources src/*/*.cc 3rdparty/HalideIR/src/*.cpp)
        add_library(tvm SHARED ${{sources}})
        target_link_libraries(tvm ${{llvm_libs}} ${{llvm_system-libs}})
        # Part of `all`, and of no use to a script: a build that makes it fails.
        add_custom_target(cpptest ALL COMMAND false)
        """)
    return text + _TARGETS[period]


_TARGETS = {
    "2019": "add_library(tvm_topi SHARED topi/src/topi.cc)\n",
    "2021": "",
    "2025": dedent("""\
        find_package(Python COMPONENTS Interpreter)
        add_custom_target(tvm_cython ALL ${Python_EXECUTABLE} -I setup.py build_ext --inplace
          WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/python)
        add_dependencies(tvm_cython tvm)
        """),
    "2026": dedent("""\
        set(USE_Z3 AUTO CACHE STRING "Use Z3 if there is one")
        find_library(z3_library z3)
        find_path(z3_headers z3.h)
        if(z3_library AND z3_headers)
          target_compile_definitions(tvm PRIVATE WITH_Z3)
          target_include_directories(tvm PRIVATE ${z3_headers})
          target_link_libraries(tvm ${z3_library})
        endif()
        set_target_properties(tvm PROPERTIES OUTPUT_NAME tvm_compiler
          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)
        """),
}


def _package(period):
    library = "build/lib/libtvm_compiler.so" if period == "2026" else "build/libtvm.so"
    first = {"2025": "from ._ffi import core\n", "2026": "import tvm_ffi\n"}.get(period, "")
    return first + dedent(f"""\
        import ctypes
        import os

        from . import relay
        from .libinfo import __version__

        ROOT = os.path.join(os.path.dirname(os.path.realpath(__file__)), "..", "..")
        LIB = ctypes.CDLL(os.path.join(ROOT, "{library}"), ctypes.RTLD_GLOBAL)
        LIB.TVMLLVMVersion.restype = LIB.TVMOptions.restype = ctypes.c_char_p


        class TVMError(RuntimeError):
            pass


        def add(a, b):
            total = ctypes.c_int()
            if LIB.TVMAdd(a, b, ctypes.byref(total)):
                raise TVMError("Check failed: the operands of add do not match")
            return total.value
        """)


_EXTRA = {
    "2019": {
        "topi/src/topi.cc": 'extern "C" int TopiAnswer() { return 42; }\n',
        "topi/python/topi/__init__.py": dedent("""\
            import ctypes
            import tvm

            answer = ctypes.CDLL(tvm.ROOT + "/build/libtvm_topi.so").TopiAnswer
            """),
    },
    "2021": {},
    "2025": {
        "python/tvm/_ffi/__init__.py": "",
        "python/tvm/_ffi/core.pyx": "def answer():\n    return 42\n",
        "python/setup.py": dedent("""\
            import subprocess

            from Cython.Build import cythonize
            from setuptools import setup

            subprocess.call(["git", "describe"])
            setup(name="tvm", packages=[], ext_modules=cythonize("tvm/_ffi/core.pyx"))
            """),
    },
    "2026": {
        "src/arith/z3.cc": dedent("""\
            #ifdef WITH_Z3
            #include <z3.h>
            extern "C" const char* TVMZ3Version() { return Z3_get_full_version(); }
            #endif
            """),
        "python/tvm/libinfo.py": generated_version(VERSIONS["2026"]),
        "pyproject.toml": dedent("""\
            [project]
            name = "apache-tvm"
            requires-python = ">=3.10"
            dependencies = ["apache-tvm-ffi>=0.1", "typing_extensions"]
            """),
    },
}

_FFI = {
    "pyproject.toml": dedent("""\
        [project]
        name = "apache-tvm-ffi"
        dynamic = ["version"]
        dependencies = ["typing-extensions"]

        [build-system]
        requires = ["scikit-build-core>=0.10", "cython", "setuptools-scm"]
        build-backend = "scikit_build_core.build"

        [tool.scikit-build]
        metadata.version.provider = "scikit_build_core.metadata.setuptools_scm"
        wheel.packages = ["python/tvm_ffi"]

        [tool.setuptools_scm]
        """),
    "CMakeLists.txt": dedent("""\
        cmake_minimum_required(VERSION 3.18)
        project(tvm_ffi CXX)
        find_package(Python COMPONENTS Interpreter Development.Module REQUIRED)
        add_custom_command(OUTPUT core.cpp COMMAND ${Python_EXECUTABLE} -m cython --cplus
          ${CMAKE_CURRENT_SOURCE_DIR}/python/tvm_ffi/core.pyx -o core.cpp)
        Python_add_library(core MODULE core.cpp WITH_SOABI)
        install(TARGETS core DESTINATION tvm_ffi)
        """),
    "python/tvm_ffi/__init__.py": dedent("""\
        from importlib.metadata import version

        from . import core

        __version__ = version("apache-tvm-ffi")
        """),
    "python/tvm_ffi/core.pyx": "def answer():\n    return 42\n",
}
