"""`lab reduce`."""

import shlex
from pathlib import Path
from typing import Annotated

from lab.cli import options
from lab.cli.options import option
from lab.cli.output import print_document, say, say_fields

Output = Annotated[
    Path | None, option("--output -o DIR", "The new folder.  [default: NAME-reduced]")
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
    """Shrink a failing script or ONNX model for as long as it fails in the same way."""
    from lab.cli.trials import Trials
    from lab.outcome.describe import describe
    from lab.reduce.driver import reduce_case

    trials = Trials.of(shared)
    trial = trials.for_target(target, tvm, repeat)
    done = reduce_case(trial, trials.settings, output)
    if as_json:
        print_document(
            case=trial.case.name,
            path=done.folder,
            signature=done.signature.model_dump(),
            files=[vars(change) for change in done.changes],
            runs=done.runs,
            seconds=done.seconds,
        )
        return
    say(f"Reduced {trial.case.name} into {done.folder}")
    sizes = (f"{x.file}: from {x.before} {x.unit} to {x.after}" for x in done.changes)
    say_fields(
        ("size", "\n".join(sizes)),
        ("signature", describe(done.signature)),
        ("time", f"{done.seconds:.0f} s, {done.runs} runs"),
    )
    private = (word for name in trial.case.private_env for word in ("--env", name))
    say(f"Next: {shlex.join(['lab', 'export', str(done.folder), *private])}")
