"""How `lab list` grows with the number of cases, each with ten stored results.

python benchmarks/listing.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lab import state
from lab.case.load import load_case
from lab.result import Result
from lab.settings import Settings
from lab.trial import Trial, record

MODEL = state.bundled("cases") / "case-20117"


def add_case(folder: Path, settings: Settings) -> None:
    folder.mkdir(parents=True)
    for file in MODEL.iterdir():
        (folder / file.name).write_bytes(file.read_bytes())
    trial = Trial(load_case(folder))
    result = Result(case=folder.name, variant="default", ref="0.26.0", verdict="reproduced")
    for _ in range(10):
        record.store(settings, trial, result)


def measure(root: Path, count: int) -> tuple[float, float]:
    env = os.environ | {"LAB_HOME": str(root / "state")}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    # Its own peak is read from /proc: a child's rusage starts at the size of its parent.
    program = (
        "import atexit; from lab.cli.app import main; "
        "status = lambda: open('/proc/self/status').read(); "
        "atexit.register(lambda: print(status().split('VmHWM:')[1])); main()"
    )
    started = time.perf_counter()
    printed = subprocess.check_output(
        [sys.executable, "-c", program, "list"], cwd=root, env=env, text=True
    )
    seconds = time.perf_counter() - started
    rows, _, status = printed.partition("\n\t")
    assert rows.count(" reproduced ") == count
    return seconds, int(status.split()[0]) / 1024


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        root, made = Path(folder), 0
        for count in (250, 1000, 4000):
            for number in range(made, count):
                add_case(root / "cases" / f"mine-{number}", Settings(root / "state"))
            made = count
            seconds, memory = map(
                statistics.median, zip(*(measure(root, count) for _ in range(5)), strict=True)
            )
            print(f"{count:>5} cases, {count * 10:>6} results: {seconds:.2f} s, {memory:.0f} MB")


if __name__ == "__main__":
    main()
