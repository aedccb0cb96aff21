"""The options that several commands share. This module imports nothing that is slow to load."""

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
    """Return the case names that start with `incomplete`, for shell completion."""
    from lab.case.lookup import known_cases
    from lab.settings import load_settings

    return [name for name in known_cases(load_settings()) if name.startswith(incomplete)]


def option(usage: str, help: str, **bounds: Any) -> Any:
    """Declare a Typer option from a usage string such as "--output -o DIR".

    `usage` lists the option's flags, followed by the name of its value if it takes one.
    """
    *flags, last = usage.split()
    flags, metavar = ([*flags, last], None) if last.startswith("-") else (flags, last)
    return Option(*flags, metavar=metavar, help=help, **bounds)


_TARGET = "A case's name or folder, a script, or an ONNX model."

Target = Annotated[str, Argument(metavar="TARGET", help=_TARGET, autocompletion=complete_case)]
Targets = Annotated[
    list[str] | None,
    Argument(
        metavar="TARGET", help=f"{_TARGET} Or a folder of these.", autocompletion=complete_case
    ),
]
All = Annotated[bool, option("--all", "Use every case that `lab list` shows.")]
Tvm = Annotated[
    str | None,
    option(
        "--tvm REF",
        "The TVM to use: a release, `latest`, a commit, tag or branch, a date, pr/N for a pull "
        "request, or the path of a checkout.",
    ),
]
Variant = Annotated[
    str | None,
    option("--variant NAME", "Use this variant, a named alternative in the case's case.toml."),
]
With = Annotated[
    list[str] | None,
    option("--with SPEC", "Add or pin a Python package, as in numpy==1.26.4. Repeatable."),
]
Python = Annotated[str | None, option("--python V", "The Python version to use.")]
Llvm = Annotated[
    str | None, option("--llvm V", "The LLVM version to use when TVM is built from source.")
]
Cuda = Annotated[str | None, option("--cuda V", "The CUDA toolkit version to use.")]
Device = Annotated[
    Literal["cpu", "gpu"] | None, option("--device", "Run the case on the CPU or on a GPU.")
]
RequireGpu = Annotated[
    bool, option("--require-gpu", "Treat a missing GPU as an error instead of skipping the case.")
]
Match = Annotated[
    str | None,
    option(
        "--match REGEX",
        "Count the failure as reproduced if the output matches REGEX. Overrides the case's "
        "own signature.",
    ),
]
Repeat = Annotated[
    int, option("--repeat N", "Run the script N times, to catch a flaky failure.", min=1)
]
Timeout = Annotated[
    str | None,
    option("--timeout SECONDS", "The time limit for one run of the script.  [default: 600]"),
]
Repo = Annotated[
    str | None,
    option("--repo URL|PATH", "Take TVM's source from this fork, mirror or local clone."),
]
Runtime = Annotated[
    Literal["docker", "local"] | None,
    option(
        "--runtime", "Use Docker containers, or local folders and processes, which isolate less."
    ),
]
Scheduler = Annotated[
    str | None, option("--scheduler ADDRESS", "Run on the Dask cluster that has this scheduler.")
]
Offline = Annotated[
    bool | None, option("--offline", "Download nothing; use only what is already cached.")
]
Profile = Annotated[
    Literal["quick", "release", "debug"] | None,
    option(
        "--profile",
        "How to build TVM from source: quick (unoptimised), release (optimised) or debug (with "
        "symbols for gdb).",
    ),
]
File = Annotated[
    list[Path] | None,
    option("--file PATH", "Copy a file or folder to the script's working directory. Repeatable."),
]
Env = Annotated[
    list[str] | None,
    option(
        "--env NAME=VALUE",
        "Set an environment variable for the script. NAME alone copies the value from your "
        "environment. Repeatable.",
    ),
]
Arguments = Annotated[
    list[str] | None,
    option(
        "--arg TEXT",
        "Pass an argument to the script. Repeatable. Everything after -- is passed too.",
    ),
]
TestFrom = Annotated[
    str | None,
    option(
        "--test-from REF",
        "When the target is one of TVM's own tests (tests/python/...), take the test file from "
        "this version of TVM.",
    ),
]
Dims = Annotated[
    list[str] | None,
    option("--dim NAME=N", "Set the size of a model's named (dynamic) dimension. Repeatable."),
]
PatchFile = Annotated[
    Path | None,
    option(
        "--patch FILE",
        "Apply this diff to TVM first. If it changes only Python, nothing is compiled.",
    ),
]
Keep = Annotated[
    Path | None, option("--keep DIR", "Save the files that the script writes in this new folder.")
]
Shard = Annotated[
    str | None,
    option("--shard I/N", "Split the work into N parts and do only part I, counted from 1."),
]
Junit = Annotated[Path | None, option("--junit FILE", "Write the results to FILE as JUnit XML.")]
Json = Annotated[bool, option("--json", "Print one JSON document on stdout.")]
AllowSkips = Annotated[
    bool, option("--allow-skips", "Count the verdict `skipped` as success in the exit code.")
]


@dataclass(frozen=True)
class MachineOptions:
    """The options that choose TVM's repository, the runtime and offline mode.

    Each of the option groups that follow extends the previous group.
    """

    repo: Repo = None
    runtime: Runtime = None
    offline: Offline = None

    def settings(self) -> "Settings":
        """Load lab's settings, with these options overriding variables and the config file."""
        from lab.settings import Settings, load_settings

        known = {field.name for field in fields(Settings)}
        return load_settings(**{name: x for name, x in vars(self).items() if name in known})


@dataclass(frozen=True)
class EnvironmentOptions(MachineOptions):
    """The options of commands that build a case's environment."""

    variant: Variant = None
    packages: With = None
    python: Python = None
    llvm: Llvm = None
    cuda: Cuda = None
    device: Device = None
    profile: Profile = None


@dataclass(frozen=True)
class SandboxOptions(EnvironmentOptions):
    """The options of commands that start a process in a case's environment."""

    gpus: Annotated[
        str | None, option("--gpus LIST", "The GPUs to use, by index or UUID, as in 0,1.")
    ] = None
    memory: Annotated[
        str | None,
        option("--memory SIZE", "The memory limit for one run of the script.  [default: 8G]"),
    ] = None
    files: File = None
    env: Env = None
    arguments: Arguments = None
    test_from: TestFrom = None
    inputs: Annotated[
        Path | None,
        option(
            "--inputs FILE.npz",
            "The model's input arrays, by name.  [default: its test data, or else random inputs]",
        ),
    ] = None
    dims: Dims = None
    rtol: Annotated[
        float | None,
        option("--rtol X", "The relative tolerance for comparing the model's outputs."),
    ] = None
    atol: Annotated[
        float | None,
        option("--atol X", "The absolute tolerance for comparing the model's outputs."),
    ] = None
    frontend: Annotated[
        Literal["relax", "relay"] | None,
        option(
            "--frontend",
            "The TVM front end that imports the model.  [default: relay if the TVM has it]",
        ),
    ] = None


@dataclass(frozen=True)
class RunOptions(SandboxOptions):
    """The options of commands that run a case's script and give a verdict."""

    require_gpu: RequireGpu = False
    match: Match = None
    timeout: Timeout = None


@dataclass(frozen=True)
class BatchOptions(RunOptions):
    """The options of commands that can run several trials in parallel."""

    jobs: Annotated[
        int | None, option("--jobs N", "How many cases or versions to run in parallel.", min=1)
    ] = None
    scheduler: Scheduler = None
    patch: PatchFile = None


class Command(HelpCommand):
    """A command that passes the arguments after `--` to the script, if a target precedes them."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if "--" in args and any(parameter.name == "arguments" for parameter in self.params):
            own, rest = args[: args.index("--")], args[args.index("--") + 1 :]
            values = self.make_parser(ctx).parse_args(list(own))[0]
            named = (values.get("target"), values.get("targets"))
            if any(value and isinstance(value, str | tuple) for value in named):
                args = [*own, *(word for argument in rest for word in ("--arg", argument))]
        return super().parse_args(ctx, args)


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Decorate a command so that it can take a dataclass of options as one parameter.

    Typer sees each field of the dataclass as a separate option, and the command receives the values
    as an instance of the dataclass.
    """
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
