"""`lab prebuild`."""

from collections import Counter
from typing import Annotated

import typer

from lab.cli import options
from lab.cli.options import option
from lab.cli.output import print_document, say, say_marked

Span = Annotated[str, typer.Argument(metavar="A..B", help="Two refs, the older one first.")]


@options.grouped
def command(
    span: Span,
    every: Annotated[int, option("--every N", "Only every Nth commit. Try 32.", min=1)] = 1,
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
    """Build a range of commits into LAB_CACHE, so that bisects need not."""
    from lab.case.script import import_only
    from lab.cli.inputs import shard_of
    from lab.cli.trials import Trials
    from lab.prebuild import prebuild, stretch_of
    from lab.settings import load_settings
    from lab.text import format_size

    settings = load_settings(**vars(machine), scheduler=scheduler)
    tools = options.EnvironmentOptions(python=python, llvm=llvm, cuda=cuda, profile=profile)
    part = shard_of(shard)
    stretch = stretch_of(Trials.of(tools).for_case(import_only()), span, every, settings).part(
        *part
    )
    done = []
    for one in prebuild(stretch, settings):
        done.append(one)
        size = format_size(one.bytes) + " as a delta" * one.delta
        say_marked(one.status, f"{one.commit[:10]}  {one.error or size}", width=11, err=as_json)
    if as_json:
        print_document(builds=list(map(vars, done)))
        return
    counts = Counter(one.status for one in done)
    tally = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    total = format_size(sum(one.bytes for one in done))
    say(f"{tally}. They take {total}." if done else "The range has no such commit.")
