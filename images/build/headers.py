"""Find what source files include, without running a compiler. Runs on Python 3.5 and later.

The result is only used to choose headers to precompile and to estimate a file's compile time, so
missing an include does no harm.
"""

import collections
import functools
import os
import re

import tree

# A header is precompiled for a folder if this share of the folder's files includes it.
COMMON = 0.45
DIRECTIVE = re.compile(rb"(?m)^[ \t]*#[ \t]*(\w+)[ \t]*(\S*)")

# `guarded` is true if the file has an include guard. `plain` is false if a macro is defined before
# an #include, because the macro may change what the included header means.
Scan = collections.namedtuple("Scan", "includes guarded plain size")


@functools.lru_cache(maxsize=None)
def scan(path):
    """Parse a file's directives, and return a `Scan` with its unconditional includes.

    A file that the build has yet to generate is treated as empty.
    """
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
    """Return a (path, `<name>`) pair for each header that the file includes directly.

    The path is None for a header outside `folders`, and the name is None for a quoted include.
    Headers without an include guard are left out.
    """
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
    """Return all the headers that `source` includes, directly or not, in the order of inclusion.

    Each key is a header's path, or its `<name>` if the path is unknown. Each value is the `<name>`,
    or None for a quoted include.
    """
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
    """Estimate the relative compile time of `source`. Its own code weighs more than its headers."""
    sizes = (scan(key).size if os.path.isabs(key) else 10000 for key in reached(source, folders))
    return 20000 + 20 * scan(source).size + sum(sizes)


def common(sources, folders, base):
    """Return the text of a header that includes the headers which many of `sources` include.

    Its quoted paths are relative to the folder `base`.
    """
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
