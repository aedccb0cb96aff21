"""Use ninja to list a tree's objects, build them, and find what they read. Runs on Python 3.5."""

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

# One object file to compile. `folders` is the part of its include path that is inside the tree.
Unit = collections.namedtuple("Unit", "output source flags folders weight")
BUILT = re.compile(r"(?m)^\[\d+/\d+\] Building \w+ object (.*)")


class Ninja:
    def __init__(self, build, jobs):
        self.build = build
        # Loaded through another file, build.ninja is never regenerated. Regenerating it would end a
        # dry run at once.
        tree.write(os.path.join(build, "lab.ninja"), "include build.ninja\n")
        self.command = ["ninja", "-f", "lab.ninja", "-j", str(jobs)]
        self._jobs, self._done = jobs, 0
        self.compile_seconds = 0  # the time until the last object was compiled, excluding linking

    def ask(self, *arguments):
        return tree.ask(self.command + list(arguments), self.build)

    def rules(self):
        """Return the name of the rule that builds each target."""
        return dict(line.rsplit(": ", 1) for line in self.ask("-t", "targets", "all").splitlines())

    def units(self, targets):
        """Return a `Unit` for each object file that these targets need."""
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

    def make(self, rounds, units, variables, keep_going=False):
        """Build each list of targets in `rounds` in turn, print progress, and return the status.

        With `keep_going`, stop only after a few failures for each job.
        """
        due = set(BUILT.findall(self.ask("-n", *rounds[-1])))
        left = {unit.output: unit.weight for unit in units if unit.output in due}
        # A build that is started again carries on from the progress and the time so far.
        total, started = self._done + sum(left.values()), time.monotonic() - self.compile_seconds
        failures = ["-k", str(3 * self._jobs)] if keep_going else []
        for targets in filter(None, rounds):
            with subprocess.Popen(
                self.command + failures + targets,
                cwd=self.build,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
            ) as process:
                for line in process.stdout:
                    os.write(1, line)
                    for output in BUILT.findall(os.fsdecode(line)):
                        self._done += left.pop(output, 0)
                        self.compile_seconds = time.monotonic() - started
                        print("lab: progress {}/{}".format(self._done, total), flush=True)
            if process.returncode:
                return process.returncode
        return 0

    def inputs(self, targets):
        """Return every file in the build graph of these targets, including CMake's own inputs."""
        graph = self.ask("-t", "graph", "build.ninja", *targets)
        return set(map(self._path, re.findall(r'\[label="(.*)"\]', graph)))

    def readers(self, units):
        """Map each file that the compiler read to a bit mask of the `units` that read it."""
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
