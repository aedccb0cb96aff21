"""How the statements of a script with no indentation are nested.

Where a block starts is certain. Where it ends is read from what the statements need: `self` needs
its method, a loop variable its loop, `except` its `try`, and a call comes after the definition.
An end that nothing settles is reported as a guess.
"""

import re

from lab.intake.text.statements import Statement

_CLAUSES = ("elif", "else", "except", "finally")
_LEAVES = re.compile(r"(?:return|raise|break|continue|pass)\b|(?:sys\.)?exit\(")
_MAIN = re.compile(r"if\s+__name__\s*==")
_METHOD = re.compile(r"def\s+\w+\s*\(\s*(?:self|cls)\b")
_MEMBER_DECORATOR = re.compile(r"@(?:staticmethod|T\.prim_func|R\.function)")
_TIR_BLOCK = re.compile(r"with\s+(?:T|tir)\.s?block\(")


class BlockEnds:
    """Ends are exclusive indexes into `code`; `limit` is the end of the enclosing block."""

    def __init__(self, statements: list[Statement]) -> None:
        self.code: list[Statement] = []
        self.after_blank: set[int] = set()
        for statement in statements:
            if not statement.text:
                self.after_blank.add(len(self.code))
            elif not statement.is_filler:
                self.code.append(statement)
        self.depths = [0] * len(self.code)
        self.unsure: set[int] = set()
        self._ends: dict[tuple[int, int, str], tuple[int, bool]] = {}

    def place(self, start: int, limit: int, depth: int, owner: str) -> None:
        while start < limit:
            self.depths[start] = depth
            end, sure = self._end(start, limit, owner)
            if not sure and end < limit:
                self.unsure.add(start)
            inner = self._name(start) if self.code[start].keyword == "class" else ""
            self.place(start + 1, end, depth + 1, inner)
            start = end

    def _end(self, head: int, limit: int, owner: str = "") -> tuple[int, bool]:
        """Where the statement at `head` ends, and whether that is certain."""
        if not self.code[head].opens_block or head + 1 >= limit:
            return head + 1, True
        key = (head, limit, owner)
        if key not in self._ends:
            if self.code[head].keyword == "class":
                self._ends[key] = self._class_end(head, limit), True
            elif self.code[head].keyword == "def":
                self._ends[key] = self._function_end(head, limit, owner)
            else:
                self._ends[key] = self._control_end(head, limit)
        return self._ends[key]

    def _whole(self, index: int, limit: int, owner: str = "") -> int:
        """The end of a statement with its decorators and all its clauses."""
        while index + 1 < limit and self.code[index].keyword == "@":
            index += 1
        head, end = self.code[index], self._end(index, limit, owner)[0]
        while head.opens_block and end < limit and self._takes(head, self.code[end]):
            head, end = self.code[end], self._end(end, limit)[0]
        return end

    def _through(self, head: int, last: int, limit: int) -> int:
        """The end of a block that holds at least one statement, and the one at `last`."""
        end = self._whole(head + 1, limit)
        while end <= last:
            end = self._whole(end, limit)
        return end

    def _class_end(self, head: int, limit: int) -> int:
        name = self._name(head)
        end = ahead = self._whole(head + 1, limit, name)
        while ahead < limit:
            if self._is_member(ahead, limit):
                end = ahead = self._whole(ahead, limit, name)
            elif self.code[ahead].opens_block or name in self.code[ahead].reads:
                break
            else:
                ahead += 1
        return end

    def _is_member(self, index: int, limit: int) -> bool:
        while index + 1 < limit and self.code[index].keyword == "@":
            if _MEMBER_DECORATOR.match(self.code[index].text):
                return True
            index += 1
        return bool(_METHOD.match(self.code[index].text))

    def _function_end(self, head: int, limit: int, owner: str) -> tuple[int, bool]:
        name, parameters = owner or self._name(head), self.code[head].binds
        end = needed = self._whole(head + 1, limit)
        returned = self.code[head + 1].keyword == "return"
        while end < limit and not returned:
            statement = self.code[end]
            if self._starts_definition(end) and not self._is_nested(end, limit, head):
                return end, True
            if name in statement.reads and not self._refers_to_itself(statement, parameters):
                break
            start, end = end, self._whole(end, limit)
            returned = statement.keyword == "return"
            if returned or self._uses(start, end, parameters):
                needed = end
        if returned or needed == end:
            return end, True
        # With no parameter to go by, a function is everything up to its first call.
        return (needed, False) if parameters else (end, end == limit or not owner)

    def _starts_definition(self, index: int) -> bool:
        statement = self.code[index]
        return statement.keyword in ("def", "class", "@") or bool(_MAIN.match(statement.text))

    def _is_nested(self, index: int, limit: int, outer: int) -> bool:
        """A definition is inside a function if it, or what follows it, needs that function."""
        if _MAIN.match(self.code[index].text) or self._is_member(index, limit):
            return False
        local = set().union(*(statement.binds for statement in self.code[outer:index]))
        local -= set().union(*(statement.binds for statement in self.code[:outer]))
        end = self._whole(index, limit)
        inner = self.code[index:end]
        own = set().union(*(statement.binds for statement in inner))
        if any(statement.reads & (local - own) for statement in inner):
            return True
        following = self.code[end] if end < limit and not self._starts_definition(end) else None
        return following is not None and (
            following.keyword == "return" or bool(following.reads & local)
        )

    @staticmethod
    def _refers_to_itself(statement: Statement, parameters: set[str]) -> bool:
        return (
            statement.keyword == "return"
            or bool(statement.reads & parameters & {"self", "cls"})
            or statement.text.startswith("cls =")
        )

    def _control_end(self, head: int, limit: int) -> tuple[int, bool]:
        statement = self.code[head]
        if _MAIN.match(statement.text):
            return limit, True
        scope = next((i for i in range(head + 2, limit) if self._starts_definition(i)), limit)
        clause = self._own_clause(head, scope)
        if clause is not None:
            return clause, True
        if statement.text.startswith("with R.dataflow"):
            outputs = (i for i in range(head, scope) if self.code[i].text.startswith("R.output("))
            return next(outputs, scope - 1) + 1, True
        end = self._through(head, self._last_needed(head, scope), limit)
        if statement.keyword not in ("for", "while", "with"):
            end = self._up_to_exit(end, scope)
        settled = _LEAVES.match(self.code[end - 1].text) or end in self.after_blank
        ahead = self.code[end].keyword if end < limit else ""
        return end, bool(settled) or end >= scope or ahead in ("return", *_CLAUSES)

    def _own_clause(self, head: int, scope: int) -> int | None:
        """The `else` or `except` that belongs to `head`, and not to a block inside it."""
        statement = self.code[head]
        if statement.keyword not in ("if", "elif", "try", "except"):
            return None
        index = head + 1
        while index < scope:
            ahead = self.code[index]
            if ahead.keyword in _CLAUSES:
                return index if self._takes(statement, ahead) else None
            # A later block of the same kind is the nearer owner of any clause still to come.
            rival = "try" if statement.keyword == "except" else "if"
            if statement.keyword != "try" and ahead.keyword == rival and index > head + 1:
                return None
            index = self._whole(index, scope)
        return None

    @staticmethod
    def _takes(head: Statement, clause: Statement) -> bool:
        if head.keyword in ("if", "elif"):
            return clause.keyword in ("elif", "else")
        if head.keyword == "except":
            return clause.keyword in ("except", "else", "finally")
        return head.keyword == "try" and clause.keyword in ("except", "finally")

    def _last_needed(self, head: int, scope: int) -> int:
        """The last statement that reads what the header binds, or that a loop needs to end."""
        header = self.code[head]
        names, last, nearest_loop = set(header.binds), head + 1, True
        is_loop = header.keyword in ("for", "while")
        takes_axes = is_loop or _TIR_BLOCK.match(header.text)
        if not (names or takes_axes):
            return last
        for index in range(head + 1, scope):
            statement = self.code[index]
            if statement.keyword == "return" and index > last + 1:
                break
            if statement.keyword == "for" and statement.binds & header.binds:
                break
            if ".axis." in statement.text and takes_axes:
                names |= statement.binds
                last = index
            elif statement.reads & names:
                last = index
            elif statement.binds & names:
                names -= statement.binds
            elif header.keyword == "while" and statement.binds & header.reads:
                last = index
            if is_loop and nearest_loop and statement.keyword in ("break", "continue"):
                last = index
            if statement.keyword in ("for", "while"):
                nearest_loop = False
                if index > last and names != header.binds:
                    break
        return last

    def _up_to_exit(self, end: int, scope: int) -> int:
        """A guard that says something and then leaves is one block: `print(e)`, `sys.exit(1)`."""
        if _LEAVES.match(self.code[end - 1].text):
            return end
        for index in range(end, min(scope, end + 3)):
            statement = self.code[index]
            if index in self.after_blank or statement.opens_block or statement.binds:
                break
            if _LEAVES.match(statement.text):
                # Only a `return` that is not the function's last statement can be the guard's.
                is_last = statement.keyword == "return" and self._ends_function(index + 1, scope)
                return end if is_last else index + 1
        return end

    def _ends_function(self, index: int, scope: int) -> bool:
        if index < scope and self.code[index - 1].text == "return":
            return False
        return not any(statement.keyword == "return" for statement in self.code[index:scope])

    def _uses(self, start: int, end: int, names: set[str]) -> bool:
        return any(
            statement.reads & names or statement.keyword in ("return", "yield")
            for statement in self.code[start:end]
        )

    def _name(self, index: int) -> str:
        name = re.search(r"(?:def|class)\s+(\w+)", self.code[index].text)
        return name[1] if name else ""
