"""Reports the errors that the case's own code catches, without changing that code.

The interpreter calls a hook whenever an exception passes through a frame. If that line of the case
is inside a `try` with a matching `except`, the error is reported. Tracing slows down pure Python
before 3.12, so it is enabled only for a case that has an `except`.
"""

import ast
import atexit
import builtins
import ctypes
import os
import re
import sys
import types
import warnings

import lab_events

_BROAD = (Exception, BaseException)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_TVM_FILE = re.compile(r"/(site-packages|(?<!/tests/)python)/(tvm|tvm_ffi|topi|vta)/")
_TVM_MODULE = re.compile(r"(tvm|tvm_ffi|topi|vta)(\.|$)")
_NAMES_TVM_MODULE = re.compile(r"(module|named|from) '(tvm|tvm_ffi|topi|vta)[.']")
_MONITORING_TOOL = 4  # a sys.monitoring tool ID that Python has not reserved

# For each file and line, the `except` clauses that guard it, innermost first.
_handlers = {}
_thread_starters = []


def install(library):
    """Start tracing caught errors in this process. `library` is the loaded build of crash.c.

    Tracing stops at exit, before the interpreter tears this module down.
    """
    for folder, _, names in os.walk(os.getcwd()):
        for name in names:
            if name.endswith(".py"):
                _read_handlers(os.path.join(folder, name))
    if not _handlers:
        return
    if hasattr(sys, "monitoring"):
        monitoring = sys.monitoring
        monitoring.use_tool_id(_MONITORING_TOOL, "lab")
        monitoring.register_callback(_MONITORING_TOOL, monitoring.events.RAISE, _on_raise)
        atexit.register(monitoring.set_events, _MONITORING_TOOL, 0)
        monitoring.set_events(_MONITORING_TOOL, monitoring.events.RAISE)
    else:
        # Unlike sys.settrace, this calls Python code only for exceptions, and does not copy local
        # variables.
        _thread_starters.append(lambda: library.lab_trace_errors(ctypes.py_object(_on_trace)))
        watch_this_thread()
        atexit.register(sys.settrace, None)


def watch_this_thread():
    for start in _thread_starters:
        start()


def _read_handlers(path):
    try:
        with open(path, "rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            source = file.read()
            if re.search(rb"\bexcept\b", source):
                _index_handlers(ast.parse(source), path)
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        pass  # If the script loads this file, it gets the error itself.


def _index_handlers(tree, path):
    """Record in `_handlers` which `except` clauses guard each line of a parsed file."""
    pending = [(tree, ())]
    while pending:
        node, handlers = pending.pop()
        if handlers and hasattr(node, "lineno"):
            lines = _handlers.setdefault(path, {})
            lines[node.lineno] = max(lines.get(node.lineno, ()), handlers, key=len)
        handlers = () if isinstance(node, _SCOPES) else handlers
        guarded = node.body if hasattr(node, "handlers") else ()
        for child in ast.iter_child_nodes(node):
            pending.append((child, (*node.handlers, *handlers) if child in guarded else handlers))


def _on_raise(code, offset, error):
    if code.co_filename in _handlers:
        _on_trace(sys._getframe(1), (type(error), error, error.__traceback__))


def _on_trace(frame, raised):
    """Report an exception passing through `frame` if an `except` there will swallow it."""
    _, error, trace = raised
    handlers = _handlers.get(frame.f_code.co_filename, {}).get(frame.f_lineno)
    if not handlers or not isinstance(error, Exception) or isinstance(error, StopIteration):
        return
    try:
        for handler in handlers:
            caught_as = _caught_as(handler, error, frame.f_globals)
            if caught_as and not _reraises(handler):
                broad, from_tvm = caught_as in _BROAD, _is_from_tvm(error, trace)
                lab_events.report_error(
                    "caught", error, trace, from_tvm=from_tvm, tolerated=not (broad and from_tvm)
                )
                return
    except (RecursionError, MemoryError):
        pass


def _caught_as(handler, error, variables):
    """Return the class in the `except` clause that `error` is an instance of, or None."""
    if handler.type is None:
        return BaseException
    for node in getattr(handler.type, "elts", [handler.type]):
        named = _value_of(node, variables)
        classes = named if isinstance(named, tuple) else (named,)
        # A local variable cannot be read without side effects, so it is compared by name.
        name = getattr(node, "id", None) or getattr(node, "attr", None)
        for ancestor in type(error).__mro__:
            if ancestor.__name__ == name if named is None else ancestor in classes:
                return ancestor
    return None


def _value_of(node, variables):
    """Return the value of a global name such as `tvm.error.InternalError`, or None if unknown."""
    if isinstance(node, ast.Name):
        return variables.get(node.id, vars(builtins).get(node.id))
    owner = _value_of(node.value, variables) if isinstance(node, ast.Attribute) else None
    return vars(owner).get(node.attr) if isinstance(owner, types.ModuleType) else None


def _reraises(handler):
    return isinstance(handler.body[-1], ast.Raise) and handler.body[-1].exc is None


def _is_from_tvm(error, trace):
    """Return whether TVM raised the error, or lacks a module or attribute that the script used."""
    lacks = isinstance(error, (ImportError, AttributeError))
    classes = (type(error), type(getattr(error, "obj", None)) if lacks else object)
    if any(_TVM_MODULE.match(str(each.__module__)) for each in classes):
        return True
    if lacks and _NAMES_TVM_MODULE.search(str(error)):
        return True
    while trace:
        code, variables = trace.tb_frame.f_code, trace.tb_frame.f_globals
        if _TVM_FILE.search(code.co_filename) or _TVM_MODULE.match(str(variables.get("__name__"))):
            return True
        trace = trace.tb_next
    return False
