"""Find the files whose mere presence changes what a compiler reads. Runs on Python 3.5 and later.

Ninja and ccache know the files that an object was compiled from. Neither knows where the compiler
looked and found nothing, so both miss a new header that shadows an old header, or that
`__has_include` tests for. Objects are therefore reused only between trees that have the same set of
such files.
"""

import functools
import hashlib
import os
import re
import subprocess

import tree

SOURCES = (".h", ".hh", ".hpp", ".hxx", ".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".mm", ".in")
DIRECTIVE = re.compile(rb"(?m)^[ \t]*#[ \t]*(include|import|if|elif|define)((?:.*\\\r?\n)*.*)")
FILE_NAME = re.compile(rb"[<\"]([\w./+-]+)[>\"]")
SEARCH_FLAG = re.compile(r"\0(?:-I|-isystem|-iquote|-idirafter)\0?([^\0]+)")


class Lookups:
    """The header lookups that compiling a tree can make: the names sought and the folders searched.

    `files` lists the tree's files and the files that its build generates, relative to `root`.
    """

    def __init__(self, root, files, units):
        self.root, self.files = root, set(files)
        build = os.path.join(root, "build")
        flags = {"\0".join(unit.flags) for unit in units}
        folders = {name for text in flags for name in SEARCH_FLAG.findall(text)}
        folders = {os.path.normpath(os.path.join(build, name)) for name in folders}
        own = {folder for folder in folders if (folder + "/").startswith(root + "/")}
        system = system_folders()
        self.folders = {os.path.relpath(folder, root) for folder in own}
        self.outside = sorted(folders - own) + system
        self.included, self.probed = set(), probed_by(system)
        # Flags can name headers too, as in -DCONFIG_HEADER="config.h" and -include config.h.
        for text in flags:
            self.probed.update(file_names(os.fsencode(text)))
            self.included.update(map(os.path.basename, re.findall(r"\0-include\0([^\0]+)", text)))
        self._scan()

    def _scan(self):
        """Collect the header names that the sources include or test for, following the includes."""
        scanned, waiting = set(), [name for name in self.files if name.endswith(SOURCES)]
        while waiting:
            for path in (os.path.join(self.root, name) for name in waiting):
                for word, rest in DIRECTIVE.findall(
                    tree.read(path) if os.path.isfile(path) else b""
                ):
                    if word in (b"include", b"import"):
                        self.included.update(file_names(rest))
                    else:
                        names = file_names(rest)
                        self.probed.update(
                            x for x in names if "." in x or b"INCLUDE" in rest.upper()
                        )
            scanned.update(waiting)
            named = self.included | self.probed
            waiting = [name for name in self.files - scanned if os.path.basename(name) in named]

    def key(self):
        """Return a hash of the files whose presence decides which header a lookup finds.

        Two trees have the same hash only if every lookup that works in both finds the same file.
        """
        paths = {name: os.path.join(self.root, name) for name in self.files}
        named = self.included | self.probed
        links = {
            name: os.readlink(path)
            for name, path in paths.items()
            if os.path.islink(path) and (os.path.isdir(path) or os.path.basename(name) in named)
        }
        # A symlink to a folder gives a header extra paths that are not in the tree's file list.
        linked = [
            os.path.realpath(paths[name]) + "/" for name in links if os.path.isdir(paths[name])
        ]
        deciding = [
            name
            for name, path in paths.items()
            if os.path.basename(name) in self.probed
            or (os.path.basename(name) in named and path.startswith(tuple(linked)))
            or self._has_rival(name)
        ]
        return hashlib.sha256(
            os.fsencode(repr((sorted(deciding), sorted(links.items()))))
        ).hexdigest()

    def _has_rival(self, name):
        """Return whether one #include could find either the file `name` or a different file."""
        parts = name.split("/")
        for at in range(len(parts)):
            spelling = "/".join(parts[at:])
            # A quoted include is first sought beside the including file, which may be anywhere.
            if parts[-1] in self.included or ("/".join(parts[:at]) or ".") in self.folders:
                # With ../ an include also reaches the folders above those that are searched.
                inside = (os.path.normpath(os.path.join(x, spelling)) for x in self._above())
                if parts[-1] in self.included and any(
                    x != name and x in self.files for x in inside
                ):
                    return True
                outside = (x for x in self.outside if parts[at] in listing(x))
                if any(os.path.isfile(os.path.join(x, spelling)) for x in outside):
                    return True
        return False

    def _above(self):
        """Yield each folder on the include path, and all of its parent folders in the tree."""
        for folder in self.folders:
            parts = folder.split("/")
            yield from ("/".join(parts[:count]) for count in range(len(parts) + 1))


@functools.lru_cache(maxsize=None)
def listing(folder):
    return set(os.listdir(folder)) if os.path.isdir(folder) else set()


def file_names(text):
    return {os.path.basename(os.fsdecode(name)) for name in FILE_NAME.findall(text)}


def system_folders():
    """Return the default include path of the toolchain's g++."""
    said = tree.ask(["g++", "-v", "-E", "-x", "c++", os.devnull], errors=subprocess.STDOUT)
    listed = said.partition("<...> search starts here:")[2].partition("End of search list")[0]
    return [os.path.normpath(line.strip()) for line in listed.strip().splitlines()]


def probed_by(folders):
    """Return the headers that the C++ library in `folders` tests for with __has_include."""
    own = [folder for folder in folders if "/c++" in folder]
    found = subprocess.run(
        ["grep", "-rh", "__has_include", os.devnull] + own, stdout=subprocess.PIPE
    )
    return file_names(found.stdout)
