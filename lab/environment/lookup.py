"""From a ref to the TVM that it names."""

import datetime
from collections.abc import Callable

from lab.environment.source.options import SourceOptions
from lab.environment.tvm import Tvm
from lab.environment.wheel import WheelTvm
from lab.project import releases
from lab.project.refs import Latest, Release, parse_ref
from lab.settings import Settings


def find_tvm(
    settings: Settings,
    ref: str,
    source: SourceOptions | None = None,
    day: datetime.date | None = None,
    modules: Callable[[], set[str]] = set,
) -> Tvm:
    """A release comes from its wheel where there is one. Anything else is built.

    The case's `day` and the `modules` that it imports choose among the commits of a loose name.
    """
    parsed = parse_ref(ref)
    if isinstance(parsed, Latest):
        return WheelTvm(settings, releases.latest_wheel(settings))
    if isinstance(parsed, Release) and (wheel := releases.find_wheel(settings, parsed.version)):
        return WheelTvm(settings, wheel)
    from lab.environment.source.tvm import SourceTvm
    from lab.project.repository import Reporter

    return SourceTvm(settings, ref, source or SourceOptions(), Reporter.of(day, modules()))
