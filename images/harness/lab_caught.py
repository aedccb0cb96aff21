"""Errors that the case's own code catches. Each of its `except` blocks first reports its error.

The call is put into the compiled code, so that the files and their line numbers stay as they are.
"""

import os
import sys
from importlib.machinery import SourceFileLoader

import lab_events

# It needs no name of ours, since a function may be pickled and sent to another process.
_CALL = "getattr(__import__('sys'), 'lab_caught', id)(%r)"
# A handler that names only other classes is there for an error that the script expects.
_CATCH_ALL = {
    *("Exception", "BaseException", "RuntimeError", "AssertionError"),
    *("TVMError", "InternalError", "DiagnosticError", "Error"),
}


def install():
    work, plain = os.path.join(os.getcwd(), ""), SourceFileLoader.source_to_code

    def source_to_code(loader, data, path, *more, **options):
        if isinstance(data, bytes) and str(path).startswith(work):
            return compile_source(data, path)
        return plain(loader, data, path, *more, **options)

    SourceFileLoader.source_to_code = source_to_code
    sys.lab_caught = _caught


def compile_source(source, path):
    if b"except" in source:
        try:
            return compile(_reporting(source, path), path, "exec", dont_inherit=True)
        except RecursionError:  # A tree may not be nested as deeply as text may.
            pass
    return compile(source, path, "exec", dont_inherit=True)


def _reporting(source, path):
    import ast

    tree = ast.parse(source, path)
    for handler in [node for node in ast.walk(tree) if isinstance(node, ast.ExceptHandler)]:
        classes = getattr(handler.type, "elts", [handler.type])
        names = {getattr(node, "id", None) or getattr(node, "attr", None) for node in classes}
        call = ast.parse(_CALL % names.isdisjoint(_CATCH_ALL | {None})).body[0]
        for node in ast.walk(call):
            ast.copy_location(node, handler)
        handler.body.insert(0, call)
    return tree


def _caught(expected):
    _, error, trace = sys.exc_info()
    try:
        if isinstance(error, Exception) and not isinstance(error, StopIteration):
            lab_events.report_error("caught", error, trace, tolerated=expected)
    except (RecursionError, MemoryError):
        pass
