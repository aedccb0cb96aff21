"""Works out what a script prints and asserts by inspecting its source code."""

import ast
import re
from functools import cached_property

from lab.python_source import parse

# In the text of a print call, this character marks a value that is only known at run time.
_ANY = "\0"
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[-+ #\d.]*[a-z]")
_PRINTER = re.compile(r"(?:p?print|(?:sys\.std\w+\.write)|log\w*\.(?:info|warning|error))$")
_BUG_MESSAGE = re.compile(
    r"(?i)(?<!no )(?<!not )\b(?:bug|mismatch|inconsisten\w+|wrong|reproduced)\b"
)


class Prints:
    """What a script prints, asserts and catches, as inferred from its source without running it."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.code = re.sub(r'#.*|(?ms:^ *""".*?""")', "", source)  # without comments and docstrings
        tree = parse(source)
        self._nodes = list(ast.walk(tree or ast.Module([], [])))
        lines = [
            x
            for call in _print_calls(self._nodes)
            for x in _template(call).split("\n")
            if x.strip()
        ]
        labelled = {x for x in lines if len(re.findall(r"[^\W\d]", x)) >= 3}
        self._labels = re.compile("|".join(map(_template_pattern, labelled)) or "(?!)")
        bare = [line for line in lines if _ANY in line and line not in labelled]
        last = tree.body[-1] if tree and tree.body else None
        is_cut_off = isinstance(last, ast.Expr) and isinstance(last.value, ast.Name | ast.Attribute)
        # A script that is missing, cut short or damaged may do anything once it is repaired.
        self.is_partial = last is None or is_cut_off
        self.is_silent = not lines and ".show(" not in source
        self.prints_bare_values = bool(bare) or ".show(" in source or self.is_partial

    def matches_print(self, text: str) -> bool:
        """Return whether a line of output matches the fixed text of one of the script's prints."""
        return bool(self._labels.match("".join(text.split())))

    def as_written(self, statement: str) -> str | None:
        """Return the script's line that matches a traceback's `statement`, without its comment.

        Differences in spacing and comments are ignored. If no line matches, return None, or
        `statement` itself if the script is incomplete.
        """
        lines = (line.partition("  #")[0].strip() for line in self.source.splitlines())
        wanted = "".join(statement.partition("  #")[0].split())
        same = (line for line in lines if "".join(line.split()) == wanted)
        return next(same, statement if self.is_partial else None)

    @cached_property
    def catches(self) -> bool:
        """Return whether the script has an `except` block that does not raise."""
        return any(
            isinstance(node, ast.ExceptHandler)
            and not any(isinstance(inner, ast.Raise) for inner in ast.walk(node))
            for node in self._nodes
        )

    @cached_property
    def is_random(self) -> bool:
        """Return whether the script uses random values without setting a seed."""
        draws = re.search(r"\brand(?:om|n|int)?[.(]|\btorch\.nn\b", self.source)
        return bool(draws) and not re.search(r"seed|(?:default_rng|RandomState)\(\w", self.source)

    @cached_property
    def asserts(self) -> bool:
        return bool(re.search(r"(?m)^[^#\n]*\bassert(?:_\w+\(|[A-Z]\w+\(| )", self.source))

    @cached_property
    def bug_message(self) -> str | None:
        """Return a message such as "mismatch" that the script prints only if it detects the bug.

        Return None if the script has no such conditional print.
        """
        branches = [node for node in self._nodes if isinstance(node, ast.If)]
        inside = [
            x for node in branches if "__name__" not in ast.dump(node.test) for x in node.body
        ]
        inside += [x for node in branches for x in node.orelse]
        calls = _print_calls([node.value for node in inside if isinstance(node, ast.Expr)])
        starts = (_template(call).strip().split(_ANY)[0].split("\n")[0] for call in calls)
        return next((text for text in starts if _BUG_MESSAGE.search(text)), None)


def _print_calls(nodes: list[ast.AST] | list[ast.expr]) -> list[ast.Call]:
    """Return the nodes that are calls to `print` or to a similar output or logging function."""
    return [
        node
        for node in nodes
        if isinstance(node, ast.Call)
        and isinstance(node.func, ast.Name | ast.Attribute)
        and _PRINTER.match(ast.unparse(node.func))
    ]


def _template(call: ast.Call) -> str:
    """Return the text that a print call outputs, with `_ANY` in place of each run-time value."""
    return " ".join(map(_template_of_argument, call.args))


def _template_of_argument(node: ast.expr) -> str:
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.JoinedStr(parts):
            return "".join(map(_template_of_argument, parts))
        case ast.BinOp(left, ast.Add(), right):
            return _template_of_argument(left) + _template_of_argument(right)
        case ast.BinOp(form, ast.Mod()) | ast.Call(ast.Attribute(form, "format")):
            return _PLACEHOLDER.sub(_ANY, _template_of_argument(form))
    return _ANY


def _template_pattern(template: str) -> str:
    """Return a regular expression for a print's template, to match text without whitespace."""
    first, *rest = map(re.escape, "".join(template.split()).split(_ANY))
    return first + "".join(f"(?>.*?{piece})" for piece in rest)
