"""How long `lab import --repo` takes to place a traceback among 13,000 commits.

python benchmarks/placing.py [COMMITS]

The history is generated. The traceback has a frame in each of eight files of 3,000 lines, and
one commit in five moves the lines of one of them. The report gives no version and no date.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.support.tvm_repo import GitRepo

FILES = [f"python/tvm/relay/part_{index}.py" for index in range(8)]
BODY = "".join(f"def step_{n}(value):\n    return value + {n}\n\n" for n in range(1000))


def main(count: int) -> None:
    chance = random.Random(0)
    margins = dict.fromkeys(FILES, 0)
    changes, moves = [dict.fromkeys(FILES, BODY)], [0]
    for index in range(1, count):
        if chance.random() < 0.2:
            path = chance.choice(FILES)
            margins[path] += 1
            changes.append({path: "# note\n" * margins[path] + BODY})
            moves.append(index)
        else:
            changes.append({f"src/part_{index % 40}/file_{index % 1000}.cc": f"// {index}\n"})
        if index == count // 3:
            seen, first = dict(margins), moves[-1]
    last = next(index for index in moves if index > first) - 1
    report = "Traceback (most recent call last):\n" + "".join(
        f'  File "/opt/tvm/{path}", line {margin + 1502}, in step_500\n    return value + 500\n'
        for path, margin in seen.items()
    )
    with tempfile.TemporaryDirectory() as scratch:
        repo = GitRepo(Path(scratch, "tvm"))
        commits = repo.commit_all([(files, "Change", None) for files in changes])
        for attempt in ("first import", "second import"):
            command = ["-m", "lab", "import", "-", "--repo", repo.path, "--offline", "--json"]
            started = time.monotonic()
            done = subprocess.run(
                [sys.executable, *command, "--output", Path(scratch, attempt)],
                input=f"{report}KeyError: 1\n",
                env=os.environ | {"LAB_HOME": f"{scratch}/home"},
                stdout=subprocess.PIPE,
                text=True,
                check=True,
            )
            seconds, span = time.monotonic() - started, json.loads(done.stdout)["span"]
            if (span["first"], span["last"]) != (commits[first], commits[last]):
                raise SystemExit(f"The span is wrong: {span}")
            print(f"{attempt}: {seconds:.1f} s, the right {span['commits']} of {count} commits")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 13_000)
