"""Manages the working folder: copies the case in before a run, and sends back written files."""

import base64
import os
import shutil

import lab_traces

_CHUNK = 1 << 20


def reset(request):
    """Change to the working folder, empty it, and fill it with the case and the request's files."""
    work, case = os.environ["LAB_WORK"], os.path.join(os.environ["LAB_INPUT"], "case")
    os.chdir(work)
    lab_traces.empty_folder(work)
    for name in _files(case):
        shutil.copy(os.path.join(case, name), _ensure_parent(name))
        if name in request["files"]:  # It is about to be replaced, and may be read-only.
            os.chmod(name, os.stat(name).st_mode | 0o200)
    for name, content in request["files"].items():
        with open(_ensure_parent(name), "wb") as file:
            file.write(base64.b64decode(content))
    for name in request["folders"]:
        os.makedirs(name, exist_ok=True)
    for name, target in request["links"].items():
        os.symlink(target, _ensure_parent(name))


def _ensure_parent(name):
    """Create the parent folder of the path `name`, and return `name`."""
    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    return name


def _files(root):
    for folder, _, names in os.walk(root):
        for path in (os.path.join(folder, name) for name in names):
            if os.path.isfile(path) and not os.path.islink(path):
                yield os.path.relpath(path, root)


def file_stamps():
    """Return each working file's mtime, size and inode, so that later writes can be detected."""
    facts = {name: os.stat(name) for name in _files(".")}
    return {name: (fact.st_mtime_ns, fact.st_size, fact.st_ino) for name, fact in facts.items()}


def send_written(before, send):
    """Send lab every file that was created or changed since the `file_stamps()` in `before`."""
    for name, _ in sorted(file_stamps().items() - before.items()):
        if not {".pytest_cache", "__pycache__"} & set(name.split(os.sep)):
            os.chmod(name, 0o600)
            send(file=name, data="")
            with open(name, "rb") as file:
                for data in iter(lambda: file.read(_CHUNK), b""):
                    send(file=name, data=base64.b64encode(data).decode())


def collect(names):
    """Return the base64 content of each named file that exists, up to 256 MB each."""
    found = {}
    for name in filter(os.path.isfile, names):
        with open(name, "rb") as file:
            found[name] = base64.b64encode(file.read(256 << 20)).decode()
    return found
