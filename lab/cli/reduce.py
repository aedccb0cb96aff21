"""The `lab reduce` command, which shrinks a failing script or model."""

import shlex
from pathlib import Path
from typing import Annotated

from lab.cli import options
from lab.cli.options import option
from lab.cli.output import print_document, say, say_fields

Output = Annotated[
    Path | None, option("--output -o DIR", "The folder to create.  [default: NAME-reduced]")
]


@options.grouped
def command(
    target: options.Target,
    output: Output = None,
    tvm: options.Tvm = None,
    *,
    shared: options.RunOptions,
    repeat: options.Repeat = 1,
    as_json: options.Json = False,
) -> None:
    """Shrink a failing script or ONNX model to a smaller one that fails in the same way.

    Given a folder, make one small case for each distinct bug among its targets.
    """
    from lab.cli import bugs
    from lab.cli.trials import TrialFactory
    from lab.outcome.describe import describe
    from lab.reduce.driver import reduce_case

    trials = TrialFactory.of(shared)
    if paths := bugs.targets_in_folder(target, trials):
        folder = bugs.bug_folder(target, output, trials, tvm, repeat, "reduced")
        bugs.fill_and_show(folder, paths, as_json)
        return
    trial = trials.for_target(target, tvm, repeat)
    reduction = reduce_case(trial, trials.settings, output)
    if as_json:
        print_document(
            case=trial.case.name,
            path=reduction.folder,
            signature=reduction.signature.model_dump(),
            files=[vars(change) for change in reduction.changes],
            runs=reduction.runs,
            seconds=reduction.seconds,
        )
        return
    say(f"Reduced {trial.case.name} into {reduction.folder}")
    sizes = (f"{x.file}: from {x.before} {x.unit} to {x.after}" for x in reduction.changes)
    say_fields(
        ("size", "\n".join(sizes)),
        ("signature", describe(reduction.signature)),
        ("time", f"{reduction.seconds:.0f} s, {reduction.runs} runs"),
    )
    private = (word for name in trial.case.private_env for word in ("--env", name))
    say(f"Next: {shlex.join(['lab', 'export', str(reduction.folder), *private])}")
