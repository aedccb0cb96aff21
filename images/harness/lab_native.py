"""Resolves function names for the native stack frames that crash.c recorded."""

import os


def _run_tool(*argv):
    """Run a command and return its output, or an empty string if it fails."""
    import subprocess

    try:
        return subprocess.check_output(argv, stderr=subprocess.DEVNULL, timeout=20).decode()
    except (OSError, ValueError, subprocess.SubprocessError):
        return ""


def _unexported_names(library, offsets):
    """Return the function name at each offset of a TVM library, using its symbol table."""
    # Without a symbol table addr2line gives the nearest exported name, which is a wrong one.
    if "tvm" not in os.path.basename(library) or ".symtab" not in _run_tool(
        "readelf", "-S", library
    ):
        return {}
    names = _run_tool("addr2line", "-f", "-e", library, *offsets).splitlines()[::2]
    return {offset: name for offset, name in zip(offsets, names) if name != "??"}


def frames(report):
    """Parse crash.c's report into [library, offset, function] rows, innermost first.

    Function names are demangled, and unknown parts are empty strings.
    """
    rows = [line.split("\t") for line in report.splitlines() if line.count("\t") == 2]
    for library in {row[0] for row in rows if not row[2]}:
        unnamed = [row for row in rows if row[0] == library and not row[2]]
        names = _unexported_names(library, [row[1] for row in unnamed])
        for row in unnamed:
            row[2] = names.get(row[1], "")
    named = [row for row in rows if row[2]]
    if named:
        for row, name in zip(named, _run_tool("c++filt", *[row[2] for row in named]).splitlines()):
            row[2] = name
    return rows
