"""Apply a patch that changes no native file to an environment, as an overlay."""

from dataclasses import replace

from lab import progress
from lab.environment.overlay import Overlay
from lab.environment.spec import EnvironmentSpec, Tree
from lab.environment.wheel_source import PACKAGE, read_from_wheel
from lab.project.layout import Role, role
from lab.project.patch import Patch
from lab.project.repository import Repository
from lab.settings import Settings


def with_patch(
    settings: Settings, spec: EnvironmentSpec, patch: Patch, target: str
) -> EnvironmentSpec:
    """Return `spec` with the patch on top of its TVM, which `target` names for messages.

    Changes to files that a run never reads, such as tests and docs, are left out. Raise
    ConflictError if the rest does not apply.
    """
    tree, overlay = spec.tvm, spec.overlay or Overlay({})
    paths = [path for path in patch.paths if role(path) is Role.PYTHON]

    def read(path: str) -> bytes | None:
        if path in overlay.edits:
            return overlay.edits[path]
        if not isinstance(tree, Tree):
            return read_from_wheel(settings, spec.lock, path)
        with Repository(settings.home, tree.address).mirror.git.blobs() as read_blob:
            return read_blob(f"{tree.commit}:{path}")

    if not isinstance(tree, Tree):
        paths = [path for path in paths if path.startswith(PACKAGE)]
    if not paths:
        progress.notice(f"{patch.diff.name} changes nothing that TVM runs.")
    edits = patch.diff.apply_to_files(paths, read, target)
    return replace(spec, overlay=replace(overlay, edits={**overlay.edits, **edits}))
