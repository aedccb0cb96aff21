"""`lab reduce`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from lab.cli import options
from lab.cli.output import print_json, say, say_fields

Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="DIR", help="The new folder.  [default: NAME-reduced]"),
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
    from lab.case.lookup import find_case
    from lab.folders import default_folder
    from lab.outcome.signature import describe
    from lab.reduce.driver import reduce_case

    settings = shared.settings()
    case = find_case(target, settings)
    trial = shared.trial(case, tvm=tvm, repeat=repeat)
    done = reduce_case(trial, settings, output or default_folder(case, "reduced"))
    if as_json:
        print_json(
            {
                "format": 1,
                "case": case.name,
                "path": done.folder,
                "signature": done.signature.model_dump(),
                "files": [vars(change) for change in done.changes],
                "runs": done.runs,
                "seconds": done.seconds,
            }
        )
        return
    say(f"Reduced {case.name} into {done.folder}")
    sizes = (f"{x.file}: from {x.before} {x.unit} to {x.after}" for x in done.changes)
    say_fields(
        [
            ("size", "\n".join(sizes)),
            ("signature", describe(done.signature)),
            ("time", f"{done.seconds:.0f} s, {done.runs} runs"),
        ]
    )
    say(f"Next: lab export {shlex.quote(str(done.folder))}")
