"""Create output folders for the user atomically, without ever overwriting existing files."""

import io
import shlex
import tokenize
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab import state
from lab.case.model import Case
from lab.case.variants import ResolvedVariant
from lab.errors import InputError, MachineError, is_disk_full
from lab.runtime.tar import write_files

_ADVICE = "Lab overwrites nothing. Name another folder with --output."


def default_folder(case: Case, suffix: str) -> Path:
    return Path(f"{short_name(case)}-{suffix}")


def short_name(case: Case) -> str:
    """Return the name of the case's folder, or of its script or model without the extension."""
    return case.path.name if case.path.is_dir() else case.path.stem


def require_new(folder: Path) -> None:
    """Raise InputError unless `folder` is missing or is an empty directory."""
    if folder.is_symlink() or (folder.exists() and (folder.is_file() or any(folder.iterdir()))):
        raise InputError(f"{folder} already exists.", _ADVICE)


def files_of_variant(case: Case, variant: ResolvedVariant) -> dict[str, Path | bytes]:
    """Return the case's files, without the scripts that only variants other than `variant` use."""
    scripts = {case.spec.script, *(variant.script for variant in case.spec.variants.values())}
    text = case.read(variant.script)
    # A variant may import or run the case's own script.
    others = {x for x in scripts - {variant.script} if x and Path(x).stem.encode() not in text}
    return {name: content for name, content in case.files.items() if name not in others}


def encode_script(text: str) -> bytes:
    """Encode Python source in the encoding that its `coding:` line declares, by default UTF-8."""
    return text.encode(tokenize.detect_encoding(io.BytesIO(text.encode()).readline)[0])


def write_case(folder: Path, case: Case) -> None:
    """Write the case's files, empty folders and symbolic links into `folder`."""
    write_files(folder, case.files)
    for name in (*case.folders, *(str(Path(link).parent) for link in case.links)):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for name, target in case.links.items():
        (folder / name).symlink_to(target)


def copy_command(case: Case, source: str) -> str:
    """Return shell commands that recreate the case's folder in the current directory.

    They copy the files from `source`, and then create the empty folders and symbolic links.
    """
    folders = (*case.folders, *(str(Path(link).parent) for link in case.links))
    lines = [f'cp -R "{source}/." .', *(shlex.join(["mkdir", "-p", "--", x]) for x in folders)]
    lines += [shlex.join(["ln", "-s", "--", to, name]) for name, to in case.links.items()]
    return "\n".join(lines)


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield a hidden staging folder, and rename it to `folder` if the block raises no error."""
    require_new(folder)
    target = folder.resolve()
    staging = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        staging.mkdir(parents=True)
        yield staging
        # The rename fails if another lab process has filled the folder since the check above.
        staging.rename(target)
    except OSError as error:
        if is_disk_full(error):
            raise MachineError(f"The disk is full at {folder}.", "Free some space.") from None
        raise InputError(f"Cannot make {folder}: {error.strerror}.", _ADVICE) from None
    finally:
        state.remove_tree(staging)
