"""The time of `lab triage` for one report of a fixed bug, with the wheels installed.

    python -m benchmarks.triage [RUNTIME]

The report has the script of case-20117. The repository is generated: it has the real Python of
0.26.0, and 200 commits up to a tag for 0.27.0, of which one is a fix.
"""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks.costly_tree import lab
from lab import load_settings, state
from tests.support.tvm_repo import GitRepo
from tests.support.wheel_repo import BUGGY_FOLD, FIXED_FOLD, ONNX, wheel_python

ERROR = "TypeError: only integer scalar arrays can be converted to a scalar index"


def main(folder, runtime="docker"):
    repo, files = GitRepo(folder / "tvm"), wheel_python(load_settings(), "0.26.0")
    repo.set_day("2026-09-01")
    repo.commit(files | {"CMakeLists.txt": "set(CMAKE_CXX_STANDARD 20)\n"})
    repo.git("tag", "v0.26.0")
    changes = [{"src/one.cc": f"int x{number};\n"} for number in range(200)]
    changes[120] = {ONNX: files[ONNX].replace(BUGGY_FOLD, FIXED_FOLD)}
    fix = repo.commit_all([(change, "Change something", None) for change in changes])[120]
    repo.git("tag", "v0.27.0")
    script = (state.bundled("cases") / "case-20117/repro.py").read_text()
    (folder / "report.md").write_text(f"# Constants\nI get `{ERROR}`.\n```python\n{script}```")
    for name in ("first", "second", "third"):
        started = time.monotonic()
        flags = ("--repo", repo.path, "--output", folder / name, "--runtime", runtime)
        (found,) = lab("triage", folder / "report.md", *flags)
        assert (found["status"], found["suspects"][0]["commit"]) == ("fixed", fix), found
        print(f"{name}: {time.monotonic() - started:.0f} s", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), *sys.argv[1:])
