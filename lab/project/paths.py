"""Where a file of an installed or built TVM lies in its repository."""

import re

# The packages beside `tvm`, each with a folder of its own, as in topi/python/topi.
_SIBLINGS = "topi|nnvm|vta"
_INSTALLED = re.compile(rf"(?:^|.*(?:/python|^python|-packages|\.egg)/)((tvm|{_SIBLINGS})/.+\.py)")
_NATIVE = re.compile(r"(?:.*/)?((?:src|include/tvm)/.+\.(?:cc|h))")


def tree_path(file: str) -> str | None:
    """None for a file that is not TVM's, or that is in a submodule."""
    file = re.sub(r"/(?:\./)+", "/", file)
    if "3rdparty/" in file.rpartition("/tvm/")[2] or "/tvm-ffi/" in file:
        return None
    if found := _INSTALLED.fullmatch(re.sub(r"^tvm/python/", "python/", file)):
        return f"python/{found[1]}" if found[2] == "tvm" else f"{found[2]}/python/{found[1]}"
    found = _NATIVE.fullmatch(file)
    return found[1] if found else None
