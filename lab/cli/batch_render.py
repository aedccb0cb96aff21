"""Print the results of several targets: a line for each as it finishes, and then a summary."""

import textwrap
from collections import Counter
from collections.abc import Sequence

from lab.cli.output import error_document, say, say_marked
from lab.cli.render import title_of
from lab.errors import LabError
from lab.result import Result
from lab.settings import Settings
from lab.text import listed
from lab.trial import batch
from lab.trial.batch import Item
from lab.trial.changes import changes_between_versions

_WIDEST_STATE = len("unbuildable")


def show_line(item: Item, err: bool = False) -> None:
    """Print one target's verdict and headline, with a second line of advice or detail if any."""
    answer = item.answer
    name = item.name if isinstance(answer, LabError) else title_of(answer, item.name)
    headline = textwrap.shorten(item.headline, 120, placeholder=" ...")
    say_marked(item.state, f"{name}{': ' * bool(headline)}{headline}", width=_WIDEST_STATE, err=err)
    detail = answer.advice if isinstance(answer, LabError) else None
    if isinstance(answer, Result) and answer.category == "wrong result" and answer.outcome:
        detail = "".join((answer.outcome.message or "").splitlines()[1:2])
    if detail:
        say(f"{'':{_WIDEST_STATE}} {detail}", err=err)


def show_summary(items: Sequence[Item]) -> None:
    """Print a batch's failures in groups, its deviations, its changed verdicts and its totals."""
    results = [(item.name, item.answer) for item in items if isinstance(item.answer, Result)]
    categories = Counter(result.category for _, result in results if result.category)
    if groups := batch.group_by_cause(items):
        say(f"\nFailures by {'cause' if categories else 'signature'}:")
    for group in groups:
        first = group[0].answer
        assert isinstance(first, Result)
        names = listed([item.name for item in group], 8, ", ")
        say(f"{len(group):>4}  {group[0].cause}\n      {names}\n      {first.log}")
    show_deviations(items)
    for name, result in results:
        if result.change:
            say(f"\n{name}: {result.change}. To find the commit:")
            say(f"  {result.change.bisect}")
    say()
    if categories:
        say(", ".join(f"{name}: {count}" for name, count in categories.most_common()))
    say(batch.tally(items))


def show_deviations(items: Sequence[Item], err: bool = False) -> None:
    """Print each distinct deviation from the pins once, with the targets that it affects.

    A substituted base image is a property of the machine, so no targets are listed for it.
    """
    targets: dict[str, dict[str, None]] = {}
    for item in items:
        for deviation in item.answer.deviations if isinstance(item.answer, Result) else ():
            if deviation.pin == "base":
                targets[f"base: {deviation.used}. {deviation.reason}"] = {}
            else:
                targets.setdefault(str(deviation), {})[item.name] = None
    if targets:
        say("\nDeviations:", err=err)
    for text, names in targets.items():
        affected = ", ".join(names) if len(names) <= 3 else f"{len(names)} targets"
        say(f"  {affected}: {text}" if names else f"  {text}", err=err)


def show_changes(columns: Sequence[Sequence[Item]], settings: Settings, err: bool = False) -> None:
    """Print what each TVM version broke, fixed or changed, compared with the previous version.

    Each of the `columns` contains the results of all targets on one TVM.
    """
    results = (item.answer for column in columns for item in column)
    names = {result.ref: result.tvm_name for result in results if isinstance(result, Result)}
    for old, new, found in changes_between_versions(columns, settings):
        say(f"\nFrom {names[old]} to {names[new]}:" + ("" if found else " no change"), err=err)
        for kind, by_cause in found.items():
            say(f"  {kind} in {names[new]} ({sum(map(len, by_cause.values()))}):", err=err)
            for causes, targets in sorted(by_cause.items(), key=lambda entry: -len(entry[1])):
                say("    " + ", ".join(targets), err=err)
                for word, cause in zip(("was", "now"), causes, strict=True):
                    if cause:
                        say(f"      {word}: {cause}", err=err)


def document(item: Item) -> dict[str, object]:
    """Return the JSON object for one target of a batch: its result or its error."""
    if isinstance(item.answer, LabError):
        return {**error_document(item.answer), "case": item.name}
    return item.answer.model_dump(mode="json") | {"case": item.name}
