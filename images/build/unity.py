"""Compile several source files as one translation unit. Runs on Python 3.5 and later.

Most of a file's compile time goes into templates that its neighbours instantiate too. The object
of a unit's first file gets the code of them all, and the other objects are empty, so the tree's own
link commands work unchanged.

Files that each compile alone may clash in a unit, as when two have a helper of the same name. The
files that the errors are in are then split off, and that is remembered beside the compiler cache.
"""

import collections
import glob
import hashlib
import json
import os
import re

import headers
import launcher
import tree

MOST_FILES = 16
# A file that is split off joins others that were. If it clashes there too, it is compiled alone.
ALONE = 2
# A unit costs about as much as its heaviest file, plus this share of each other file.
_SHARE_OF_OTHERS = 0.2


class Unity:
    """The grouping of a tree's objects into units. `prefixes` names their precompiled headers."""

    def __init__(self, objects, prefixes, source):
        self._objects, self._prefixes, self._source = objects, prefixes, source
        self._build = os.path.join(source, "build")
        self._memory = os.path.join(os.environ["LAB_CCACHE"], "lab-splits.json")
        try:
            self._splits = json.loads(os.fsdecode(tree.read(self._memory)))
        except (OSError, ValueError):
            self._splits = {}
        self._only_this_build = set()
        self.units = {}  # the objects in each unit, by the name of its source file
        self._regroup()

    def compiled(self):
        """Return the objects that take a compile, with one `Unit` in place of each unit's files."""
        merged = {member for members in self.units.values() for member in members}
        found = [each for each in self._objects if each not in merged]
        for name, members in sorted(self.units.items()):
            weights = [member.weight for member in members]
            weight = max(weights) + int(_SHARE_OF_OTHERS * (sum(weights) - max(weights)))
            found.append(members[0]._replace(source=os.path.join(self._build, name), weight=weight))
        return found

    def split_failed(self):
        """Split the units that have failed to compile, and return the objects of their files."""
        affected = []
        for name, members in sorted(self.units.items()):
            log = os.path.join(self._build, name + launcher.FAILED)
            if os.path.exists(log):
                blamed = blamed_lines(name, os.fsdecode(tree.read(log)))
                for line, member in enumerate(members, 1):
                    if line in blamed:
                        self._splits[self._name(member)] = self._level(member) + 1
                    elif not blamed:  # The compiler was killed, or the fault is in a header.
                        self._only_this_build.add(member)
                affected += [member.output for member in members]
        self._regroup()
        return affected

    def remember_splits(self):
        """Save the splits. Call it only after a good build, as a broken header fails any unit."""
        tree.write(self._memory + ".new", json.dumps(self._splits, sort_keys=True))
        os.replace(self._memory + ".new", self._memory)

    def _name(self, member):
        return os.path.relpath(member.source, self._source)

    def _level(self, member):
        return ALONE if member in self._only_this_build else self._splits.get(self._name(member), 0)

    def _regroup(self):
        groups = collections.defaultdict(list)
        for each in sorted(self._objects):
            is_cpp = each.source.endswith((".cc", ".cpp")) and os.path.isfile(each.source)
            if is_cpp and headers.scan(each.source).plain and self._level(each) < ALONE:
                target, folder = each.output.partition(".dir/")[0], self._name(each).split("/")[:-1]
                prefix = self._prefixes.get(each.output)
                groups[target, tuple(folder[:2]), each.flags, prefix, self._level(each)].append(
                    each
                )
        self.units = {}
        for group in groups.values():
            for members in buckets(group, self._name):
                if len(members) > 1:
                    self.units[self._write(members)] = members
        for path in glob.glob(os.path.join(glob.escape(self._build), launcher.UNIT + "*")):
            if os.path.basename(path) not in self.units:
                os.unlink(path)

    def _write(self, members):
        """Write a unit's source file, with one line for each member, and return its name."""
        paths = (os.path.relpath(member.source, self._build) for member in members)
        text = "".join('#include "{}"\n'.format(path) for path in paths)
        digest = hashlib.sha256(os.fsencode(members[0].output + text)).hexdigest()
        name = "{}{}.cc".format(launcher.UNIT, digest[:16])
        if not os.path.exists(os.path.join(self._build, name)):
            tree.write(os.path.join(self._build, name), text)
        return name


def buckets(items, name_of, bit=0):
    """Divide `items` into lists of at most MOST_FILES, by the bits of the hashes of their names.

    An item that comes or goes changes only its own list, or the two halves of it.
    """
    if len(items) <= MOST_FILES:
        return [items]
    halves = [], []
    for item in items:
        digest = hashlib.sha256(os.fsencode(name_of(item))).hexdigest()
        halves[int(digest, 16) >> bit & 1].append(item)
    return [bucket for half in halves if half for bucket in buckets(half, name_of, bit + 1)]


def blamed_lines(unit, errors):
    """Return the lines of the file `unit` under whose #include clang's output has an error."""
    blamed, current = set(), None
    for line in errors.splitlines():
        if line.startswith("In file included from "):
            found = re.search(re.escape(unit) + r":(\d+):", line)
            current = int(found.group(1)) if found else current
        elif " error: " in line and current:
            blamed.add(current)
    return blamed
