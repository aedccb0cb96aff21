"""The `lab prebuild` command, which builds a range of commits into the shared cache."""

from collections import Counter
from typing import Annotated

import typer

from lab.cli import options
from lab.cli.options import option
from lab.cli.output import print_document, say, say_marked

Span = Annotated[
    str,
    typer.Argument(
        metavar="A..B", help="The range of TVM commits to build, as two refs with the older first."
    ),
]


@options.grouped
def command(
    span: Span,
    every: Annotated[
        int,
        option("--every N", "Build only every Nth commit. Use a power of two, such as 32.", min=1),
    ] = 1,
    shard: options.Shard = None,
    profile: options.Profile = "release",
    python: options.Python = None,
    llvm: options.Llvm = None,
    cuda: options.Cuda = None,
    scheduler: options.Scheduler = None,
    *,
    machine: options.MachineOptions,
    as_json: options.Json = False,
) -> None:
    """Build a range of commits into the shared cache (LAB_CACHE), for later bisects to reuse."""
    from lab.case.script import import_tvm_case
    from lab.cli.inputs import parse_shard
    from lab.cli.trials import TrialFactory
    from lab.prebuild import prebuild, select_commits
    from lab.settings import load_settings
    from lab.text import format_size

    settings = load_settings(**vars(machine), scheduler=scheduler)
    tools = options.EnvironmentOptions(python=python, llvm=llvm, cuda=cuda, profile=profile)
    part = parse_shard(shard)
    stretch = select_commits(
        TrialFactory.of(tools).for_case(import_tvm_case()), span, every, settings
    ).part(*part)
    builds = []
    for build in prebuild(stretch, settings):
        builds.append(build)
        size = format_size(build.bytes) + " as a delta" * build.delta
        say_marked(
            build.status, f"{build.commit[:10]}  {build.error or size}", width=11, err=as_json
        )
    if as_json:
        print_document(builds=list(map(vars, builds)))
        return
    counts = Counter(build.status for build in builds)
    tally = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    total = format_size(sum(build.bytes for build in builds))
    say(f"{tally}. They take {total}." if builds else "The range has no such commit.")
