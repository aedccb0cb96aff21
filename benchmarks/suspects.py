"""How often `lab bisect --no-build` names the commit, on a history made of real Python.

    python -m benchmarks.suspects FOLDER [--seed 0] [--behaviours 20]

The history leads to the Python of TVM 0.27.0's wheel, and all of it runs on that wheel's libraries.
Each commit takes one function from its text in 0.26.0 to that in 0.27.0, in a seeded order. The
functions are all that differ in the ONNX front end, and a seeded sample of the others, less those
whose old text breaks a trivial model on the new libraries.

The behaviours are ONNX's operator tests that pass at just one end, drawn by the seed, one for each
cause. Each one's commit is found by running the history, before lab ranks anything. FOLDER keeps
the history and those answers, so that a second run only ranks.
"""

import argparse
import ast
import json
import random
import statistics
import subprocess
import sys
import time
from bisect import bisect_left
from dataclasses import replace
from pathlib import Path

import lab
from benchmarks.models import operator_tests
from lab.bisect.suspects.runs import Controls, controls_plan
from lab.environment.overlay import Overlay
from lab.trial.running import run_raw
from tests.support import tvm_trees
from tests.support.tvm_repo import TvmRepo
from tests.support.wheel_repo import ONNX, wheel_python

OLD, NEW, OTHER_FUNCTIONS = "0.26.0", "0.27.0", 220


def functions(source):
    """The first and last line of each function and method, by its dotted name."""
    tree = ast.parse(source)
    owners = [("", tree), *((f"{x.name}.", x) for x in tree.body if isinstance(x, ast.ClassDef))]
    return {
        prefix + node.name: (min(x.lineno for x in (node, *node.decorator_list)), node.end_lineno)
        for prefix, owner in owners
        for node in owner.body
        if isinstance(node, ast.FunctionDef)
    }


class Differences:
    """The functions of the new wheel that the old one has in another form, or lacks."""

    def __init__(self, settings):
        self.new, old = wheel_python(settings, NEW), wheel_python(settings, OLD)
        self.edits = {}
        for path in sorted(self.new.keys() & old.keys()):
            before, after = old[path].split("\n"), self.new[path].split("\n")
            old_spans = functions(old[path]) if before != after else {}
            for name, (first, last) in functions(self.new[path]).items() if old_spans else ():
                span = old_spans.get(name)
                text = before[span[0] - 1 : span[1]] if span else ["    pass"] * ("." in name)
                if text != after[first - 1 : last]:
                    self.edits[path, name] = (first, last, text)

    def files(self, undone):
        """The files in which these functions have their old text."""
        lines = {path: self.new[path].split("\n") for path, _ in undone}
        for path, name in sorted(undone, key=lambda key: -self.edits[key][0]):
            first, last, text = self.edits[path, name]
            lines[path][first - 1 : last] = text
        return {path: "\n".join(text) for path, text in lines.items()}


def on_wheel(plan, files, settings):
    overlay = Overlay({path: text.encode() for path, text in files.items()})
    return run_raw(replace(plan, spec=replace(plan.spec, overlay=overlay)), settings)


def loadable(differences, wanted, plan, settings):
    """Those of the wanted functions that can all be old while the controls pass."""
    plan, kept = controls_plan(plan), []
    healthy = Controls.of(run_raw(plan, settings)).passed
    waiting = [wanted]
    while waiting:
        batch = waiting.pop()
        if Controls.of(on_wheel(plan, differences.files(kept + batch), settings)).passed == healthy:
            kept += batch
        elif len(batch) > 1:
            waiting += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
    return kept


def run_lab(*arguments):
    command = [sys.executable, "-m", "lab", *map(str, arguments), "--runtime=local", "--json"]
    return json.loads(subprocess.run(command, capture_output=True, text=True).stdout)


def prepare(folder, options):
    settings, chance = lab.load_settings(runtime="local"), random.Random(options.seed)
    tests, differences = operator_tests(folder), Differences(settings)
    others = [key for key in differences.edits if key[0] != ONNX]
    wanted = [key for key in differences.edits if key[0] == ONNX]
    wanted += sorted(chance.sample(others, OTHER_FUNCTIONS))

    def plan_of(test):
        return lab.plan(lab.Trial(lab.find_case(test, settings), NEW), settings)

    order = loadable(differences, wanted, plan_of(tests[0]), settings)
    chance.shuffle(order)
    repo = TvmRepo(folder / "tvm")
    repo.set_day(tvm_trees.DAYS["2026"])
    cmake = (repo.path / "CMakeLists.txt").read_text().replace("STANDARD 14", "STANDARD 20")
    start = {"CMakeLists.txt": cmake, "python/tvm/relay/__init__.py": None}
    start["python/tvm/relay/frontend.py"] = None
    history = [(start | differences.new | differences.files(order), "Start", None)]
    for at, (path, name) in enumerate(order, 1):
        left = differences.files([key for key in order[at:] if key[0] == path])
        history.append(({path: left.get(path, differences.new[path])}, f"Change {name}", None))
    commits = repo.commit_all(history)
    repo.git("tag", f"v{NEW}")

    passing = []
    for commit in (commits[0], commits[-1]):
        repo.git("checkout", "--quiet", commit)
        results = run_lab("run", tests[0].parent, "--tvm", repo.path, "--jobs=2")
        passing.append({result["case"]: result for result in results})
    by_cause = {}
    for test in chance.sample(tests, len(tests)):
        ends = [side[test.name] for side in passing]
        if sorted(end.get("verdict", "") for end in ends) == ["failed", "passed"]:
            is_fix = ends[1]["verdict"] == "passed"
            by_cause.setdefault(ends[not is_fix]["cause"], (test, is_fix))

    def commit_of(test, is_fix):
        def is_new(at):
            run = on_wheel(plan_of(test), differences.files(order[at:]), settings)
            return (run.result.verdict == "passed") == is_fix

        return commits[bisect_left(range(len(order)), True, 1, key=is_new)]

    drawn = list(by_cause.values())[: options.behaviours]
    behaviours = [[str(test), is_fix, commit_of(test, is_fix)] for test, is_fix in drawn]
    return {"commits": commits, "causes": len(by_cause), "behaviours": behaviours}


def main(options):
    folder, saved = options.folder, options.folder / "answers.json"
    if not saved.exists():
        folder.mkdir(parents=True)
        saved.write_text(json.dumps(prepare(folder, options)))
    known = json.loads(saved.read_text())
    commits, rows = known["commits"], []
    print(f"{len(commits) - 1} commits, and {known['causes']} causes that differ")
    for test, is_fix, commit in known["behaviours"]:
        good, bad = (commits[-1], commits[0]) if is_fix else (commits[0], commits[-1])
        started = time.monotonic()
        ends = ("--good", good, "--bad", bad, "--repo", folder / "tvm", "--no-build")
        suspects = run_lab("bisect", Path(test, "model.onnx"), *ends)["suspects"]
        named = [suspect["commit"] for suspect in suspects]
        tested = [x["commit"] for x in suspects if x["evidence"] != "ranked"]
        row = (named[:1] == [commit], commit in named[:3], tested[:1] == [commit])
        rows.append((*row, tested[:1] not in ([], [commit]), time.monotonic() - started))
        print(Path(test).name, "fix" if is_fix else "regression", *rows[-1], flush=True)
    first, top, confirmed, other, seconds = zip(*rows, strict=True)
    print(
        f"Of {len(rows)}: first {sum(first)}, top three {sum(top)}, confirmed {sum(confirmed)}, "
        f"another commit confirmed {sum(other)}. {statistics.median(seconds):.0f} s at the median, "
        f"{max(seconds):.0f} s at most."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--behaviours", type=int, default=20)
    main(parser.parse_args())
