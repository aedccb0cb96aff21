"""Infers how the statements of a script are nested after all its indentation was lost.

The start of a block is certain. Its end is inferred from what the statements depend on: `self` must
be inside its method, a loop variable inside its loop, `except` must follow its `try`, and a
function is called after its definition ends. An end that cannot be inferred is reported as a guess.
"""

import re

from lab.intake.text.statements import Statement

_CLAUSES = ("elif", "else", "except", "finally")
_EXITS_BLOCK = re.compile(r"(?:return|raise|break|continue|pass)\b|(?:sys\.)?exit\(")
_MAIN = re.compile(r"if\s+__name__\s*==")
_METHOD = re.compile(r"def\s+\w+\s*\(\s*(?:self|cls)\b")
_MEMBER_DECORATOR = re.compile(r"@(?:staticmethod|T\.prim_func|R\.function)")
_TIR_BLOCK = re.compile(r"with\s+(?:T|tir)\.s?block\(")


class BlockEnds:
    """Infers where each block ends, and so each statement's depth, in an unindented script.

    `code` lists the statements other than comments and blank lines. After `assign_depths`, `depths`
    has the nesting depth of each, and `guessed` has the indexes of the block headers whose end is a
    guess.

    In the methods, positions are indexes into `code` and ends are exclusive. `head` is a block's
    header, `limit` is the end of the enclosing block, `scope` is the next definition or else
    `limit`, and `class_name` names the directly enclosing class, if there is one.
    """

    def __init__(self, statements: list[Statement]) -> None:
        self.code: list[Statement] = []
        self.after_blank: set[int] = set()
        for statement in statements:
            if not statement.text:
                self.after_blank.add(len(self.code))
            elif not statement.is_blank_or_comment:
                self.code.append(statement)
        self.depths = [0] * len(self.code)
        self.guessed: set[int] = set()
        self._ends: dict[tuple[int, int, str], tuple[int, bool]] = {}

    def assign_depths(self, start: int, limit: int, depth: int, class_name: str) -> None:
        """Set the depth of the statements from `start` to `limit`, recursing into blocks."""
        while start < limit:
            self.depths[start] = depth
            end, is_certain = self._end(start, limit, class_name)
            if not is_certain and end < limit:
                self.guessed.add(start)
            inner_class = self._name(start) if self.code[start].keyword == "class" else ""
            self.assign_depths(start + 1, end, depth + 1, inner_class)
            start = end

    def _end(self, head: int, limit: int, class_name: str = "") -> tuple[int, bool]:
        """Return where the statement or block at `head` ends, and whether that end is certain."""
        if not self.code[head].opens_block or head + 1 >= limit:
            return head + 1, True
        key = (head, limit, class_name)
        if key not in self._ends:
            if self.code[head].keyword == "class":
                self._ends[key] = self._class_end(head, limit), True
            elif self.code[head].keyword == "def":
                self._ends[key] = self._function_end(head, limit, class_name)
            else:
                self._ends[key] = self._control_end(head, limit)
        return self._ends[key]

    def _full_end(self, index: int, limit: int, class_name: str = "") -> int:
        """Return where the statement at `index` ends, including decorators and all clauses."""
        while index + 1 < limit and self.code[index].keyword == "@":
            index += 1
        head, end = self.code[index], self._end(index, limit, class_name)[0]
        while head.opens_block and end < limit and self._accepts_clause(head, self.code[end]):
            head, end = self.code[end], self._end(end, limit)[0]
        return end

    def _end_including(self, head: int, last: int, limit: int) -> int:
        """Return the earliest end of the block at `head` that includes the statement `last`.

        The block always contains at least one statement.
        """
        end = self._full_end(head + 1, limit)
        while end <= last:
            end = self._full_end(end, limit)
        return end

    def _class_end(self, head: int, limit: int) -> int:
        """Return where the class at `head` ends, which is after its last recognizable method."""
        name = self._name(head)
        end = ahead = self._full_end(head + 1, limit, name)
        while ahead < limit:
            if self._is_member(ahead, limit):
                end = ahead = self._full_end(ahead, limit, name)
            elif self.code[ahead].opens_block or name in self.code[ahead].reads:
                break
            else:
                ahead += 1
        return end

    def _is_member(self, index: int, limit: int) -> bool:
        """Return whether the definition at `index` is a method or a TVMScript function."""
        while index + 1 < limit and self.code[index].keyword == "@":
            if _MEMBER_DECORATOR.match(self.code[index].text):
                return True
            index += 1
        return bool(_METHOD.match(self.code[index].text))

    def _function_end(self, head: int, limit: int, class_name: str) -> tuple[int, bool]:
        """Return where the function at `head` ends, and whether that end is certain."""
        name, parameters = class_name or self._name(head), self.code[head].binds
        end = needed = self._full_end(head + 1, limit)
        returned = self.code[head + 1].keyword == "return"
        while end < limit and not returned:
            statement = self.code[end]
            if self._starts_definition(end) and not self._is_nested(end, limit, head):
                return end, True
            if name in statement.reads and not self._refers_to_itself(statement, parameters):
                break
            start, end = end, self._full_end(end, limit)
            returned = statement.keyword == "return"
            if returned or self._needs_function(start, end, parameters):
                needed = end
        if returned or needed == end:
            return end, True
        # If there are no parameters to track, the function is taken to extend to its first call.
        return (needed, False) if parameters else (end, end == limit or not class_name)

    def _starts_definition(self, index: int) -> bool:
        statement = self.code[index]
        return statement.keyword in ("def", "class", "@") or bool(_MAIN.match(statement.text))

    def _is_nested(self, index: int, limit: int, outer: int) -> bool:
        """Return whether the definition at `index` is inside the function at `outer`.

        It is nested if it uses the outer function's local names, or if the statement after it uses
        them or is a `return`.
        """
        if _MAIN.match(self.code[index].text) or self._is_member(index, limit):
            return False
        local = set().union(*(statement.binds for statement in self.code[outer:index]))
        local -= set().union(*(statement.binds for statement in self.code[:outer]))
        end = self._full_end(index, limit)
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
        """Return whether a statement that names its function or class is still in the body.

        Examples are a recursive `return` and TVMScript's `cls = Module`.
        """
        return (
            statement.keyword == "return"
            or bool(statement.reads & parameters & {"self", "cls"})
            or statement.text.startswith("cls =")
        )

    def _control_end(self, head: int, limit: int) -> tuple[int, bool]:
        """Return where an `if`, loop, `try` or `with` block ends, and whether that is certain."""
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
        end = self._end_including(head, self._last_needed(head, scope), limit)
        if statement.keyword not in ("for", "while", "with"):
            end = self._extend_to_exit(end, scope)
        is_certain = _EXITS_BLOCK.match(self.code[end - 1].text) or end in self.after_blank
        next_keyword = self.code[end].keyword if end < limit else ""
        return end, bool(is_certain) or end >= scope or next_keyword in ("return", *_CLAUSES)

    def _own_clause(self, head: int, scope: int) -> int | None:
        """Return the index of the clause, such as `else`, that continues the block at `head`.

        Clauses of nested blocks are skipped. Return None if the block has no such clause.
        """
        statement = self.code[head]
        if statement.keyword not in ("if", "elif", "try", "except"):
            return None
        index = head + 1
        while index < scope:
            ahead = self.code[index]
            if ahead.keyword in _CLAUSES:
                return index if self._accepts_clause(statement, ahead) else None
            # Any clause after a later block of the same kind belongs to that nearer block.
            same_kind = "try" if statement.keyword == "except" else "if"
            if statement.keyword != "try" and ahead.keyword == same_kind and index > head + 1:
                return None
            index = self._full_end(index, scope)
        return None

    @staticmethod
    def _accepts_clause(head: Statement, clause: Statement) -> bool:
        """Return whether `clause` can follow the block `head`, as `else` can follow `if`."""
        if head.keyword in ("if", "elif"):
            return clause.keyword in ("elif", "else")
        if head.keyword == "except":
            return clause.keyword in ("except", "else", "finally")
        return head.keyword == "try" and clause.keyword in ("except", "finally")

    def _last_needed(self, head: int, scope: int) -> int:
        """Return the index of the last statement that must be inside the block at `head`.

        Such a statement reads a name that the header binds, declares a TIR axis, or is needed for
        the loop to end.
        """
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

    def _extend_to_exit(self, end: int, scope: int) -> int:
        """Return a block's `end`, extended to include a `return`, `raise` or exit just after.

        A guard that prints something and then exits, such as `print(e)` followed by `sys.exit(1)`,
        is one block.
        """
        if _EXITS_BLOCK.match(self.code[end - 1].text):
            return end
        for index in range(end, min(scope, end + 3)):
            statement = self.code[index]
            if index in self.after_blank or statement.opens_block or statement.binds:
                break
            if _EXITS_BLOCK.match(statement.text):
                # A `return` belongs to the guard only if it is not the function's last statement.
                is_last = statement.keyword == "return" and self._ends_function(index + 1, scope)
                return end if is_last else index + 1
        return end

    def _ends_function(self, index: int, scope: int) -> bool:
        """Return whether the `return` just before `index` seems to end its function."""
        if index < scope and self.code[index - 1].text == "return":
            return False
        return not any(statement.keyword == "return" for statement in self.code[index:scope])

    def _needs_function(self, start: int, end: int, names: set[str]) -> bool:
        """Return whether a statement from `start` to `end` reads `names`, returns or yields."""
        return any(
            statement.reads & names or statement.keyword in ("return", "yield")
            for statement in self.code[start:end]
        )

    def _name(self, index: int) -> str:
        name = re.search(r"(?:def|class)\s+(\w+)", self.code[index].text)
        return name[1] if name else ""
