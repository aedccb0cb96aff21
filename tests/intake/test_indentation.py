import ast

import pytest

from lab.intake.text.indentation import restore
from lab.intake.text.lines import split_lines

SCRIPTS = {
    "try-and-main": """
def main():
    with open("a") as file:
        data = file.read()
    try:
        first = int(data)
        second = first + 1
    except ValueError as error:
        print(error)
        sys.exit(1)
    print(second)
if __name__ == "__main__":
    main()
""",
    "loops-and-branches": """
def total(rows, scale):
    result = 0
    for row in rows:
        if row < 0:
            print("negative")
            continue
        elif row == 0:
            result += 1
        else:
            result += row
    return result * scale
print(total([1], 2))
""",
    "closure": """
def outer(size):
    def inner(index):
        return index * size
    return inner
def other():
    return outer(2)
other()
""",
    "tvmscript": """
@I.ir_module
class Module:
    @T.prim_func
    def copy(A: T.Buffer((4,), "int8"), B: T.Buffer((4,), "int8")):
        for i in range(4):
            with T.block("copy"):
                v = T.axis.spatial(4, i)
                B[v] = A[v]
    @R.function
    def main(x: R.Tensor((4,), "int8")):
        cls = Module
        with R.dataflow():
            y = R.call_tir(cls.copy, (x,))
            R.output(y)
        return y
built = tvm.compile(Module)
""",
    "string": '''
def text():
    return """
stays: as it is
"""
print(text())
''',
}


def restored(source):
    return restore(split_lines("\n".join(line.strip() for line in source.splitlines())))


@pytest.mark.parametrize("name", SCRIPTS)
def test_the_structure_comes_back(name):
    text = "\n".join(line.text for line in restored(SCRIPTS[name])[0])
    assert ast.dump(ast.parse(text)) == ast.dump(ast.parse(SCRIPTS[name]))


def test_an_end_that_nothing_settles_is_named():
    assert [line.text for line in restored("if ready:\n a()\n b()\nc()")[1]] == ["if ready:"]
