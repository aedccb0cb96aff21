"""A configured tree's objects: what they are, making them, and what they read. Python 3.5."""

import collections
import functools
import os
import re
import shlex
import subprocess
import time

import headers
import launcher
import tree

# `folders` are where it finds the tree's own headers.
Unit = collections.namedtuple("Unit", "output source flags folders weight")
BUILT = re.compile(r"(?m)^\[\d+/\d+\] Building \w+ object (.*)")


class Ninja:
    def __init__(self, build, jobs):
        self.build = build
        # Under another name the file is never made again, which would end a dry run at once.
        tree.write(os.path.join(build, "lab.ninja"), "include build.ninja\n")
        self.command = ["ninja", "-f", "lab.ninja", "-j", str(jobs)]
        self.compile_seconds = 0  # until the last object was there, and so without the link

    def ask(self, *arguments):
        return tree.ask(self.command + list(arguments), self.build)

    def rules(self):
        return dict(line.rsplit(": ", 1) for line in self.ask("-t", "targets", "all").splitlines())

    def units(self, targets):
        found = []
        for line in self.ask("-t", "commands", *targets).splitlines():
            if re.search(r" -MF .* -o .* -c ", line):
                words = shlex.split(line)
                source, flags = self._path(words[-1]), tuple(launcher.shared_flags(words))
                named = re.findall(r"\0(?:-I|-isystem)\0?([^\0]+)", "\0".join(flags))
                root = os.path.dirname(self.build) + "/"
                folders = tuple(f for f in map(self._path, named) if (f + "/").startswith(root))
                output = words[words.index("-o") + 1]
                found.append(Unit(output, source, flags, folders, headers.weight(source, folders)))
        return found

    def make(self, rounds, units, variables):
        """Make each list of targets in turn, and tell the share of the work that is done."""
        due = set(BUILT.findall(self.ask("-n", *rounds[-1])))
        left = {unit.output: unit.weight for unit in units if unit.output in due}
        total, done, started = sum(left.values()), 0, time.monotonic()
        for targets in filter(None, rounds):
            with subprocess.Popen(
                self.command + targets,
                cwd=self.build,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
            ) as process:
                for line in process.stdout:
                    os.write(1, line)
                    for output in BUILT.findall(os.fsdecode(line)):
                        done += left.pop(output, 0)
                        self.compile_seconds = time.monotonic() - started
                        print("lab: progress {}/{}".format(done, total), flush=True)
            if process.returncode:
                return process.returncode
        return 0

    def inputs(self, targets):
        """Every file that a rule for these targets names, and those that CMake's own rule does."""
        graph = self.ask("-t", "graph", "build.ninja", *targets)
        return set(map(self._path, re.findall(r'\[label="(.*)"\]', graph)))

    def readers(self, units):
        """Each file that the compiler read, with a bit set for each unit that read it."""
        bits, found, bit = {u.output: 1 << i for i, u in enumerate(units)}, collections.Counter(), 0
        for line in self.ask("-t", "deps").splitlines():
            if not line.startswith(" "):
                bit = bits.get(line.partition(": #deps")[0], 0)
            elif bit:
                found[self._path(line.strip())] |= bit
        return found

    @functools.lru_cache(maxsize=None)  # noqa: B019
    def _path(self, name):
        return os.path.normpath(os.path.join(self.build, name))
