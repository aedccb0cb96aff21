"""Folders that lab makes for the user: whole or not at all, and never over another."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab import state
from lab.case.model import Case
from lab.case.variants import ResolvedVariant
from lab.errors import InputError, MachineError, is_disk_full

_ADVICE = "Lab overwrites nothing. Name another folder with --output."


def default_folder(case: Case, suffix: str) -> Path:
    return Path(f"{case.name if case.path.is_dir() else case.path.stem}-{suffix}")


def require_new(folder: Path) -> None:
    if folder.is_symlink() or (folder.exists() and (folder.is_file() or any(folder.iterdir()))):
        raise InputError(f"{folder} already exists.", _ADVICE)


def own_files(case: Case, variant: ResolvedVariant) -> list[str]:
    """The files to copy for one variant of a case: all but the scripts of its other variants."""
    scripts = {case.spec.script, *(variant.script for variant in case.spec.variants.values())}
    text = case.read(variant.script).decode(errors="replace")
    # A variant may import or run the case's own script.
    others = {name for name in scripts if name and Path(name).stem not in text}
    return [name for name in case.files if name == variant.script or name not in others]


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """A hidden folder to fill, which becomes `folder` if the block ends well."""
    require_new(folder)
    target = folder.resolve()
    staging = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        staging.mkdir(parents=True)
        yield staging
        # It fails if another lab has filled the folder since the check above.
        staging.rename(target)
    except OSError as error:
        if is_disk_full(error):
            raise MachineError(f"The disk is full at {folder}.", "Free some space.") from None
        raise InputError(f"Cannot make {folder}: {error.strerror}.", _ADVICE) from None
    finally:
        state.remove_tree(staging)
