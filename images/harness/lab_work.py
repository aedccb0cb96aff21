"""The working folder: a fresh copy of the case before a run, and what the script wrote after."""

import base64
import os
import shutil

_CHUNK = 1 << 20


def reset(request):
    work, case = os.environ["LAB_WORK"], os.path.join(os.environ["LAB_INPUT"], "case")
    os.chdir(work)
    for name in os.listdir():
        if os.path.isdir(name) and not os.path.islink(name):
            shutil.rmtree(name, ignore_errors=True)
        else:
            os.remove(name)
    for name in _files(case):
        shutil.copy(os.path.join(case, name), _with_folder(name))
    for name, content in request["files"].items():
        with open(_with_folder(name), "wb") as file:
            file.write(base64.b64decode(content))
    for name in request["folders"]:
        os.makedirs(name, exist_ok=True)
    for name, target in request["links"].items():
        os.symlink(target, _with_folder(name))


def _with_folder(name):
    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    return name


def _files(root):
    for folder, _, names in os.walk(root):
        for path in (os.path.join(folder, name) for name in names):
            if os.path.isfile(path) and not os.path.islink(path):
                yield os.path.relpath(path, root)


def stamps():
    """What tells whether a file has been written since."""
    facts = {name: os.stat(name) for name in _files(".")}
    return {name: (fact.st_mtime_ns, fact.st_size, fact.st_ino) for name, fact in facts.items()}


def send_written(before, answer):
    for name, _ in sorted(stamps().items() - before.items()):
        if not {".pytest_cache", "__pycache__"} & set(name.split(os.sep)):
            os.chmod(name, 0o600)
            answer(file=name, data="")
            with open(name, "rb") as file:
                for data in iter(lambda: file.read(_CHUNK), b""):
                    answer(file=name, data=base64.b64encode(data).decode())


def collect(names):
    found = {}
    for name in filter(os.path.isfile, names):
        with open(name, "rb") as file:
            found[name] = base64.b64encode(file.read(256 << 20)).decode()
    return found
