"""The CMake options of a build, fitted to the toolchain at hand. Runs on Python 3.5 and later."""

import glob
import os
import shutil

import tree

TOOLCHAIN = os.environ["LAB_TOOLCHAIN"]
INSTALLED = "/opt/lab/tvm"  # where a container has the sources of a debug build
# LLVM asks for libxml2, which only its Windows tools use. conda-forge has moved the file to link
# against between packages, so no one spec would bring it to every toolchain.
LLVM_CONFIG = """#!/bin/sh
answer=$("{}/bin/llvm-config" {} "$@") || exit
echo "$answer" | sed -E 's/ ?(-lxml2|[^ ]*libxml2[.]so)//'
"""


def options(plan, source, helpers, more):
    """Lab's options, `more`, then the case's. `helpers` is a folder for what they point to."""
    linker = ["-L" + TOOLCHAIN + "/lib", "-Wl,-rpath," + TOOLCHAIN + "/lib"]
    # With RPATH and not RUNPATH, the loader also looks where Python's own libraries are. That
    # lets a build run on a machine whose toolchain is in another folder.
    linker += ["-Wl,--disable-new-dtags"] + _hidden_llvm(plan)
    chosen = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_PREFIX_PATH": TOOLCHAIN,
        "CMAKE_BUILD_RPATH_USE_ORIGIN": "ON",  # The libraries leave the tree together.
        "CMAKE_C_COMPILER_LAUNCHER": "ccache",
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "CMAKE_POLICY_VERSION_MINIMUM": "3.5",  # CMake 4 refuses older projects without it.
        "Python_EXECUTABLE": TOOLCHAIN + "/bin/python",
        "USE_LLVM": _llvm_config(plan, helpers),
        "USE_CUDA": _cuda(helpers) if plan["cuda"] else "OFF",
        "USE_GTEST": "OFF",
        "USE_CCACHE": "OFF",  # The tree's own switch refuses a launcher that is already set.
        "USE_ALTERNATIVE_LINKER": "OFF",
    }
    # This also hides what TVM's own files take from LLVM's headers. While topi was a library
    # apart, it could hide what topi calls too.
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
    """TVM reads build/config.cmake, and what that sets overrules the command line."""
    template = os.path.join(source, "cmake", "config.cmake")
    lines = [tree.read(template).decode("utf-8", "replace")] if os.path.exists(template) else []
    lines += [
        'set({} "{}")'.format(name, value)
        for name, value in sorted(chosen.items())
        if not name.startswith("CMAKE_")
    ]
    tree.write(os.path.join(source, "build", "config.cmake"), "\n".join(lines) + "\n")


def _flags(plan, source):
    """TVM's own -O2, and not CMake's -O3. A quick build adds -O0 for the files that clang takes."""
    if plan["profile"] != "debug":
        return "-O2 -DNDEBUG"
    # Before C++17, g++'s -O0 leaves references to constexpr members that nothing defines.
    level = "-O0" if (plan["standard"] or 17) >= 17 else "-Og"
    return "{} -g -DNDEBUG -fdebug-prefix-map={}={}".format(level, source, INSTALLED)


def _llvm_config(plan, helpers):
    """A wrapper, because older trees take a program and no arguments."""
    flag = "--link-shared" if plan["llvm_link"] == "shared" else "--link-static"
    path = os.path.join(helpers, "llvm-config")
    tree.write(path, LLVM_CONFIG.format(TOOLCHAIN, flag), 0o755)
    return path


def _hidden_llvm(plan):
    """Done at the link, so that it holds in trees that have no option for it."""
    if plan["llvm_link"] != "static-hidden":
        return []
    archives = sorted(map(os.path.basename, glob.glob(TOOLCHAIN + "/lib/libLLVM*.a")))
    return ["-Wl,--exclude-libs," + ":".join(archives)] if archives else []


def _cuda(helpers):
    """conda-forge's toolkit in the layout of NVIDIA's installer, where every TVM looks."""
    root, target = os.path.join(helpers, "cuda"), TOOLCHAIN + "/targets/x86_64-linux"
    links = {"include": target + "/include", "lib64": target + "/lib"}
    links.update({name: os.path.join(TOOLCHAIN, name) for name in ("bin", "nvvm", "targets")})
    shutil.rmtree(root, ignore_errors=True)
    os.makedirs(root)
    for name, real in links.items():
        os.symlink(real, os.path.join(root, name))
    return root
