"""Replace some of an installed TVM's Python files, with no compile and no second copy of TVM."""

import hashlib
from dataclasses import dataclass, field

from lab import state
from lab.history.patches import Edits
from lab.runtime.protocol import Files, Layer

# The layer is a copy of TVM's made of links, with real files only where they differ. It comes
# first on Python's path. A file's old bytecode is removed with it. The glob leaves out the hidden
# file that marks TVM's own layer as complete.
_SCRIPT = """\
cd "$LAB_OVERLAY"
cp -rs "$LAB_TVM"/* .
for name in topi nnvm vta; do
    if [ -L python/$name ]; then ln -sfn ../$name/python/$name python/$name; fi
done
while IFS= read -r path; do
    name=${path##*/}
    rm -f "$path" "${path%/*}/__pycache__/${name%.py}".*.pyc
done <"$LAB_INPUT/changed"
if [ -d "$LAB_INPUT/files" ]; then
    cp -r "$LAB_INPUT/files/." .
    python -I -m compileall -q -i "$LAB_INPUT/scripts" >/dev/null || :
fi
"""


@dataclass(frozen=True)
class Overlay:
    """Python files that replace an installed TVM's, by their paths in TVM's repository."""

    edits: Edits = field(repr=False)
    # If the edits turn a wheel into another commit: that commit, and the wheel's own.
    commit: str | None = None
    wheel_commit: str | None = None

    @property
    def digest(self) -> str:
        return state.digest(
            {
                path: None if content is None else hashlib.sha256(content).hexdigest()
                for path, content in self.edits.items()
            }
        )

    def layer(self, tvm: Layer) -> Layer:
        """Return the layer that puts these files on top of the layer `tvm`."""

        def inputs() -> Files:
            kept = {path: content for path, content in self.edits.items() if content is not None}
            return {
                "changed": "".join(f"{path}\n" for path in self.edits).encode(),
                "scripts": "".join(f"{path}\n" for path in kept if path.endswith(".py")).encode(),
                **{f"files/{path}": content for path, content in kept.items()},
            }

        title = "the changes to TVM's Python"
        return Layer("overlay", tvm, _SCRIPT, self.digest, inputs, title, mounted=True)
