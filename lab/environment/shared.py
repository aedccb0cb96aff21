"""Lay out an environment so that each large package is installed only once.

Every large wheel is a layer of its own, which depends only on the Python version, and so serves all
environments that have it. The small wheels of an environment are installed together.
"""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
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
PYTHONPATH=$PWD${PYTHONPATH#*"$LAB_PACKAGES/python"}  # without the layers above
folders=$(echo "$PYTHONPATH" | tr : '\\n' | while read -r x; do [ ! -d "$x" ] || ls -p "$x"; done)
for name in $(echo "$folders" | grep '/$' | grep -v '^bin/\\|^__pycache__/' | sort | uniq -d) \\
    $(echo "$folders" | grep -qx nvidia/ && echo nvidia/ torch/); do
    echo "$PYTHONPATH" | tr : '\\n' | while read -r x; do
        [ "$x" = "$PWD" ] || [ ! -d "$x/$name" ] || cp -rsn "$x/${name%/}" . || :
    done
done
"""


def shared_stack(settings: Settings, toolchain: Layer, lock: Lock) -> Layer:
    """Return the top of the mounted layers that hold the lock's packages and any TVM wheel."""
    python = ".".join(map(str, Version(lock.request.python).release[:2]))
    inputs = partial(stack.wheel_inputs, settings, title="packages")

    def shared(name: str, parent: Layer, file: Artifact, title: str, more: str = "") -> Layer:
        script = _PREAMBLE + stack.install_script(lock, f"$LAB_{name.upper()}") + more
        given = partial(inputs, [file])
        return Layer(name, parent, script, file.sha256, given, title, mounted=True, shared=python)

    tvm = next((file for file in lock.tvm if file.name == PROJECT), None)
    others = [file for file in (*lock.packages, *lock.tvm) if file is not tvm]
    small = list(filter(_is_small, others))
    top = _installer_layer(settings, toolchain) if others or tvm else toolchain
    for file in (file for file in others if file not in small):
        name = "wheel_" + re.sub(r"\W", "_", file.name)
        top = shared(name, top, file, f"{file.name} {file.version}")
    if tvm:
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


def _is_small(file: Artifact) -> bool:
    return 0 < file.size < _LARGE_BYTES


def _installer_layer(settings: Settings, parent: Layer) -> Layer:
    def inputs() -> Files:
        return {"uv": stack.installer(settings, "uv")}

    identity, script = stack.installer_package("uv").sha256, 'cp "$LAB_INPUT/uv" "$LAB_INSTALLER"'
    return Layer("installer", parent, script, identity, inputs, "uv", mounted=True, shared="any")


@contextmanager
def downloading_ahead(settings: Settings, lock: Lock, missing: Sequence[Layer]) -> Iterator[None]:
    """Fetch the wheels of the `missing` layers while the block runs, and then wait for them."""
    names, hashes = {layer.name for layer in missing}, {layer.identity for layer in missing}
    files = [
        file
        for file in (*lock.packages, *lock.tvm)
        if file.sha256 in hashes or ("packages" in names and _is_small(file))
    ]
    ended = threading.Event()

    def download() -> None:
        with suppress(LabError, OSError):  # The layer that needs the file reports the error.
            if "toolchain" in names:
                stack.installer(settings, "micromamba")
            stack.fetch_artifacts(settings, files, "packages", ended)
            if "installer" in names and not ended.is_set():
                stack.installer(settings, "uv")

    thread = threading.Thread(target=download, daemon=True)
    thread.start()
    try:
        yield
        thread.join()
    finally:
        ended.set()
