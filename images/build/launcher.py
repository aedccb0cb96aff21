"""Compiles one file of a quick build, given g++'s command. Runs on Python 3.5 and later.

It tries clang with the folder's precompiled header, then clang alone, then g++ as in a release
build. ccache sees only `-include` of a plain header. On a miss it calls this file again as its
compiler, and only then is that header precompiled.
"""

import fcntl
import json
import os
import subprocess
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
PREFIX = "lab-prefix-"
BY_GCC = ".by-gcc"  # beside an object that clang did not make
REJECTED = "rejected"  # in HERE, once g++ has refused a file too


def shared_flags(arguments):
    """A compiler's arguments without those that name one file's input and outputs."""
    flags, words = [], iter(arguments)
    for word in words:
        if word in ("-o", "-MT", "-MF"):
            next(words)
        elif word not in ("-c", "-MD"):
            flags.append(word)
    return flags[:-1]


def launch(plan, command):
    output = command[command.index("-o") + 1]
    prefix = plan["prefixes"].get(output)
    clang = ["ccache", os.path.join(HERE, "clang++")]
    if os.path.exists(output + BY_GCC):
        os.unlink(output + BY_GCC)
    for more in ([["-include", prefix]] if prefix else []) + [[]]:
        done = subprocess.run(
            clang + more + [word for word in command[1:] if not word.startswith("-O")],
            env=dict(os.environ, CCACHE_DEPEND="1"),  # or ccache would preprocess it first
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
    prefix = next((word for word in arguments if os.path.basename(word).startswith(PREFIX)), None)
    if prefix:
        at = arguments.index(prefix)
        del arguments[at - 1 : at + 1]
        if not precompile(plan["clang"] + shared_flags(arguments), prefix):
            return 1
        arguments = ["-include-pch", prefix + ".ast"] + arguments
    return os.execv(plan["clang"][0], plan["clang"] + arguments)


def precompile(command, prefix):
    """Not as .pch or .gch, which ccache would look for and hash."""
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
