"""Define the options for building TVM from source that are not pins of a case."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, get_args

from lab.build.recipe import Profile
from lab.errors import require_choice

if TYPE_CHECKING:
    from lab.project.toolchains import Toolchain


@dataclass(frozen=True)
class SourceOptions:
    """How to build and install TVM from source, in addition to what the case pins."""

    profile: Profile = "release"
    # Run the commit's Python code on the compiled libraries of this other commit. The result is
    # only a hint.
    library_from: str | None = None
    # Use this toolchain in place of the commit's own. A case's pins still override it.
    toolchain: "Toolchain | None" = None

    def __post_init__(self) -> None:
        require_choice("profile", self.profile, get_args(Profile))
