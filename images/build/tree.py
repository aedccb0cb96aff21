"""Maintain the source tree that persists between builds. Runs on Python 3.5 and later."""

import hashlib
import os
import shutil
import subprocess
import tarfile


def walk(root, skip=()):
    """Yield the relative path of each file and link in `root`, skipping top folders in `skip`."""
    for folder, folders, files in os.walk(root):
        if folder == root:
            folders[:] = [name for name in folders if name not in skip]
        links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
        for name in sorted(files + links):
            yield os.path.relpath(os.path.join(folder, name), root)


def sync(archive_path, root):
    """Make `root` contain exactly the tar file's files, apart from build/, and return their names.

    An unchanged file keeps its modification time, so that ninja does not rebuild what depends on
    it.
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
    """Delete empty folders, since TVM's CMake may mistake one for a checked-out submodule."""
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
    """Return a hash of these files' names and contents.

    For a file whose name ends in a suffix in `by_name`, only the name is hashed.
    """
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
    """Run `command` and return its standard output."""
    return os.fsdecode(subprocess.check_output(command, cwd=folder, stderr=errors))
