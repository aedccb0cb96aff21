"""What a model costs in `lab run FOLDER`, beside a bare loop in one container.

    python benchmarks/models.py [COUNT [TVM [ROUNDS [OTHER_LAB]]]]

The models are a seeded sample of the operator tests in the wheel of onnx 1.19.1, which pip fetches.
The loop calls lab's own script for each, in one process, with no isolation and no record. Since a
crash would end it, both sides leave out the models that crash. The sides take turns.
With OTHER_LAB, the `lab` of another release, the other side is that, on the models that pass.
"""

import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from lab import state

SEED = 0
LAB = (sys.executable, "-m", "lab")
LOOP = """\
import contextlib, glob, io, os
from lab_onnx import check
passed = 0
for folder in sorted(glob.glob("/sample/test_*")):
    os.chdir(folder)
    with contextlib.suppress(BaseException), contextlib.redirect_stdout(io.StringIO()):
        check.main()
        passed += 1
print(passed)
"""


def operator_tests(folder: Path) -> list[Path]:
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    subprocess.run([*pip, "--python-version=3.12", f"--dest={folder}", "onnx==1.19.1"], check=True)
    tests = "onnx/backend/test/data/node/"
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder, [name for name in wheel.namelist() if name.startswith(tests)])
    return sorted((folder / tests).iterdir())


def output(*command: object) -> str:
    return subprocess.run(list(map(str, command)), capture_output=True, text=True).stdout.strip()


def lab_run(sample: Path, tvm: str, other: str | None = None) -> list[dict]:
    command = ("run", sample, "--tvm", tvm, "--jobs=1", "--json")
    return json.loads(output(*([other] if other else LAB), *command))


def bare_loop(sample: Path, image: str) -> int:
    """The number of models that pass."""
    box = output("docker", "create", "--network=none", "-w/sample", image, "python", "-c", LOOP)
    try:
        output("docker", "cp", sample, f"{box}:/")
        output("docker", "cp", state.bundled("images") / "lab_onnx", f"{box}:/sample/")
        return int(output("docker", "start", "--attach", box).split()[-1])
    finally:
        output("docker", "rm", "--force", box)


def main(count: str = "200", tvm: str = "0.26.0", rounds: str = "3", other: str = "") -> None:
    with tempfile.TemporaryDirectory() as folder:
        sample = Path(folder, "sample")
        for test in random.Random(SEED).sample(operator_tests(Path(folder)), int(count)):
            shutil.copytree(test, sample / test.name)
        results = [result for result in lab_run(sample, tvm) if result.get("outcome")]
        for result in results:
            is_fatal = result["outcome"]["kind"] in ("signal", "timeout", "oom")
            if is_fatal or (other and result["verdict"] != "passed"):
                shutil.rmtree(sample / result["case"])
        models = sorted(sample.iterdir())
        kept = len(models)

        def passes(program: str | None) -> int:
            return sum(x.get("verdict") == "passed" for x in lab_run(sample, tvm, program))

        sides = {"lab run": lambda: passes(None)}
        if other:
            passes(other)  # This installs its environment.
            sides["other lab"] = lambda: passes(other)
        else:
            image = json.loads(output(*LAB, "build", models[0], "--tvm", tvm, "--json"))["image"]
            sides["bare loop"] = lambda: bare_loop(sample, image)
        seconds: dict[str, list[float]] = {name: [] for name in sides}
        for _ in range(int(rounds)):
            for name, side in sides.items():
                started = time.perf_counter()
                passed = side()
                seconds[name].append(time.perf_counter() - started)
                print(f"{name:<10}{seconds[name][-1]:6.1f} s, {passed} of {kept} pass", flush=True)
    ours, bare = map(statistics.median, seconds.values())
    print(f"a model: {ours / kept:.3f} s against {bare / kept:.3f} s, {ours / bare:.2f} times")


if __name__ == "__main__":
    main(*sys.argv[1:])
