"""Finds the installed package versions and the attached GPU, without importing any package."""

import ctypes
import json
import os
import re
import sys


def _list_folder(folder):
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def _read_text(*parts):
    try:
        with open(os.path.join(*parts), encoding="utf-8") as file:
            return file.read()
    except (OSError, ValueError):
        return ""


def _assigned_string(name, text):
    """Return the string literal assigned to `name` in the Python source `text`, or None."""
    found = re.search(r"^(?:\w+ = )*%s = (?:\w+ = )*['\"]([^'\"]+)" % name, text, re.MULTILINE)
    return found and found.group(1)


def _tvm_version_and_commit():
    for entry in sys.path:
        package = os.path.join(entry, "tvm")
        if os.path.isfile(os.path.join(package, "__init__.py")):
            places = ("_version.py", "libinfo.py", "ffi/libinfo.py", "_ffi/libinfo.py")
            text = "\n".join(_read_text(package, place) for place in places)
            commit = _assigned_string("commit_id", text)
            return _assigned_string("__version__", text), commit and commit.lstrip("g")
    return None, None


def installed():
    """Return the versions of Python, TVM, the toolchain and every installed package."""
    packages = {}
    for entry in reversed(sys.path):
        for name in _list_folder(entry):
            found = re.match(r"([^-]+)-([^-]+?)(-py.*)?\.(dist|egg)-info$", name)
            if found:
                packages[re.sub(r"[_.]+", "-", found.group(1)).lower()] = found.group(2)
    records = _list_folder(os.path.join(os.environ["LAB_TOOLCHAIN"], "conda-meta"))
    conda = dict(name.rsplit("-", 2)[:2] for name in records if name.endswith(".json"))
    version, commit = _tvm_version_and_commit()
    return {
        "python": "%d.%d.%d" % sys.version_info[:3],
        "packages": packages,
        "tvm_version": version,
        "tvm_commit": commit,
        # A wheel bundles its own LLVM, whose version was saved to this file at install time.
        "llvm": _read_text(os.environ.get("LAB_TVM", ""), "llvm-version").strip()
        or conda.get("llvmdev"),
        "cuda": conda.get("cuda-nvcc-impl") or conda.get("cudatoolkit"),
    }


def _ask_driver():
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        return {"error": str(error)}
    count, name = ctypes.c_int(), ctypes.create_string_buffer(256)
    code = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    code = code or driver.cuDeviceGetName(name, len(name), 0)
    if code or not count.value:
        return {"error": "the CUDA driver answered with error %d" % code}
    return {"name": name.value.decode()}


def gpu():
    """Return {"name": ...} for the GPU that CUDA sees, or {"error": ...} if there is none.

    The driver is queried in a child process, since a process that has used CUDA cannot fork.
    """
    read, write = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            os.write(write, json.dumps(_ask_driver()).encode())
        finally:
            os._exit(0)
    os.close(write)
    with os.fdopen(read) as answer:
        text = answer.read()
    os.waitpid(child, 0)
    return json.loads(text) if text else {"error": "the CUDA driver crashed"}
