"""A batch, laid out: a line for each target as it ends, and what they come to."""

import textwrap
from collections.abc import Sequence

from lab.cli.output import error_document, say, say_marked
from lab.cli.render import title_of
from lab.errors import LabError
from lab.outcome.signature import describe
from lab.result import Result
from lab.trial import batch
from lab.trial.batch import Item

_WIDEST_STATE = len("unbuildable")


def show_line(item: Item, err: bool = False) -> None:
    answer = item.answer
    name = item.name if isinstance(answer, LabError) else title_of(answer, item.name)
    headline = textwrap.shorten(item.headline, 120, placeholder=" ...")
    say_marked(item.state, f"{name}{': ' * bool(headline)}{headline}", width=_WIDEST_STATE, err=err)
    if isinstance(answer, LabError) and answer.advice:
        say(f"{'':{_WIDEST_STATE}} {answer.advice}", err=err)


def show_summary(items: Sequence[Item]) -> None:
    results = [(item.name, item.answer) for item in items if isinstance(item.answer, Result)]
    if groups := batch.groups(items):
        say("\nFailures by signature:")
    for group in groups:
        first = group[0].answer
        assert isinstance(first, Result) and first.observed
        say(f"{len(group):>4}  {describe(first.observed)}")
        more = f", and {len(group) - 8} more" if len(group) > 8 else ""
        say(f"      {', '.join(item.name for item in group[:8])}{more}\n      {first.log}")
    deviations: dict[str, list[str]] = {}
    for name, result in results:
        for deviation in result.deviations:
            deviations.setdefault(str(deviation), []).append(name)
    if deviations:
        say("\nDeviations:")
    for text, names in deviations.items():
        say(f"  {', '.join(names) if len(names) <= 3 else f'{len(names)} targets'}: {text}")
    for name, result in results:
        if result.change:
            say(f"\n{name}: {result.change}. To find the commit:")
            say(f"  {result.change.bisect}")
    say(f"\n{batch.tally(items)}")


def document(item: Item) -> dict[str, object]:
    """The item as it stands in a JSON list."""
    if isinstance(item.answer, LabError):
        return {**error_document(item.answer), "case": item.name}
    return item.answer.model_dump(mode="json")
