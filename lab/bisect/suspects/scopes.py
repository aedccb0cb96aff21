"""Name the function, class or variable that each line of a Python file belongs to. No I/O."""

import re
from functools import lru_cache
from typing import NamedTuple

_DEFINITION = re.compile(r"(?:async\s+)?(def|class)\s+(\w+)|(\w+)\s*(?::[^=]+)?=(?!=)")


class Scope(NamedTuple):
    name: str  # with dots, as in `Max._impl_v1`; empty at the top of a file
    is_function: bool = False


@lru_cache(maxsize=512)
def scopes_of(source: str) -> list[Scope]:
    """Return the scope of each line. A function includes its decorators and nested functions.

    This goes by indentation alone, so it is quick and reads the syntax of any Python.
    """
    found: list[Scope] = []
    enclosing: list[tuple[int, Scope]] = [(-1, Scope(""))]
    decorators = None  # the index of the line at which a run of decorators began
    in_docstring = False
    for line in source.split("\n"):
        code = line.lstrip()
        if code and not in_docstring and code[0] not in "#)]}":
            indent = len(line) - len(code)
            while enclosing[-1][0] >= indent:
                enclosing.pop()
            outer = enclosing[-1][1]
            if not outer.is_function:
                definition = _DEFINITION.match(code)
                if code[0] == "@" and decorators is None:
                    decorators = len(found)
                elif definition and (definition[1] or decorators is None):
                    name = ".".join(filter(None, (outer.name, definition[2] or definition[3])))
                    scope = Scope(name, definition[1] == "def")
                    enclosing.append((indent, scope))
                    if decorators is not None:
                        found[decorators:] = [scope] * (len(found) - decorators)
                    decorators = None
        in_docstring ^= line.count('"""') % 2 == 1
        found.append(enclosing[-1][1])
    return found
