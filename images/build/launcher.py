"""Compile one file of a quick build, given its g++ command. Runs on Python 3.5 and later.

The launcher tries clang with the folder's precompiled header, then clang without it, and then g++
as in a release build. ccache sees only `-include` of a plain header. On a cache miss, ccache runs
this script again as its compiler, and only then is the header precompiled.
"""

import fcntl
import json
import os
import subprocess
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
PREFIX = "lab-prefix-"
BY_GCC = ".by-gcc"  # the suffix of a marker file beside each object that g++ compiled
REJECTED = "rejected"  # a marker file in HERE, written when g++ also fails on a file


def shared_flags(arguments):
    """Return a compiler's arguments without those that name the input file and the outputs."""
    flags, words = [], iter(arguments)
    for word in words:
        if word in ("-o", "-MT", "-MF"):
            next(words)
        elif word not in ("-c", "-MD"):
            flags.append(word)
    return flags[:-1]


def launch(plan, command):
    """Compile one file with clang, falling back to g++, and return the exit status."""
    output = command[command.index("-o") + 1]
    prefix = plan["prefixes"].get(output)
    clang = ["ccache", os.path.join(HERE, "clang++")]
    if os.path.exists(output + BY_GCC):
        os.unlink(output + BY_GCC)
    for more in ([["-include", prefix]] if prefix else []) + [[]]:
        done = subprocess.run(
            clang + more + [word for word in command[1:] if not word.startswith("-O")],
            # Depend mode stops ccache from preprocessing the file first.
            env=dict(os.environ, CCACHE_DEPEND="1"),
            stderr=subprocess.PIPE,
        )
        if done.returncode == 0:
            return 0
        print("lab: clang {} refused {}".format("with a prefix" if more else "alone", output))
        with open(os.path.join(HERE, "clang.log"), "ab") as log:
            log.write(done.stderr[:2000])
    sys.stdout.flush()
    status = subprocess.call(["ccache"] + command)
    open(os.path.join(HERE, REJECTED) if status else output + BY_GCC, "w").close()
    return status


def run_clang(plan, arguments):
    """Run clang for ccache, using the precompiled form of any prefix header in `arguments`."""
    prefix = next((word for word in arguments if os.path.basename(word).startswith(PREFIX)), None)
    if prefix:
        at = arguments.index(prefix)
        del arguments[at - 1 : at + 1]
        if not precompile(plan["clang"] + shared_flags(arguments), prefix):
            return 1
        arguments = ["-include-pch", prefix + ".ast"] + arguments
    return os.execv(plan["clang"][0], plan["clang"] + arguments)


def precompile(command, prefix):
    """Precompile the header `prefix` unless that was already tried, and return whether it worked.

    The output ends in .ast, because ccache would find and hash a .pch or .gch file.
    """
    with open(prefix) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not any(os.path.exists(prefix + ending) for ending in (".ast", ".failed")):
            command += ["-fpch-instantiate-templates", "-MD", "-MF", prefix + ".d"]
            if subprocess.call(command + ["-x", "c++-header", prefix, "-o", prefix + ".ast"]):
                open(prefix + ".failed", "w").close()
    return os.path.exists(prefix + ".ast")


def main():
    with open(os.path.join(HERE, "quick.json")) as file:
        plan = json.load(file)
    if sys.argv[1] == "--clang":
        return run_clang(plan, sys.argv[2:])
    return launch(plan, sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
