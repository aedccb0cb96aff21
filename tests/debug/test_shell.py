import os
import pty
import select
import sys
import time

from tests.support.cli import USUAL

CRASH = """\
import ctypes, os, sys
def read_nothing():
    print("given", sys.argv[1:], os.environ.get("MODE"), repr(sys.stdin.read()))
    ctypes.CDLL(None).strlen(None)
read_nothing()
"""


def test_gdb_stops_at_the_crash_and_takes_commands_from_a_pipe(lab, runtime):
    flags = [*USUAL, "--runtime", runtime, "--gdb", "--env", "MODE=a b", "--", "it's", "$HOME"]
    done = lab("shell", lab.script(CRASH), *flags, stdin="print 6 * 7\npy-bt\n")
    assert """given ["it's", '$HOME'] a b ''""" in done.stdout
    assert "received signal SIGSEGV" in done.stdout
    assert "in ffi_call" in done.stdout
    assert "= 42" in done.stdout
    assert "line 4 in read_nothing" in done.stderr
    assert done.code == 0


def test_gdb_leaves_the_scripts_own_python_and_says_that_nothing_crashed(lab):
    script = lab.script("import sys; print(sys.version, sys.executable)")
    flags = [*USUAL, "--runtime", "local"]
    plain = lab("shell", script, *flags, "-c", "python repro.py").stdout
    done = lab("shell", script, *flags, "--gdb", "-c", "print 6 * 7")
    assert "/bin/python" in plain
    assert plain in done.stdout
    assert "It did not crash" in done.stdout
    assert "= 42" in done.stdout


def test_gdb_on_a_terminal(lab, runtime):
    script = lab.script(f"import time\nprint('waiting')\ntime.sleep(600)\n{CRASH}")
    argv = ["-m", "lab", "shell", str(script), *USUAL, "--runtime", runtime, "--gdb"]
    child, terminal = pty.fork()
    if child == 0:
        os.execve(sys.executable, [sys.executable, *argv], lab.env | {"TERM": "dumb"})

    def answer(awaited, keys):
        seen, deadline = b"", time.monotonic() + 200
        while awaited not in seen:
            assert time.monotonic() < deadline, seen
            if select.select([terminal], [], [], 1)[0]:
                seen += os.read(terminal, 4096)
        os.write(terminal, keys)
        return seen

    try:
        answer(b"waiting", b"\x03")
        assert b"SIGINT" in answer(b"(gdb) ", b"\x03")  # At the prompt it only clears the line.
        answer(b"Quit", b"print 6 * 7\n")
        answer(b"= 42", b"quit\n")
        assert os.waitpid(child, 0)[1] == 0
    finally:
        os.close(terminal)


def test_a_shell_has_the_cases_variables_links_and_empty_folders(lab):
    lab.script('title = "t"\nenv = { MODE = "it\'s" }', "case/case.toml")
    lab.script("", "case/repro.py")
    lab.script("held", "case/data/file")
    (lab.cwd / "case/empty").mkdir()
    (lab.cwd / "case/link").symlink_to("data")
    line = 'cat link/file; echo " $MODE"; test -d empty && exit 7'
    done = lab("shell", "case", *USUAL, "--runtime", "local", "-c", line)
    assert (done.code, done.stdout) == (7, "held it's\n")


def test_a_search_path_goes_before_the_environments_own(lab, runtime):
    script = lab.script("import sys, tvm; print(sys.path[1])")
    flags = [*USUAL, "--runtime", runtime, "--env", "PYTHONPATH=/mine", "--env", "PATH=/mine"]
    done = lab("shell", script, *flags, "-c", "python repro.py")
    assert (done.code, done.stdout) == (0, "/mine\n"), done.stderr
