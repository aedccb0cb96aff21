"""A source build as two layers, so that commits that differ only in Python share the large one.

Together they look like a checkout after `make`, which is where every TVM looks for its libraries.
"""

import io

from lab import state
from lab.build.builder import Build
from lab.history.archive import write_archive
from lab.history.submodules import parts
from lab.project.layout import PYTHON_ROOTS, Role, role
from lab.project.repository import Repository
from lab.runtime.protocol import Files, Layer

_LIBRARY = """\
mkdir "$LAB_LIBRARY/tree" "$LAB_LIBRARY/python"
cd "$LAB_LIBRARY"
tar -xzf "$LAB_INPUT/build.tar.gz" --no-same-owner -C tree
if [ -d tree/site ]; then mv -T tree/site python; fi
"""
# Older trees keep more packages beside tvm.
_PYTHON = """\
cd "$LAB_TVM"
tar -xf "$LAB_INPUT/python.tar" --no-same-owner --touch
cp -rs "$LAB_LIBRARY/tree/." .
for name in topi nnvm vta; do
    if [ -d $name/python/$name ]; then ln -s ../$name/python/$name python/$name; fi
done
"""


def library_layer(parent: Layer, build: Build) -> Layer:
    return Layer(
        "library",
        parent,
        _LIBRARY,
        identity=str(build.record.sha256),
        inputs=lambda: {"build.tar.gz": build.entry.archive},
        title=f"the libraries of TVM {build.record.commit[:10]}",
        env={"TOPHUB_LOCATION": "NONE"},  # Or Relay's build tries to download tuning logs.
    )


def python_layer(library: Layer, repository: Repository, commit: str) -> Layer:
    def inputs() -> Files:
        archive = io.BytesIO()
        tvm_alone = parts(repository, commit, needed=lambda path: False)
        write_archive(tvm_alone, archive, _is_packaged)
        return {"python.tar": archive.getvalue()}

    identity = state.digest(vars(repository.fingerprint(commit)))
    return Layer("tvm", library, _PYTHON, identity, inputs, f"the Python of TVM {commit[:10]}")


def _is_packaged(path: str) -> bool:
    """A package may also read files that lab does not know, and so counts as native."""
    in_package = path.startswith(tuple(f"{root}/" for root in PYTHON_ROOTS))
    return role(path) is Role.PYTHON or (in_package and role(path) is Role.NATIVE)
