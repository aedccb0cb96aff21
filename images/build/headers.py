"""What source files include, read without a compiler. Runs on Python 3.5 and later.

It only chooses what to precompile and guesses what a file costs, so it may miss an include.
"""

import collections
import functools
import os
import re

import tree

# A header is precompiled for a folder if this share of the folder's files includes it.
COMMON = 0.45
DIRECTIVE = re.compile(rb"(?m)^[ \t]*#[ \t]*(\w+)[ \t]*(\S*)")

# `plain` is false if a macro is set before an include, and so may change what that one means.
Scan = collections.namedtuple("Scan", "includes guarded plain size")


@functools.lru_cache(maxsize=None)
def scan(path):
    """The includes that no condition holds back. A file that the build generates has none yet."""
    text = tree.read(path) if os.path.isfile(path) else b""
    found = DIRECTIVE.findall(re.sub(rb"(?s)//[^\n]*|/\*.*?\*/", b" ", text))
    guarded = (b"pragma", b"once") in found
    if len(found) > 2 and found[0][0] == b"ifndef" and found[1] == (b"define", found[0][1]):
        found, guarded = found[2:-1], True
    includes, depth, defined, plain = [], 0, False, True
    for word, argument in found:
        depth += word.startswith(b"if") - (word == b"endif")
        defined = defined or word in (b"define", b"undef")
        if word == b"include":
            plain = plain and not defined
            if depth == 0 and plain and re.match(rb'(<.+>|".+")$', argument):
                includes.append(os.fsdecode(argument))
    return Scan(includes, guarded, plain, len(text))


@functools.lru_cache(maxsize=None)
def _direct(path, folders):
    """Each header as its path and its name in angle brackets; it may lack either."""
    found = []
    for spelled in scan(path).includes:
        name, quoted = spelled[1:-1], spelled.startswith('"')
        places = ((os.path.dirname(path),) if quoted else ()) + folders
        paths = (os.path.normpath(os.path.join(place, name)) for place in places)
        header = next(filter(os.path.isfile, paths), None)
        if scan(header).guarded if header else not quoted:
            found.append((header, None if quoted else spelled))
    return found


def reached(source, folders):
    """All that `source` includes, in the order met: each one's name by its path, if it has one."""
    seen = collections.OrderedDict()

    def visit(path):
        for header, name in _direct(path, folders):
            if (header or name) not in seen:
                seen[header or name] = name
                if header:
                    visit(header)

    visit(source)
    return seen


def weight(source, folders):
    """In proportion to the time that it takes to compile, roughly: its own code counts most."""
    sizes = (scan(key).size if os.path.isabs(key) else 10000 for key in reached(source, folders))
    return 20000 + 20 * scan(source).size + sum(sizes)


def common(sources, folders, base):
    """The text of a header in the folder `base` that includes what many of `sources` do."""
    counts, names = collections.Counter(), collections.OrderedDict()
    for source in sorted(sources):
        for key, name in reached(source, folders).items():
            counts[key] += 1
            names.setdefault(key, name)
    return "".join(
        "#include {}\n".format(name or '"{}"'.format(os.path.relpath(key, base)))
        for key, name in names.items()
        if counts[key] >= COMMON * len(sources)
    )
