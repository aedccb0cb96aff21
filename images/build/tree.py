"""The source tree that persists between builds. Runs on Python 3.5 and later."""

import hashlib
import os
import shutil
import subprocess
import tarfile


def walk(root, skip=()):
    """The path from `root` of every file and link, but for the top folders in `skip`."""
    for folder, folders, files in os.walk(root):
        if folder == root:
            folders[:] = [name for name in folders if name not in skip]
        links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
        for name in sorted(files + links):
            yield os.path.relpath(os.path.join(folder, name), root)


def sync(archive_path, root):
    """Make `root` hold the archive's files, and return their names. build/ is left alone.

    A file that is already right keeps its time, so that ninja does not rebuild what uses it.
    """
    os.makedirs(root, exist_ok=True)
    with tarfile.open(archive_path) as archive:
        members = {member.name: member for member in archive}
        for name in list(walk(root, skip=["build"])):
            path = os.path.join(root, name)
            if name not in members or os.path.islink(path):
                os.unlink(path)
        _remove_empty_folders(root)
        for name, member in members.items():
            _place(archive, member, os.path.join(root, name))
    return set(members)


def _remove_empty_folders(root):
    """A tree's CMake may take a submodule's folder for the submodule."""
    for folder, _, _ in os.walk(root, topdown=False):
        top = os.path.relpath(folder, root).split(os.sep)[0]
        if top not in (os.curdir, "build") and not os.listdir(folder):
            os.rmdir(folder)


def _place(archive, member, path):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if member.issym():
        os.symlink(member.linkname, path)
        return
    content = archive.extractfile(member).read()
    if not os.path.exists(path) or read(path) != content:
        with open(path, "wb") as file:
            file.write(content)
    os.chmod(path, member.mode)


def digest(root, names, by_name=()):
    """A hash of these files' names and, unless they end in one of `by_name`, of their content."""
    found = hashlib.sha256()
    for name in sorted(names):
        path = os.path.join(root, name)
        counts = not name.endswith(by_name) and os.path.isfile(path)
        found.update(os.fsencode(name) + b"\0" + (read(path) if counts else b""))
    return found.hexdigest()


def read(path):
    with open(path, "rb") as file:
        return file.read()


def write(path, text, mode=0o644):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)
    os.chmod(path, mode)


def remove(path):
    if os.path.isdir(path):
        shutil.rmtree(path)
    elif os.path.exists(path):
        os.unlink(path)


def ask(command, folder=None, errors=None):
    """What the command prints."""
    return os.fsdecode(subprocess.check_output(command, cwd=folder, stderr=errors))
