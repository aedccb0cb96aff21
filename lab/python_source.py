"""What can be told of Python source without running it."""

import ast
import warnings
from importlib.util import decode_source

from lab.errors import InputError


def decode_script(content: bytes, name: object = "The script") -> str:
    """The text that Python itself reads from `content`."""
    try:
        return decode_source(content)
    except (SyntaxError, UnicodeError, LookupError):
        raise InputError(f"{name} is not text in UTF-8.", "Save it as UTF-8.") from None


def parse(source: str | bytes) -> ast.Module | None:
    """The tree of `source`, or None. Nothing is run."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def syntax_error(source: str) -> SyntaxError | None:
    """Why `source` does not compile. Unlike `parse`, this sees a `return` outside a function."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(source, "repro.py", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError):
        return SyntaxError("too deeply nested")
    return None


def undefined_names(source: str) -> dict[str, int]:
    """Each name that is used and never defined, with the line of its first use."""
    from pyflakes.checker import Checker
    from pyflakes.messages import UndefinedName

    tree = parse(source)
    if tree is None:
        return {}
    # TVMScript writes shapes as strings in annotations, which pyflakes takes for names.
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    try:
        messages = Checker(tree, "repro.py").messages
    except RecursionError:
        return {}
    names: dict[str, int] = {}
    for message in sorted(messages, key=lambda message: message.lineno):
        if isinstance(message, UndefinedName) and message.message_args[0] in used:
            names.setdefault(message.message_args[0], message.lineno)
    return names
