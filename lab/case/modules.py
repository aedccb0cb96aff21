"""The local modules that a script imports, found without running it."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import PurePosixPath

from lab.case.tests import entry_points
from lab.python_source import decode_script, imports_of

_UNDER_TEST = ("tvm", "tvm_ffi")


def local_modules(
    script: str, content: bytes, read: Callable[[str], bytes | None]
) -> dict[str, bytes]:
    """By their paths, with what they import in turn, and what pytest would load for a test."""
    read = cache(read)
    folders = list(PurePosixPath(script).parents)
    # Python looks in the script's folder. Pytest looks in the first one that is no package.
    roots = [folders[0], *[x for x in folders if read(str(x / "__init__.py")) is None][:1]]
    waiting = [script]
    if b"def test" in content or entry_points(script, content).pytest:
        waiting += (str(folder / "conftest.py") for folder in folders)
        waiting += (str(folder / "__init__.py") for folder in folders[:-1])
    found: dict[str, bytes] = {}
    while waiting:
        name = waiting.pop()
        if name not in found and (text := read(name)) is not None:
            found[name] = text
            for module in sorted(imports_of(decode_script(text, name))):
                waiting += _files_of(module, PurePosixPath(name), roots)
    del found[script]
    return found


def _files_of(module: str, importer: PurePosixPath, roots: list[PurePosixPath]) -> Iterator[str]:
    """Every file that importing `module` may load."""
    parts = module.lstrip(".").split(".")
    if level := len(module) - len(module.lstrip(".")):
        roots = list(importer.parents)[level - 1 : level]
    elif parts[0] in _UNDER_TEST:
        return
    for root in roots:
        for count in range(1, len(parts) + 1):
            stem = root.joinpath(*parts[:count])
            yield from (f"{stem}.py", f"{stem}/__init__.py")
