"""The options that several commands share. Nothing heavy is imported here."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option
from typer.core import TyperCommand

if TYPE_CHECKING:
    from lab.case.model import Case
    from lab.settings import Settings
    from lab.trial import Trial


def complete_case(incomplete: str) -> list[str]:
    from lab.case.lookup import known_cases
    from lab.settings import load_settings

    return [name for name in known_cases(load_settings()) if name.startswith(incomplete)]


_TARGET = "A case's name or folder, a script, or an ONNX model."

Target = Annotated[str, Argument(metavar="TARGET", help=_TARGET, autocompletion=complete_case)]
Targets = Annotated[
    list[str] | None,
    Argument(
        metavar="[TARGET]...", help=f"{_TARGET} Or a folder of these.", autocompletion=complete_case
    ),
]
All = Annotated[bool, Option("--all", help="Every case that `lab list` shows.")]
Tvm = Annotated[
    str | None,
    Option("--tvm", metavar="REF", help="A release, latest, commit, branch, date, pr/N or folder."),
]
Variant = Annotated[str | None, Option("--variant", metavar="NAME", help="A variant of the case.")]
With = Annotated[
    list[str] | None, Option("--with", metavar="SPEC", help="Add or pin a package. Repeatable.")
]
Python = Annotated[str | None, Option("--python", metavar="V", help="Pin Python.")]
Llvm = Annotated[str | None, Option("--llvm", metavar="V", help="Pin LLVM, for a source build.")]
Cuda = Annotated[str | None, Option("--cuda", metavar="V", help="Pin the CUDA toolkit.")]
Device = Annotated[Literal["cpu", "gpu"] | None, Option("--device", help="Where the case runs.")]
Gpus = Annotated[
    str | None, Option("--gpus", metavar="LIST", help="The GPUs to use, by index or UUID.")
]
RequireGpu = Annotated[
    bool, Option("--require-gpu", help="Make a missing GPU an error and not a skip.")
]
Match = Annotated[
    str | None,
    Option("--match", metavar="REGEX", help="The failure is any output that matches this."),
]
Repeat = Annotated[int, Option("--repeat", metavar="N", min=1, help="Run it N times.")]
Timeout = Annotated[
    str | None, Option("--timeout", metavar="SECONDS", help="For one run.  [default: 600]")
]
Memory = Annotated[
    str | None, Option("--memory", metavar="SIZE", help="For one run.  [default: 8G]")
]
Repo = Annotated[
    str | None, Option("--repo", metavar="URL|PATH", help="A fork, mirror or clone of TVM.")
]
Runtime = Annotated[
    Literal["docker", "local"] | None, Option("--runtime", help="Containers, or plain folders.")
]
Jobs = Annotated[int | None, Option("--jobs", metavar="N", min=1, help="Trials to run at once.")]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Run trials on a Dask cluster.")
]
Offline = Annotated[bool | None, Option("--offline", help="Use only what lab already has.")]
Profile = Annotated[
    Literal["quick", "release", "debug"] | None,
    Option("--profile", help="How TVM is built from source."),
]
File = Annotated[
    list[Path] | None,
    Option("--file", metavar="PATH", help="Give the script a file or folder. Repeatable."),
]
Env = Annotated[
    list[str] | None, Option("--env", metavar="NAME=VALUE", help="Set a variable. Repeatable.")
]
Arguments = Annotated[
    list[str] | None,
    Option("--arg", metavar="TEXT", help="An argument of the script, as is all that follows --."),
]
TestFrom = Annotated[
    str | None,
    Option("--test-from", metavar="REF", help="The TVM to take a target in tests/python/ from."),
]
Inputs = Annotated[
    Path | None, Option("--inputs", metavar="FILE.npz", help="A model's inputs, by name.")
]
Dims = Annotated[
    list[str] | None,
    Option("--dim", metavar="NAME=N", help="Fix a model's named dimension. Repeatable."),
]
Rtol = Annotated[float | None, Option("--rtol", metavar="X", help="A model's relative tolerance.")]
Atol = Annotated[float | None, Option("--atol", metavar="X", help="A model's absolute tolerance.")]
Keep = Annotated[
    Path | None, Option("--keep", metavar="DIR", help="A new folder for what the script writes.")
]
Shard = Annotated[
    str | None, Option("--shard", metavar="I/N", help="Do part I of N, counted from 1.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON document on stdout.")]
AllowSkips = Annotated[bool, Option("--allow-skips", help="Count `skipped` as success.")]


@dataclass(frozen=True)
class EnvironmentOptions:
    """What chooses an environment. Each group below adds to the one before it."""

    variant: Variant = None
    packages: With = None
    python: Python = None
    llvm: Llvm = None
    cuda: Cuda = None
    device: Device = None
    repo: Repo = None
    runtime: Runtime = None
    offline: Offline = None
    profile: Profile = None

    def settings(self) -> "Settings":
        from lab.settings import load_settings

        return load_settings(**vars(self))

    def trial(self, case: "Case", **more: Any) -> "Trial":
        return self.trials(**more)(case)

    def trials(self, **more: Any) -> Callable[..., "Trial"]:
        """Makes the trial of any case. A bad option is refused here, and so only once."""
        from lab.cli.inputs import trials_from

        return trials_from(vars(self), **more)


@dataclass(frozen=True)
class SandboxOptions(EnvironmentOptions):
    gpus: Gpus = None
    memory: Memory = None
    files: File = None
    env: Env = None
    arguments: Arguments = None
    test_from: TestFrom = None
    inputs: Inputs = None
    dims: Dims = None
    rtol: Rtol = None
    atol: Atol = None


@dataclass(frozen=True)
class RunOptions(SandboxOptions):
    require_gpu: RequireGpu = False
    match: Match = None
    timeout: Timeout = None


@dataclass(frozen=True)
class BatchOptions(RunOptions):
    jobs: Jobs = None
    scheduler: Scheduler = None


class Command(TyperCommand):
    """What follows `--` is for the script, once a target has been named."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if "--" in args and any(parameter.name == "arguments" for parameter in self.params):
            own, rest = args[: args.index("--")], args[args.index("--") + 1 :]
            values = self.make_parser(ctx).parse_args(list(own))[0]
            named = (values.get("target"), values.get("targets"))
            if any(value and isinstance(value, str | tuple) for value in named):
                args = [*own, *(word for argument in rest for word in ("--arg", argument))]
        return super().parse_args(ctx, args)


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of a parameter that is a group, and give the command the group."""
    parameters: list[inspect.Parameter] = []
    groups = {}
    for parameter in inspect.signature(command).parameters.values():
        if isinstance(group := parameter.annotation, type) and is_dataclass(group):
            groups[parameter.name] = group
            parameters += inspect.signature(group).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def call(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    by_name = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    call.__signature__ = inspect.Signature(by_name)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call
