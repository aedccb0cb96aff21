"""What a script prints and checks, as far as its text tells."""

import ast
import re
from functools import cached_property

from lab.python_source import parse

_ANY = "\0"
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[-+ #\d.]*[a-z]")
_PRINTER = re.compile(r"(?:p?print|(?:sys\.std\w+\.write)|log\w*\.(?:info|warning|error))$")
_ALARM = re.compile(r"(?i)(?<!no )(?<!not )\b(?:bug|mismatch|inconsisten\w+|wrong|reproduced)\b")


class Prints:
    def __init__(self, source: str) -> None:
        self.source = source
        self.code = re.sub(r'#.*|(?ms:^ *""".*?""")', "", source)  # less its remarks
        tree = parse(source)
        self._nodes = list(ast.walk(tree or ast.Module([], [])))
        lines = [
            x for call in _calls(self._nodes) for x in _template(call).split("\n") if x.strip()
        ]
        labelled = {x for x in lines if len(re.findall(r"[^\W\d]", x)) >= 3}
        self._labels = re.compile("|".join(map(_matcher, labelled)) or "(?!)")
        bare = [line for line in lines if _ANY in line and line not in labelled]
        last = tree.body[-1] if tree and tree.body else None
        dangles = isinstance(last, ast.Expr) and isinstance(last.value, ast.Name | ast.Attribute)
        # One that is missing, cut short or damaged may, once mended, do anything.
        self.is_partial = last is None or dangles
        self.is_silent = not lines and ".show(" not in source
        self.prints_bare_values = bool(bare) or ".show(" in source or self.is_partial
        self.prints_one_value = lines == [_ANY]

    def is_own(self, text: str) -> bool:
        """Whether the line has the words of one of the script's own prints."""
        return bool(self._labels.match("".join(text.split())))

    def holds(self, text: str) -> bool:
        """Whether its code has this text, which it may then print as an input."""
        spaced = r"\s*".join(map(re.escape, re.findall(r"\w+|\S", text)))
        return bool(re.search(rf"(?<!\w){spaced}(?!\w)", self.code))

    def as_written(self, statement: str) -> str | None:
        """A traceback's line as the script has it, which may be with other spaces or a comment."""
        lines = (line.partition("  #")[0].strip() for line in self.source.splitlines())
        wanted = "".join(statement.partition("  #")[0].split())
        same = (line for line in lines if "".join(line.split()) == wanted)
        return next(same, statement if self.is_partial else None)

    @cached_property
    def catches(self) -> bool:
        """Whether it handles some exception without raising it again."""
        return any(
            isinstance(node, ast.ExceptHandler)
            and not any(isinstance(inner, ast.Raise) for inner in ast.walk(node))
            for node in self._nodes
        )

    @cached_property
    def is_random(self) -> bool:
        draws = re.search(r"\brand(?:om|n|int)?[.(]|\btorch\.nn\b", self.source)
        return bool(draws) and not re.search(r"seed|(?:default_rng|RandomState)\(\w", self.source)

    @cached_property
    def asserts(self) -> bool:
        return bool(re.search(r"(?m)^[^#\n]*\bassert(?:_\w+\(|[A-Z]\w+\(| )", self.source))

    @cached_property
    def only_check(self) -> str | None:
        """The statement that asserts, if there is just one."""
        checks = [
            node
            for node in self._nodes
            if isinstance(node, ast.Assert)
            or (isinstance(node, ast.Expr) and re.match(r"[\w.]*\bassert\w+\(", ast.unparse(node)))
        ]
        return ast.get_source_segment(self.source, checks[0]) if len(checks) == 1 else None

    @cached_property
    def alarm(self) -> str | None:
        """The words that it prints only if it has found the bug."""
        branches = [node for node in self._nodes if isinstance(node, ast.If)]
        inside = [
            x for node in branches if "__name__" not in ast.dump(node.test) for x in node.body
        ]
        inside += [x for node in branches for x in node.orelse]
        calls = _calls([node.value for node in inside if isinstance(node, ast.Expr)])
        starts = (_template(call).strip().split(_ANY)[0].split("\n")[0] for call in calls)
        return next((text for text in starts if _ALARM.search(text)), None)


def _calls(nodes: list[ast.AST] | list[ast.expr]) -> list[ast.Call]:
    return [
        node
        for node in nodes
        if isinstance(node, ast.Call)
        and isinstance(node.func, ast.Name | ast.Attribute)
        and _PRINTER.match(ast.unparse(node.func))
    ]


def _template(call: ast.Call) -> str:
    return " ".join(map(_text, call.args))


def _text(node: ast.expr) -> str:
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.JoinedStr(parts):
            return "".join(map(_text, parts))
        case ast.BinOp(left, ast.Add(), right):
            return _text(left) + _text(right)
        case ast.BinOp(form, ast.Mod()) | ast.Call(ast.Attribute(form, "format")):
            return _PLACEHOLDER.sub(_ANY, _text(form))
    return _ANY


def _matcher(template: str) -> str:
    first, *rest = map(re.escape, "".join(template.split()).split(_ANY))
    return first + "".join(f"(?>.*?{piece})" for piece in rest)
