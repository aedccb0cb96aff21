"""Lay out the environment of a TVM wheel so that each large package is installed only once.

Every large wheel is a layer of its own, which depends only on the Python version, and so serves all
environments that have it. The small wheels of an environment are installed together.
"""

import re
import threading
from contextlib import suppress
from dataclasses import replace
from functools import partial

from packaging.version import Version

from lab import state
from lab.case.lock import Artifact, Lock
from lab.environment import stack
from lab.errors import LabError
from lab.project.releases import PROJECT
from lab.runtime.protocol import Files, Layer
from lab.settings import Settings

# A smaller wheel takes less time to install again than its own mount adds to a few runs.
_LARGE_BYTES = 1 << 20
# Only the installer runs while shared layers are writable, and it must load no package's code.
_PREAMBLE = 'unset PYTHONPATH; uv="$LAB_INSTALLER/uv"\n'
# A folder that several wheels add to is put together from links, and comes first on Python's path.
# torch finds NVIDIA's libraries by a path relative to its own.
MERGE_FOLDERS = """\
mkdir -p "$LAB_PACKAGES/python"; cd "$LAB_PACKAGES/python"
folders=$(echo "$PYTHONPATH" | tr : '\\n' | while read -r x; do [ ! -d "$x" ] || ls -p "$x"; done)
for name in $(echo "$folders" | grep '/$' | grep -v '^bin/\\|^__pycache__/' | sort | uniq -d) \\
    $(echo "$folders" | grep -qx nvidia/ && echo nvidia/ torch/); do
    echo "$PYTHONPATH" | tr : '\\n' | while read -r x; do
        [ "$x" = "$PWD" ] || [ ! -d "$x/$name" ] || cp -rsn "$x/${name%/}" . || :
    done
done
"""


def shared_stack(settings: Settings, toolchain: Layer, lock: Lock) -> Layer:
    """Return the top layer of the lock's packages and TVM wheel. No layer of it is an image."""
    python = ".".join(map(str, Version(lock.request.python).release[:2]))
    inputs = partial(stack.wheel_inputs, settings, title="packages")

    def shared(name: str, parent: Layer, file: Artifact, title: str, more: str = "") -> Layer:
        script = _PREAMBLE + stack.install_script(lock, f"$LAB_{name.upper()}") + more
        given = partial(inputs, [file])
        return Layer(name, parent, script, file.sha256, given, title, mounted=True, shared=python)

    (tvm,) = (file for file in lock.tvm if file.name == PROJECT)
    others = [file for file in (*lock.packages, *lock.tvm) if file is not tvm]
    small = [file for file in others if 0 < file.size < _LARGE_BYTES]
    top = _installer_layer(settings, replace(toolchain, mounted=True))
    for file in (file for file in others if file not in small):
        name = "wheel_" + re.sub(r"\W", "_", file.name)
        top = shared(name, top, file, f"{file.name} {file.version}")
    top = shared("tvm", top, tvm, f"TVM {lock.request.tvm_wheel}", stack.RECORD_LLVM_VERSION)
    install = f"({_PREAMBLE}{stack.install_script(lock, '$LAB_PACKAGES')})\n" * bool(small)
    return replace(
        stack.packages_layer(settings, top, lock),
        script=install + MERGE_FOLDERS,
        identity=state.digest([file.sha256 for file in others], top.stack[0].key),
        inputs=partial(inputs, small),
        title=f"{len(small)} small Python packages",
        mounted=True,
    )


def _installer_layer(settings: Settings, parent: Layer) -> Layer:
    def inputs() -> Files:
        return {"uv": stack.installer(settings, "uv")}

    identity, script = stack.installer_package("uv").sha256, 'cp "$LAB_INPUT/uv" "$LAB_INSTALLER"'
    return Layer("installer", parent, script, identity, inputs, "uv", mounted=True, shared="any")


def download_ahead(settings: Settings, lock: Lock) -> None:
    """Start to fetch the installers and the lock's wheels, while the toolchain is on its way."""

    def download() -> None:
        with suppress(LabError, OSError):  # The layer that needs the file reports the error.
            stack.installer(settings, "micromamba")
            files = [stack.installer_package("uv"), *lock.packages, *lock.tvm]
            stack.fetch_artifacts(settings, files, "TVM and its packages")
            stack.installer(settings, "uv")

    threading.Thread(target=download, daemon=True).start()
