"""The options that several commands share. Nothing heavy is imported here."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from lab.cli.help import HelpCommand

if TYPE_CHECKING:
    from lab.settings import Settings


def complete_case(incomplete: str) -> list[str]:
    from lab.case.lookup import known_cases
    from lab.settings import load_settings

    return [name for name in known_cases(load_settings()) if name.startswith(incomplete)]


def option(usage: str, help: str, **bounds: Any) -> Any:
    """`usage` is the option's flags, and then the name of its value if it takes one."""
    *flags, last = usage.split()
    flags, metavar = ([*flags, last], None) if last.startswith("-") else (flags, last)
    return Option(*flags, metavar=metavar, help=help, **bounds)


_TARGET = "A case's name or folder, a script, or an ONNX model."

Target = Annotated[str, Argument(metavar="TARGET", help=_TARGET, autocompletion=complete_case)]
Targets = Annotated[
    list[str] | None,
    Argument(
        metavar="[TARGET]...", help=f"{_TARGET} Or a folder of these.", autocompletion=complete_case
    ),
]
All = Annotated[bool, option("--all", "Every case that `lab list` shows.")]
Tvm = Annotated[
    str | None, option("--tvm REF", "A release, latest, commit, branch, date, pr/N or folder.")
]
Variant = Annotated[str | None, option("--variant NAME", "A variant of the case.")]
With = Annotated[list[str] | None, option("--with SPEC", "Add or pin a package. Repeatable.")]
Python = Annotated[str | None, option("--python V", "Pin Python.")]
Llvm = Annotated[str | None, option("--llvm V", "Pin LLVM, for a source build.")]
Cuda = Annotated[str | None, option("--cuda V", "Pin the CUDA toolkit.")]
Device = Annotated[Literal["cpu", "gpu"] | None, option("--device", "Where the case runs.")]
RequireGpu = Annotated[bool, option("--require-gpu", "Make a missing GPU an error and not a skip.")]
Match = Annotated[
    str | None, option("--match REGEX", "The failure is any output that matches this.")
]
Repeat = Annotated[int, option("--repeat N", "Run it N times.", min=1)]
Timeout = Annotated[str | None, option("--timeout SECONDS", "For one run.  [default: 600]")]
Repo = Annotated[str | None, option("--repo URL|PATH", "A fork, mirror or clone of TVM.")]
Runtime = Annotated[
    Literal["docker", "local"] | None, option("--runtime", "Containers, or plain folders.")
]
Scheduler = Annotated[str | None, option("--scheduler ADDRESS", "Run trials on a Dask cluster.")]
Offline = Annotated[bool | None, option("--offline", "Use only what lab already has.")]
Profile = Annotated[
    Literal["quick", "release", "debug"] | None,
    option("--profile", "How TVM is built from source."),
]
File = Annotated[
    list[Path] | None, option("--file PATH", "Give the script a file or folder. Repeatable.")
]
Env = Annotated[
    list[str] | None,
    option("--env NAME=VALUE", "Set a variable. NAME alone passes on yours. Repeatable."),
]
Arguments = Annotated[
    list[str] | None, option("--arg TEXT", "An argument of the script, as is all that follows --.")
]
TestFrom = Annotated[
    str | None, option("--test-from REF", "The TVM to take a target in tests/python/ from.")
]
Dims = Annotated[
    list[str] | None, option("--dim NAME=N", "Fix a model's named dimension. Repeatable.")
]
Keep = Annotated[Path | None, option("--keep DIR", "A new folder for what the script writes.")]
Shard = Annotated[str | None, option("--shard I/N", "Do part I of N, counted from 1.")]
Json = Annotated[bool, option("--json", "Print one JSON document on stdout.")]
AllowSkips = Annotated[bool, option("--allow-skips", "Count `skipped` as success.")]


@dataclass(frozen=True)
class MachineOptions:
    """Each group below adds to the one before it."""

    repo: Repo = None
    runtime: Runtime = None
    offline: Offline = None

    def settings(self) -> "Settings":
        from lab.settings import Settings, load_settings

        known = {field.name for field in fields(Settings)}
        return load_settings(**{name: x for name, x in vars(self).items() if name in known})


@dataclass(frozen=True)
class EnvironmentOptions(MachineOptions):
    variant: Variant = None
    packages: With = None
    python: Python = None
    llvm: Llvm = None
    cuda: Cuda = None
    device: Device = None
    profile: Profile = None


@dataclass(frozen=True)
class SandboxOptions(EnvironmentOptions):
    gpus: Annotated[str | None, option("--gpus LIST", "The GPUs to use, by index or UUID.")] = None
    memory: Annotated[str | None, option("--memory SIZE", "For one run.  [default: 8G]")] = None
    files: File = None
    env: Env = None
    arguments: Arguments = None
    test_from: TestFrom = None
    inputs: Annotated[Path | None, option("--inputs FILE.npz", "A model's inputs, by name.")] = None
    dims: Dims = None
    rtol: Annotated[float | None, option("--rtol X", "A model's relative tolerance.")] = None
    atol: Annotated[float | None, option("--atol X", "A model's absolute tolerance.")] = None
    frontend: Annotated[
        Literal["relax", "relay"] | None, option("--frontend", "What imports a model into TVM.")
    ] = None


@dataclass(frozen=True)
class RunOptions(SandboxOptions):
    require_gpu: RequireGpu = False
    match: Match = None
    timeout: Timeout = None


@dataclass(frozen=True)
class BatchOptions(RunOptions):
    jobs: Annotated[int | None, option("--jobs N", "Trials to run at once.", min=1)] = None
    scheduler: Scheduler = None


class Command(HelpCommand):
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
