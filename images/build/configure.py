"""Choose a build's CMake options for the installed toolchain. Runs on Python 3.5 and later."""

import glob
import os
import shutil

import tree

TOOLCHAIN = os.environ["LAB_TOOLCHAIN"]
INSTALLED = "/opt/lab/tvm"  # where a container has the sources of a debug build
# This wrapper removes libxml2 from llvm-config's output, since only LLVM's Windows tools use it.
# conda-forge has moved the file to link against between packages, so no single conda spec would
# install it in every toolchain.
LLVM_CONFIG = """#!/bin/sh
answer=$("{}/bin/llvm-config" {} "$@") || exit
echo "$answer" | sed -E 's/ ?(-lxml2|[^ ]*libxml2[.]so)//'
"""


def options(plan, source, helpers, more):
    """Return the CMake options: lab's defaults, overridden by `more`, and then by the case's.

    `helpers` is the folder in which to write the scripts and links that the options refer to.
    """
    linker = ["-L" + TOOLCHAIN + "/lib", "-Wl,-rpath," + TOOLCHAIN + "/lib"]
    # With RPATH and not RUNPATH, the loader also looks where Python's own libraries are. That
    # lets a build run on a machine whose toolchain is in another folder.
    linker += ["-Wl,--disable-new-dtags"] + _hidden_llvm(plan)
    chosen = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_PREFIX_PATH": TOOLCHAIN,
        "CMAKE_BUILD_RPATH_USE_ORIGIN": "ON",  # The libraries are moved out together.
        "CMAKE_C_COMPILER_LAUNCHER": "ccache",
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "CMAKE_POLICY_VERSION_MINIMUM": "3.5",  # CMake 4 refuses older projects without it.
        "Python_EXECUTABLE": TOOLCHAIN + "/bin/python",
        "USE_LLVM": _llvm_config(plan, helpers),
        "USE_CUDA": _cuda(helpers) if plan["cuda"] else "OFF",
        "USE_GTEST": "OFF",
        "USE_CCACHE": "OFF",  # TVM's own option fails if a launcher is already set.
        "USE_ALTERNATIVE_LINKER": "OFF",
    }
    # HIDE_PRIVATE_SYMBOLS also hides the symbols that TVM's own files get from LLVM's headers. In
    # trees where topi is a separate library, it could hide functions that topi calls.
    hide = plan["llvm_link"] == "static-hidden" and not os.path.isdir(os.path.join(source, "topi"))
    chosen["HIDE_PRIVATE_SYMBOLS"] = "ON" if hide else "OFF"
    chosen["CMAKE_C_FLAGS_RELEASE"] = chosen["CMAKE_CXX_FLAGS_RELEASE"] = _flags(plan, source)
    if plan["profile"] == "quick":
        linker.append("-B" + os.path.join(helpers, "linker"))
    for kind in ("SHARED", "MODULE", "EXE"):
        chosen["CMAKE_" + kind + "_LINKER_FLAGS"] = " ".join(linker)
    chosen.update(more)
    chosen.update(plan["options"])
    return chosen


def write_config(source, chosen):
    """Write the options to build/config.cmake, which in TVM overrides CMake's command line."""
    template = os.path.join(source, "cmake", "config.cmake")
    lines = [tree.read(template).decode("utf-8", "replace")] if os.path.exists(template) else []
    lines += [
        'set({} "{}")'.format(name, value)
        for name, value in sorted(chosen.items())
        if not name.startswith("CMAKE_")
    ]
    tree.write(os.path.join(source, "build", "config.cmake"), "\n".join(lines) + "\n")


def _flags(plan, source):
    """Return the compiler's optimisation and debug flags for the build's profile.

    Release builds use TVM's own -O2, and not CMake's -O3. A quick build gets the same flags, but
    the launcher drops -O2 for the files that clang compiles.
    """
    if plan["profile"] != "debug":
        return "-O2 -DNDEBUG"
    # Before C++17, g++'s -O0 leaves references to constexpr members that nothing defines.
    level = "-O0" if (plan["standard"] or 17) >= 17 else "-Og"
    return "{} -g -DNDEBUG -fdebug-prefix-map={}={}".format(level, source, INSTALLED)


def _llvm_config(plan, helpers):
    """Write an llvm-config wrapper that adds the static or shared link flag, and return its path.

    A wrapper is needed because USE_LLVM in older trees takes a program without arguments.
    """
    flag = "--link-shared" if plan["llvm_link"] == "shared" else "--link-static"
    path = os.path.join(helpers, "llvm-config")
    tree.write(path, LLVM_CONFIG.format(TOOLCHAIN, flag), 0o755)
    return path


def _hidden_llvm(plan):
    """Return the linker flags that hide LLVM's symbols, if the plan asks to hide them.

    Hiding them at link time also works in trees that have no CMake option for it.
    """
    if plan["llvm_link"] != "static-hidden":
        return []
    archives = sorted(map(os.path.basename, glob.glob(TOOLCHAIN + "/lib/libLLVM*.a")))
    return ["-Wl,--exclude-libs," + ":".join(archives)] if archives else []


def _cuda(helpers):
    """Link conda-forge's CUDA toolkit into NVIDIA's folder layout, and return the root folder.

    Every TVM version looks for the toolkit in the layout of NVIDIA's installer.
    """
    root, target = os.path.join(helpers, "cuda"), TOOLCHAIN + "/targets/x86_64-linux"
    links = {"include": target + "/include", "lib64": target + "/lib"}
    links.update({name: os.path.join(TOOLCHAIN, name) for name in ("bin", "nvvm", "targets")})
    shutil.rmtree(root, ignore_errors=True)
    os.makedirs(root)
    for name, real in links.items():
        os.symlink(real, os.path.join(root, name))
    return root
