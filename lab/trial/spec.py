"""What to try."""

from dataclasses import dataclass, field
from pathlib import Path

from lab.case.fields import Device, Verdict
from lab.case.lock import Lock
from lab.case.model import Case, Pins, Signature
from lab.environment.source.options import SourceOptions
from lab.environment.spec import EnvironmentSpec


@dataclass(frozen=True)
class Trial:
    """Plain data, so that it can be sent to another machine."""

    case: Case
    tvm: str | None = None  # None: the case's pin, or else the latest release
    variant: str | None = None  # None: the case itself, or the port that applies to this TVM
    pins: Pins = field(default_factory=Pins)  # laid over the case's
    device: Device | None = None
    signature: Signature | None = None  # replaces the case's
    expect: Verdict | None = None
    repeat: int = 1
    require_gpu: bool = False
    coverage: bool = False  # report the files of TVM in which a function was called
    source: SourceOptions | None = None
    locks: tuple[Lock, ...] | None = None  # None: read them from the case's folder
    keep: Path | None = None  # a new folder, for the files that the script writes
    held: EnvironmentSpec | None = None  # run on this, with only TVM exchanged
